//! What a protocol's messages mean: facts, actions, commitments, rules, and the programs of temporal formulas.

use super::expression::{args, expression, formula};
use super::item::{named, unknown};
use super::name;
use super::protocol::{at, field, message};
use super::statement::guard;
use super::types::params;
use crate::Kind;
use crate::parser::{Mode, Parser};

const EFFECTS: [&str; 11] = [
    "requires",
    "prefers",
    "initiates",
    "terminates",
    "commit",
    "precommit",
    "discharge",
    "cancel",
    "release",
    "assign",
    "delegate",
];

fn separated(parser: &mut Parser, separator: &str, mut item: impl FnMut(&mut Parser)) {
    item(parser);
    while parser.peek(1).kind != Kind::Arrow && parser.eat(separator) {
        item(parser);
    }
}

/// False if there is none here.
pub fn declaration(parser: &mut Parser, keyword: &str) -> bool {
    match keyword {
        "fact" => parser.keyword_node(Kind::Facts, |parser| {
            separated(parser, ",", |parser| {
                parser.node(Kind::Variant, |parser| {
                    name(parser);
                    params(parser);
                    parser.optional("last", Kind::Last, expression);
                })
            })
        }),
        "commitment" => named(parser, Kind::Commitment, |parser| {
            params(parser);
            parser.expect("=");
            terms(parser);
        }),
        "action" => parser.keyword_node(Kind::Action, |parser| {
            message(parser);
            if parser.at("{") && parser.continues(0) {
                parser.node(Kind::Block, |parser| parser.braced(false, effect));
            }
        }),
        "initially" | "goal" => {
            parser.keyword_node(Kind::Effect, |parser| separated(parser, ",", expression))
        }
        "law" => named(parser, Kind::Law, |parser| {
            parser.expect(":");
            formula(parser);
        }),
        "expect" | "prefer" => named(parser, Kind::Expect, rule),
        "wire" => named(parser, Kind::Wire, wire),
        _ => return false,
    }
    true
}

/// Unlike most clauses, it may start a line.
fn clause(parser: &mut Parser, word: &str, kind: Kind) {
    if parser.at(word) && parser.peek(1).kind != Kind::Arrow {
        parser.keyword_node(kind, expression);
    }
}

fn wire(parser: &mut Parser) {
    if parser.at("=") {
        return parser.keyword_node(Kind::Initial, expression);
    }
    let field = |parser: &mut Parser| match parser.peek(1).kind {
        Kind::Colon => parser.node(Kind::Labelled, |parser| {
            name(parser);
            parser.bump();
            expression(parser);
        }),
        _ => expression(parser),
    };
    if parser.at("(") && parser.continues(0) {
        parser.node(Kind::Args, |parser| parser.list("(", ")", field));
    }
    clause(parser, "when", Kind::Guard);
    clause(parser, "until", Kind::Deadline);
}

fn deadline(parser: &mut Parser) {
    parser.optional("within", Kind::Deadline, expression);
}

fn terms(parser: &mut Parser) {
    parser.node(Kind::Terms, |parser| {
        name(parser);
        parser.expect("to");
        name(parser);
        parser.expect(":");
        expression(parser);
        deadline(parser);
        parser.optional("if", Kind::Guard, |parser| {
            expression(parser);
            deadline(parser);
        });
    });
}

fn effect(parser: &mut Parser) {
    let keyword = parser.peek(0).text;
    if !EFFECTS.contains(&keyword) {
        return unknown(parser, "an effect", &EFFECTS);
    }
    parser.keyword_node(Kind::Effect, |parser| {
        let is_demand = matches!(keyword, "requires" | "prefers");
        if keyword == "prefers" || is_demand && parser.peek(1).kind == Kind::Colon {
            parser.node(Kind::Named, |parser| {
                name(parser);
                parser.expect(":");
            });
        }
        match parser.peek(1).text == "to" && parser.peek(3).kind == Kind::Colon {
            true => terms(parser),
            false => separated(parser, ",", expression),
        }
        if matches!(keyword, "assign" | "delegate") && parser.expect("to") {
            name(parser);
        }
        guard(parser);
        if is_demand {
            clause(parser, "else", Kind::Reason);
        }
    });
}

