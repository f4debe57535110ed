//! Protocols and their statements.

use super::expression::{args, binding, expression, sum};
use super::item::{initialised, named, property, unknown};
use super::statement::guard;
use super::types::{named_type, type_};
use super::{name, optional_name, path};
use crate::Kind;
use crate::parser::{Mode, Parser};

const KEYWORDS: [&str; 38] = [
    "prefer",
    "wire",
    "fact",
    "initially",
    "goal",
    "commitment",
    "action",
    "expect",
    "law",
    "wait",
    "role",
    "channels",
    "check",
    "expires",
    "property",
    "choice",
    "some",
    "par",
    "each",
    "loop",
    "while",
    "for",
    "repeat",
    "if",
    "within",
    "try",
    "late",
    "fail",
    "do",
    "spawn",
    "let",
    "var",
    "pick",
    "assert",
    "drop",
    "break",
    "continue",
    "end",
];

pub fn declaration(parser: &mut Parser) {
    if parser.at("<") {
        let parameter = |parser: &mut Parser| match parser.at("act") && parser.is_name(1) {
            true => parser.keyword_node(Kind::ActParam, name),
            false => name(parser),
        };
        parser.node(Kind::Generics, |parser| parser.list("<", ">", parameter));
    }
    if parser.at("(") {
        parser.node(Kind::Params, |parser| parser.list("(", ")", parameter));
    }
    parser.optional("extends", Kind::Extends, named_type);
    parser.optional("->", Kind::Returns, type_);
    at(parser);
    block(parser);
}

fn parameter(parser: &mut Parser) {
    parser.node(Kind::Param, |parser| {
        name(parser);
        parser.expect(":");
        type_(parser);
        in_check(parser);
        at(parser);
        parser.optional("=", Kind::Initial, expression);
    });
}

fn in_check(parser: &mut Parser) {
    parser.optional("in", Kind::InCheck, |parser| {
        parser.expect("check");
        expression(parser);
    });
}

pub fn at(parser: &mut Parser) {
    parser.optional("at", Kind::At, name);
}

fn block(parser: &mut Parser) {
    let statement =
        |parser: &mut Parser| parser.in_mode(Mode { protocol: true, ..Mode::default() }, statement);
    parser.node(Kind::Block, |parser| parser.braced(false, statement));
}

/// A block, perhaps with its role before it and an `else` after it.
fn blocks(parser: &mut Parser) {
    at(parser);
    block(parser);
    if parser.peek(1).kind == Kind::OpenBrace && parser.eat("else") {
        block(parser);
    }
}

fn branches(parser: &mut Parser, separator: &str) {
    block(parser);
    while parser.peek(1).kind == Kind::OpenBrace && parser.eat(separator) {
        block(parser);
    }
}

fn statement(parser: &mut Parser) {
    // A keyword is a name wherever the statement could not go on as that keyword's.
    let is_name = matches!(parser.peek(1).kind, Kind::Arrow | Kind::Equals) && parser.continues(1);
    let keyword = if is_name { "" } else { parser.peek(0).text };
    if !super::meaning::declaration(parser, keyword)
        && !heading(parser, keyword)
        && !structure(parser, keyword)
        && !step(parser, keyword)
    {
        match parser.peek(1).kind {
            Kind::Equals if parser.is_name(0) => parser.node(Kind::Assign, |parser| {
                path(parser);
                parser.bump();
                expression(parser);
                at(parser);
            }),
            Kind::Word | Kind::OpenBrace if !matches!(keyword, "sync" | "delayed" | "all") => {
                unknown(parser, "a statement, or a message such as `A -> B: hello`", &KEYWORDS)
            }
            _ => message(parser),
        }
    }
}

