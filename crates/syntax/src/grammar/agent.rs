//! Agents: their members, and the statements and expressions that only they have.

use super::expression::{args, arm_body, expression, pattern};
use super::item::named;
use super::semantics::{is_quote, quote};
use super::statement::{block, guard};
use super::types::{named_type, params, type_};
use super::{name, path};
use crate::Kind;
use crate::parser::{Mode, Parser};

pub const MEMBERS: [&str; 10] =
    ["belief", "goal", "subgoal", "plan", "metaplan", "incoming", "outgoing", "refine", "planner", "without"];

pub fn commas(parser: &mut Parser, item: fn(&mut Parser)) {
    item(parser);
    while parser.eat(",") {
        item(parser);
    }
}

pub fn heading(parser: &mut Parser) {
    parser.eat("abstract");
    parser.expect("agent");
    name(parser);
    params(parser);
    if parser.eat("extends") {
        commas(parser, |parser| {
            parser.node(Kind::Extends, |parser| {
                named_type(parser);
                args(parser);
            })
        });
    }
    if parser.at("plays") {
        parser.keyword_node(Kind::Plays, |parser| commas(parser, role));
    }
}

pub fn role(parser: &mut Parser) {
    parser.node(Kind::RoleOf, |parser| {
        path(parser);
        parser.expect(".");
        name(parser);
    });
}

fn phrase(parser: &mut Parser, is_pattern: bool) {
    parser.node(Kind::Phrase, |parser| {
        name(parser);
        parser.in_mode(Mode { pattern: is_pattern, formula: false, ..parser.mode }, args);
    });
}

fn belief(parser: &mut Parser, is_pattern: bool) {
    if is_quote(parser, 0) { quote(parser, is_pattern) } else { phrase(parser, is_pattern) }
}

fn via(parser: &mut Parser) {
    parser.node(Kind::Via, path);
}

fn is_followed_by_name(parser: &Parser) -> bool {
    parser.is_name(1) && parser.continues(1)
}

fn cue(parser: &mut Parser) {
    parser.node(Kind::Cue, |parser| {
        if parser.eat("for") {
            return phrase(parser, true);
        }
        if !parser.eat("on") {
            parser.expected("`for` and a goal, or `on` and an event");
            return parser.missing("an event");
        }
        let has_subject =
            is_followed_by_name(parser) && !matches!(parser.peek(1).text, "from" | "when" | "priority");
        if parser.at("percept") && parser.peek(1).kind != Kind::Colon && parser.eat("percept") {
            return pattern(parser);
        }
        if has_subject && (parser.eat("add") || parser.eat("remove")) {
            return belief(parser, true);
        }
        if parser.peek(1).kind == Kind::Colon {
            via(parser);
            parser.bump();
        }
        if matches!(parser.peek(1).kind, Kind::Dot | Kind::Colons) {
            path(parser);
            parser.expect(".");
        }
        phrase(parser, true);
        parser.optional("from", Kind::Peer, pattern);
    });
}

fn conditions(parser: &mut Parser) {
    parser.optional("until", Kind::Until, expression);
    parser.optional("unless", Kind::Unless, expression);
}

/// False if there is none here.
pub fn member(parser: &mut Parser) -> bool {
    match parser.peek(0).text {
        "belief" if is_quote(parser, 1) => parser.keyword_node(Kind::Assumed, |parser| quote(parser, false)),
        "belief" => named(parser, Kind::Belief, |parser| {
            parser.optional(":", Kind::Annotation, type_);
            parser.optional("=", Kind::Initial, expression);
        }),
        "goal" => named(parser, Kind::Goal, |parser| {
            args(parser);
            conditions(parser);
        }),
        "subgoal" => named(parser, Kind::Subgoal, |parser| {
            params(parser);
            conditions(parser);
        }),
        "plan" | "metaplan" => named(parser, Kind::Plan, |parser| {
            cue(parser);
            guard(parser);
            parser.optional("priority", Kind::Priority, expression);
            block(parser);
        }),
        "refine" => named(parser, Kind::Refine, |parser| {
            if parser.at("on") || parser.at("for") {
                cue(parser);
            }
            guard(parser);
            block(parser);
        }),
        section @ ("incoming" | "outgoing") => parser.keyword_node(Kind::Unit, |parser| {
            phrase(parser, true);
            parser.optional(if section == "incoming" { "from" } else { "to" }, Kind::Peer, pattern);
            block(parser);
        }),
        "planner" => parser.keyword_node(Kind::Planner, named_type),
        "without" => parser.keyword_node(Kind::Without, |parser| {
            if !["plan", "goal", "incoming", "outgoing", "refine"].iter().any(|kind| parser.eat(kind)) {
                parser.expected("`plan`, `goal`, `incoming`, `outgoing` or `refine`");
            }
            name(parser);
        }),
        "channels" => parser.keyword_node(Kind::Channels, |parser| commas(parser, name)),
        _ => return false,
    }
    true
}

