//! What messages mean to minds: claims, performatives and tiers.

use super::agent::commas;
use super::expression::{expression, operand, pattern};
use super::item::{initialised, members, named};
use super::name;
use super::statement::{block, guard};
use super::types::{named_type, params};
use crate::Kind;
use crate::parser::{Mode, Parser};

pub const ATTITUDES: [&str; 6] = ["believes", "knows", "suspects", "intends", "wants", "sends"];
const CLAUSES: [&str; 4] = ["pre", "effect", "completion", "means"];
const HANDOVERS: [&str; 3] = ["output", "raise", "lower"];

/// Whether `that` and a claim stand so far ahead.
pub fn is_quote(parser: &Parser, ahead: usize) -> bool {
    let next = parser.peek(ahead + 1);
    let is_name = parser.is_name(ahead + 1) && !["in", "when", "for", "to"].contains(&next.text);
    parser.peek(ahead).text == "that"
        && parser.continues(ahead + 1)
        && (is_name || matches!(next.kind, Kind::OpenParen | Kind::Bang))
}

pub fn quote(parser: &mut Parser, is_pattern: bool) {
    parser.keyword_node(Kind::That, |parser| {
        parser.in_mode(Mode { pattern: is_pattern, formula: false, ..parser.mode }, operand)
    });
}

/// What follows the one who has an attitude. False if there is none here.
pub fn attitude(parser: &mut Parser) -> bool {
    let is_one = ATTITUDES.contains(&parser.peek(0).text) && parser.continues(0);
    if is_one {
        parser.bump();
        parser.in_mode(Mode { pattern: true, formula: false, ..parser.mode }, |parser| {
            operand(parser);
            parser.optional("to", Kind::Peer, operand);
        });
    }
    is_one
}

pub fn semantics(parser: &mut Parser) {
    parser.optional("extends", Kind::Extends, named_type);
    parser.in_mode(Mode { statements: &CLAUSES, ..parser.mode }, members);
}

pub fn tier(parser: &mut Parser) {
    parser.eat("core");
    parser.expect("tier");
    name(parser);
    params(parser);
    if parser.peek(0).text == "extends" {
        let help =
            "stack the two with `+`, and write `over` to see the lower one's `visible` members".to_owned();
        parser.report(parser.peek(0), "a tier cannot extend another".into(), Some(help));
        parser.optional("extends", Kind::Extends, named_type);
    }
    parser.optional("over", Kind::Over, |parser| commas(parser, named_type));
    parser.in_mode(Mode { statements: &HANDOVERS, ..parser.mode }, members);
}

fn performative(parser: &mut Parser) {
    params(parser);
    parser.optional("from", Kind::Parties, |parser| {
        name(parser);
        parser.expect("to");
        name(parser);
    });
    block(parser);
}

fn reaction(parser: &mut Parser) {
    if !["input", "event", "update"].iter().any(|kind| parser.eat(kind)) {
        parser.expected("`input`, `event` or `update`");
    }
    pattern(parser);
    guard(parser);
    block(parser);
}

/// False if there is none here.
pub fn member(parser: &mut Parser) -> bool {
    match parser.peek(0).text {
        "semantics" => parser.keyword_node(Kind::Adheres, named_type),
        "performative" => named(parser, Kind::Performative, performative),
        "on" => parser.keyword_node(Kind::Reaction, reaction),
        "visible" if parser.peek(1).text == "var" && parser.is_name(2) => {
            parser.keyword_node(Kind::Var, |parser| {
                parser.bump();
                initialised(parser);
            })
        }
        "visible" => parser.keyword_node(Kind::Fixed, initialised),
        _ => return false,
    }
    true
}

/// False if there is none here.
pub fn statement(parser: &mut Parser, keyword: &str) -> bool {
    let is_one = parser.mode.statements.contains(&keyword);
    if is_one {
        parser.keyword_node(
            if CLAUSES.contains(&keyword) { Kind::Clause } else { Kind::Handover },
            |parser| {
                expression(parser);
                while keyword == "means" && parser.eat("or") {
                    expression(parser);
                }
            },
        );
    }
    is_one
}