/// What is said of the protocol as a whole.
fn heading(parser: &mut Parser, keyword: &str) -> bool {
    let commas = |parser: &mut Parser, item: fn(&mut Parser)| {
        item(parser);
        while parser.eat(",") {
            item(parser);
        }
    };
    match keyword {
        "role" => parser.keyword_node(Kind::Roles, |parser| {
            commas(parser, role);
            if parser.at("{") && parser.continues(0) {
                block(parser);
            }
        }),
        "channels" => parser.keyword_node(Kind::Channels, |parser| commas(parser, name)),
        "check" => parser.keyword_node(Kind::CheckWith, |parser| {
            parser.expect("with");
            commas(parser, |parser| {
                name(parser);
                parser.expect("=");
                expression(parser);
            });
        }),
        "expires" => parser.keyword_node(Kind::Expires, |parser| {
            expression(parser);
            parser.expect("idle");
        }),
        "property" => named(parser, Kind::Property, property),
        _ => return false,
    }
    true
}

fn role(parser: &mut Parser) {
    parser.node(Kind::Role, |parser| {
        name(parser);
        parser.optional("[", Kind::Size, |parser| {
            bounds(parser);
            parser.expect("]");
        });
        parser.optional(":", Kind::Annotation, name);
        parser.optional("is", Kind::Is, name);
        let _ = parser.continues(0) && parser.eat("optional");
        let _ = parser.continues(0) && parser.eat("may") && parser.expect("crash");
    });
}

/// `n`, `n..m`, `n..*`, `n..` or `*`.
fn bounds(parser: &mut Parser) {
    parser.node(Kind::Bounds, |parser| {
        if !parser.eat("*") {
            sum(parser);
            if parser.eat("..") && !parser.eat("*") && !parser.at("]") {
                sum(parser);
            }
        }
    });
}

fn conditional(parser: &mut Parser) {
    parser.keyword_node(Kind::If, |parser| {
        expression(parser);
        at(parser);
        block(parser);
        if parser.eat("else") {
            if parser.at("if") { parser.nested(conditional) } else { block(parser) }
        }
    });
}

/// The statements that hold others.
fn structure(parser: &mut Parser, keyword: &str) -> bool {
    let (kind, rest): (Kind, fn(&mut Parser)) = match keyword {
        "if" => {
            conditional(parser);
            return true;
        }
        "choice" => (Kind::Choice, |parser| {
            at(parser);
            branches(parser, "or");
        }),
        "some" => (Kind::Some, |parser| branches(parser, "or")),
        "par" => (Kind::Par, |parser| {
            let _ = parser.eat("in") && parser.expect("order");
            branches(parser, "and");
        }),
        "each" => (Kind::Each, |parser| {
            name(parser);
            parser.expect("in");
            sum(parser);
            block(parser);
        }),
        "loop" => (Kind::Loop, |parser| {
            optional_name(parser);
            block(parser);
        }),
        "while" => (Kind::While, |parser| {
            expression(parser);
            at(parser);
            block(parser);
        }),
        "for" => (Kind::For, |parser| {
            binding(parser);
            block(parser);
        }),
        "repeat" => (Kind::Repeat, |parser| {
            bounds(parser);
            blocks(parser);
        }),
        "within" => (Kind::Within, |parser| {
            expression(parser);
            blocks(parser);
        }),
        "try" => (Kind::Try, |parser| {
            blocks(parser);
            if parser.peek(1).kind != Kind::Arrow && parser.eat("interrupt") {
                message(parser);
                if parser.at("{") && parser.continues(0) {
                    block(parser);
                }
            }
        }),
        "late" => (Kind::Late, |parser| {
            name(parser);
            if parser.at(",") {
                let help = "write one for each, or `late _` for all".to_owned();
                parser.report(parser.peek(0), "a handler takes one act".into(), Some(help));
            }
            if parser.eat("from") {
                name(parser);
            }
            block(parser);
        }),
        _ => return false,
    };
    parser.keyword_node(kind, rest);
    true
}