fn hear(parser: &mut Parser) {
    parser.node(Kind::Hear, |parser| {
        if parser.at("after") && parser.peek(1).kind != Kind::FatArrow {
            parser.keyword_node(Kind::After, expression);
        } else {
            phrase(parser, true);
            parser.optional("from", Kind::Peer, pattern);
            guard(parser);
        }
        arm_body(parser);
    });
}

/// False if there is none here. `keyword` is empty where the first word can only be a name.
pub fn statement(parser: &mut Parser, keyword: &str) -> bool {
    let is_via = parser.is_name(0) && parser.peek(1).kind == Kind::Dot && parser.peek(2).text == "send";
    let (name_follows, next) = (is_followed_by_name(parser), parser.peek(1));
    let message = |parser: &mut Parser| {
        phrase(parser, false);
        parser.optional("to", Kind::Peer, expression);
    };
    match keyword {
        _ if is_via && parser.is_name(3) && parser.continues(3) => parser.node(Kind::Send, |parser| {
            via(parser);
            (0..2).for_each(|_| parser.bump());
            message(parser);
        }),
        "send" | "broadcast" if name_follows => parser.keyword_node(Kind::Send, message),
        "receive" if name_follows || next.kind == Kind::OpenBrace => {
            parser.keyword_node(Kind::Receive, |parser| {
                if name_follows {
                    via(parser);
                }
                parser.braced(true, hear);
            })
        }
        "achieve" | "pursue" if name_follows => {
            parser.keyword_node(Kind::Achieve, |parser| phrase(parser, false))
        }
        "add" | "remove" | "set" if name_follows => {
            parser.keyword_node(Kind::Revise, |parser| belief(parser, keyword == "remove"))
        }
        "adopt" if name_follows => parser.keyword_node(Kind::Adopt, name),
        "priority"
            if parser.continues(1) && (name_follows || matches!(next.kind, Kind::Number | Kind::Minus)) =>
        {
            parser.keyword_node(Kind::Priority, expression)
        }
        "fail" | "succeed" if name_follows && next.text == "when" => parser.keyword_node(Kind::Turn, guard),
        "fail" | "succeed" | "suspend" | "wake" if name_follows && next.text == "on" => {
            parser.keyword_node(Kind::Turn, cue)
        }
        "fail" if next.kind != Kind::OpenParen => parser.node(Kind::Fail, Parser::bump),
        _ => return false,
    }
    true
}

/// False if there is none here.
pub fn primary(parser: &mut Parser) -> bool {
    match (parser.peek(0).text, parser.peek(2).kind) {
        ("start", Kind::OpenParen | Kind::Colons) => parser.keyword_node(Kind::Start, |parser| {
            path(parser);
            args(parser);
        }),
        ("external", Kind::Dot | Kind::Colons) => parser.keyword_node(Kind::External, |parser| {
            role(parser);
            args(parser);
            while parser.continues(0) && (parser.eat("unfair") || parser.eat("may") && parser.expect("crash"))
            {
            }
            if parser.continues(0) && parser.at("via") {
                parser.keyword_node(Kind::Via, |parser| {
                    name(parser);
                    args(parser);
                });
            }
        }),
        _ => return false,
    }
    true
}