fn event(parser: &mut Parser) {
    parser.node(Kind::Event, |parser| {
        if parser.peek(1).kind == Kind::Arrow {
            parser.node(Kind::Ends, |parser| {
                name(parser);
                parser.bump();
                name(parser);
                parser.expect(":");
            });
        }
        name(parser);
        if parser.at("(") && parser.continues(0) {
            parser.node(Kind::Args, |parser| parser.list("(", ")", field));
        }
        at(parser);
    });
}

/// A word such as `never` is an act's name unless an event follows it.
fn modifier(parser: &mut Parser, word: &str) -> bool {
    let is_continued =
        parser.is_name(1) && !matches!(parser.peek(1).text, "within" | "when" | "at" | "or" | "and" | "else");
    (is_continued || parser.peek(1).kind == Kind::OpenParen) && parser.continues(1) && parser.eat(word)
}

fn expectation(parser: &mut Parser) {
    parser.node(Kind::Expectation, |parser| {
        let _ = modifier(parser, "eventually") || modifier(parser, "never");
        let _ = modifier(parser, "earlier") && modifier(parser, "once");
        if parser.eat("(") {
            parser.in_mode(Mode { bracketed: true, ..parser.mode }, |parser| separated(parser, "or", event));
            parser.expect(")");
        } else {
            event(parser);
        }
        let is_early = parser.at("within");
        deadline(parser);
        guard(parser);
        if !is_early {
            deadline(parser);
        }
    });
}

fn rule(parser: &mut Parser) {
    parser.optional("per", Kind::Per, |parser| separated(parser, ",", name));
    parser.expect(":");
    let is_ban = modifier(parser, "never");
    parser.node(Kind::Trigger, |parser| {
        separated(parser, "and", event);
        guard(parser);
    });
    if !is_ban && parser.expect("=>") {
        separated(parser, "or", |parser| {
            parser.node(Kind::Alternative, |parser| separated(parser, "and", expectation))
        });
    }
    clause(parser, "else", Kind::Reason);
}

/// Whether a program in brackets starts here, and a formula follows it. Otherwise it is a list or a comparison.
pub fn is_modal(parser: &Parser, ahead: usize) -> bool {
    let close = match parser.peek(ahead).kind {
        Kind::OpenBracket if parser.mode.formula => Kind::CloseBracket,
        Kind::Less if parser.mode.formula => Kind::Greater,
        _ => return false,
    };
    let mut depth = 0usize;
    for at in ahead + 1..ahead + 2000 {
        match parser.peek(at).kind {
            kind if kind == close && depth == 0 => {
                let is_operand = parser.is_name(at + 1)
                    && !matches!(parser.peek(at + 1).text, "in" | "U" | "B" | "R" | "W");
                let opens = matches!(parser.peek(at + 1).kind, Kind::OpenParen | Kind::Bang)
                    || is_modal(parser, at + 1);
                return at > ahead + 1 && parser.continues(at + 1) && (is_operand || opens);
            }
            Kind::OpenParen => depth += 1,
            Kind::CloseParen if depth > 0 => depth -= 1,
            Kind::Word | Kind::QuotedName | Kind::Semicolon | Kind::Plus | Kind::Star => {}
            kind if depth == 0 || kind == Kind::End => return false,
            _ => {}
        }
    }
    false
}

pub fn program(parser: &mut Parser) {
    let step = |parser: &mut Parser| {
        let start = parser.checkpoint();
        parser.node(Kind::Program, |parser| {
            if parser.eat("(") {
                parser.nested(program);
                parser.expect(")");
            } else {
                name(parser);
                parser.in_mode(Mode::default(), args);
            }
        });
        if parser.eat("*") {
            parser.wrap(start, Kind::Program);
        }
    };
    let sequence = |parser: &mut Parser| parser.node(Kind::Program, |parser| separated(parser, ";", step));
    parser.node(Kind::Program, |parser| separated(parser, "+", sequence));
}