fn step(parser: &mut Parser, keyword: &str) -> bool {
    let (kind, rest): (Kind, fn(&mut Parser)) = match keyword {
        "do" => (Kind::Do, call),
        "spawn" => (Kind::Spawn, |parser| {
            parser.node(Kind::Do, call);
            if parser.continues(0) && parser.eat("per") {
                name(parser);
                parser.expect("max");
                expression(parser);
            }
        }),
        "let" => (Kind::Let, |parser| {
            name(parser);
            parser.expect("=");
            if parser.at("do") && parser.is_name(1) {
                parser.keyword_node(Kind::Do, call)
            } else {
                expression(parser)
            }
            at(parser);
        }),
        "var" if parser.peek(2).text == "in" => (Kind::GroupVar, |parser| {
            name(parser);
            parser.bump();
            name(parser);
            at(parser);
        }),
        "var" => (Kind::Var, |parser| {
            initialised(parser);
            at(parser);
        }),
        "pick" if parser.peek(2).kind == Kind::Colon => (Kind::PickGroup, |parser| {
            name(parser);
            parser.bump();
            bounds(parser);
            parser.expect("in");
            sum(parser);
            at(parser);
        }),
        "pick" => (Kind::Pick, |parser| {
            binding(parser);
            at(parser);
            guard(parser);
        }),
        "assert" => (Kind::Assert, |parser| {
            expression(parser);
            at(parser);
        }),
        "return" => (Kind::Return, expression),
        "drop" => (Kind::Drop, name),
        "stop" => (Kind::Stop, name),
        "break" => (Kind::Break, optional_name),
        "continue" => (Kind::Continue, optional_name),
        "fail" => (Kind::Fail, |_| {}),
        "wait" => (Kind::Wait, |_| {}),
        "end" => (Kind::Finish, |_| {}),
        "may" => (Kind::Finish, |parser| _ = parser.expect("end")),
        _ => return false,
    };
    parser.keyword_node(kind, rest);
    true
}

fn call(parser: &mut Parser) {
    let argument = |parser: &mut Parser| match parser.at("{") {
        true => parser.node(Kind::Set, |parser| parser.list("{", "}", named_type)),
        false => type_(parser),
    };
    parser.node(Kind::NamedType, |parser| {
        path(parser);
        if parser.at("<") && parser.continues(0) {
            parser.list("<", ">", argument);
        }
    });
    args(parser);
}

pub fn message(parser: &mut Parser) {
    parser.node(Kind::Message, |parser| {
        let _ = parser.is_name(1) && (parser.eat("sync") || parser.eat("delayed"));
        sum(parser);
        parser.expect("->");
        let _ = parser.is_name(1) && parser.eat("new");
        sum(parser);
        if parser.at(",") {
            let help = "write one message for each receiver, or send it to a set such as `role Bidder[1..]`";
            parser.report(parser.peek(0), "a message has one receiver".into(), Some(help.into()));
        }
        parser.expect(":");
        if parser.peek(1).kind == Kind::Minus && parser.continues(1) {
            parser.report(
                parser.peek(1),
                "a name cannot have `-`".into(),
                Some("write `_`, as in `accept_proposal`".into()),
            );
        }
        if parser.continues(0) {
            name(parser)
        } else {
            parser.missing("the name of the message")
        }
        if parser.at("(") && parser.continues(0) {
            parser.node(Kind::Args, |parser| parser.list("(", ")", field));
        }
        guard(parser);
    });
}

pub fn field(parser: &mut Parser) {
    match parser.peek(1).kind {
        Kind::Word | Kind::QuotedName if parser.at("key") && parser.peek(1).text != "in" => {
            parser.keyword_node(Kind::Key, name)
        }
        Kind::Colon if parser.is_name(0) => parser.node(Kind::Typed, |parser| {
            name(parser);
            parser.bump();
            type_(parser);
            in_check(parser);
        }),
        Kind::Equals if parser.is_name(0) => parser.node(Kind::Labelled, |parser| {
            name(parser);
            parser.bump();
            expression(parser);
        }),
        _ => expression(parser),
    }
}
