//! Declarations: what a file and a class are made of.

use colloquy_model::diagnostic::suggest;

use super::expression::{args, expression, formula};
use super::statement::block;
use super::types::{generics, named_type, params, signature, type_};
use super::{agent, name, optional_name, path, semantics};
use crate::Kind;
use crate::parser::Parser;

const ITEMS: [&str; 15] = [
    "use",
    "agent",
    "semantics",
    "tier",
    "protocol",
    "const",
    "type",
    "enum",
    "record",
    "fn",
    "extern",
    "class",
    "interface",
    "system",
    "property",
];
const MEMBERS: [&str; 9] =
    ["place", "queue", "var", "transition", "process", "port", "method", "rest", "property"];

pub fn item(parser: &mut Parser) {
    match parser.peek(0).text {
        "use" => parser.keyword_node(Kind::Use, path),
        "const" => parser.keyword_node(Kind::Const, initialised),
        "type" => named(parser, Kind::Alias, |parser| {
            parser.expect("=");
            type_(parser);
        }),
        "enum" => named(parser, Kind::Enum, |parser| {
            generics(parser);
            parser.braced(true, variant);
        }),
        "record" => named(parser, Kind::Record, |parser| {
            generics(parser);
            params(parser);
        }),
        "fn" => named(parser, Kind::Fn, |parser| {
            generics(parser);
            signature(parser);
            block(parser);
        }),
        "extern" => parser.keyword_node(Kind::Extern, extern_fn),
        "class" => named(parser, Kind::Class, class),
        "interface" => named(parser, Kind::Interface, |parser| {
            generics(parser);
            members(parser);
        }),
        "agent" | "abstract" => parser.node(Kind::Agent, |parser| {
            agent::heading(parser);
            members(parser);
        }),
        "semantics" => named(parser, Kind::Semantics, semantics::semantics),
        "tier" | "core" => parser.node(Kind::Tier, semantics::tier),
        "performative" => {
            let help = "put it inside `semantics Name { ... }`".to_owned();
            parser.report(
                parser.peek(0),
                "`performative` cannot stand at the top of a file".into(),
                Some(help),
            );
        }
        "system" => named(parser, Kind::System, members),
        "protocol" => named(parser, Kind::Protocol, super::protocol::declaration),
        "property" => named(parser, Kind::Property, property),
        word if MEMBERS.contains(&word) => {
            let help = "put it inside `system Name { ... }` or a class".to_owned();
            parser.report(parser.peek(0), format!("`{word}` cannot stand at the top of a file"), Some(help));
        }
        _ => unknown(parser, "a declaration", &ITEMS),
    }
}

pub fn named(parser: &mut Parser, kind: Kind, rest: impl FnOnce(&mut Parser)) {
    parser.keyword_node(kind, |parser| {
        name(parser);
        rest(parser);
    });
}

pub fn unknown(parser: &mut Parser, what: &str, keywords: &[&str]) {
    let found = parser.peek(0);
    if found.kind != Kind::Word {
        return parser.expected(what);
    }
    let help = suggest(found.text, keywords.iter().copied())
        .unwrap_or_else(|| format!("it starts with one of `{}`", keywords.join("`, `")));
    parser.report(found, format!("expected {what}, found `{}`", found.text), Some(help));
}

fn variant(parser: &mut Parser) {
    parser.node(Kind::Variant, |parser| {
        name(parser);
        params(parser);
    });
}

fn extern_fn(parser: &mut Parser) {
    parser.expect("fn");
    name(parser);
    signature(parser);
    parser.optional("in", Kind::InCheck, |parser| {
        parser.expect("check");
        expression(parser);
    });
}

fn class(parser: &mut Parser) {
    generics(parser);
    params(parser);
    parser.optional("extends", Kind::Extends, |parser| {
        named_type(parser);
        args(parser);
    });
    parser.optional("implements", Kind::Implements, |parser| {
        named_type(parser);
        while parser.eat(",") {
            named_type(parser);
        }
    });
    members(parser);
}

pub fn property(parser: &mut Parser) {
    let is_built_in = parser.eat("fails") || !parser.mode.protocol && parser.at_statement_end();
    if !is_built_in || parser.at(":") {
        parser.node(Kind::Initial, |parser| {
            parser.expect(":");
            let is_claim = parser.mode.protocol && parser.peek(1).kind != Kind::Arrow && parser.continues(1);
            let _ = is_claim && (parser.eat("valid") || parser.eat("satisfiable"));
            let start = parser.checkpoint();
            formula(parser);
            if parser.eat("refines") {
                expression(parser);
                parser.wrap(start, Kind::Refines);
            }
        });
    }
}

/// A name, perhaps a type, and a value.
pub fn initialised(parser: &mut Parser) {
    name(parser);
    parser.optional(":", Kind::Annotation, type_);
    parser.node(Kind::Initial, |parser| {
        parser.expect("=");
        expression(parser);
    });
}

pub fn members(parser: &mut Parser) {
    parser.node(Kind::Members, |parser| parser.braced(false, member));
}

fn member(parser: &mut Parser) {
    if parser.is_name(0) && matches!(parser.peek(1).kind, Kind::Equals | Kind::Colon) {
        return parser.node(Kind::Fixed, initialised);
    }
    let optional_body = |parser: &mut Parser| {
        signature(parser);
        if parser.at("{") {
            block(parser);
        }
    };
    match parser.peek(0).text {
        "port" => named(parser, Kind::Port, optional_body),
        "method" => named(parser, Kind::Method, optional_body),
        "property" => named(parser, Kind::Property, property),
        "rest" => parser.keyword_node(Kind::Rest, |parser| {
            parser.node(Kind::Guard, |parser| {
                parser.expect("when");
                expression(parser);
            });
        }),
        _ if net_member(parser) || agent::member(parser) || semantics::member(parser) => {}
        _ => unknown(parser, "a member", &[&MEMBERS[..], &agent::MEMBERS].concat()),
    }
}

/// Parses a part of a net, which a method may hold too. False if there is none here.
pub fn net_member(parser: &mut Parser) -> bool {
    let place = |parser: &mut Parser| {
        parser.optional(":", Kind::Annotation, type_);
        parser.optional("=", Kind::Initial, expression);
    };
    let keyword = usize::from(parser.at("unfair"));
    match parser.peek(keyword).text {
        "place" if keyword == 0 && parser.is_name(1) => named(parser, Kind::Place, place),
        "queue" if keyword == 0 && parser.is_name(1) => named(parser, Kind::Queue, place),
        "var" if keyword == 0 && parser.is_name(1) => parser.keyword_node(Kind::Var, initialised),
        word @ ("transition" | "process")
            if parser.is_name(keyword + 1) || parser.peek(keyword + 1).text == "{" =>
        {
            parser.node(if word == "process" { Kind::Process } else { Kind::Transition }, |parser| {
                (0..=keyword).for_each(|_| parser.bump());
                optional_name(parser);
                block(parser);
            });
        }
        _ => return false,
    }
    true
}
