//! Expressions. Patterns and formulas are expressions read in another mode.

use super::meaning::{is_modal, program};
use super::statement::{block, guard, statement};
use super::types::{named_type, type_};
use super::{agent, name, path, semantics};
use crate::Kind;
use crate::parser::{Mode, Parser};

/// The binary operators, loosest first.
const LEVELS: [&[&str]; 7] = [
    &["->"],
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">=", "in"],
    &[".."],
    &["+", "-"],
    &["*", "/", "%"],
];
const COMPARISON: usize = 3;
const RANGE: usize = 4;
const SUM: usize = 5;

const TEMPORAL_PREFIXES: [&str; 11] = ["AG", "AF", "AX", "EG", "EF", "EX", "A", "E", "G", "F", "X"];
const TEMPORAL_INFIXES: [&str; 4] = ["U", "B", "R", "W"];

pub fn expression(parser: &mut Parser) {
    temporal(parser, false);
}

pub fn formula(parser: &mut Parser) {
    parser.in_mode(Mode { formula: true, ..parser.mode }, expression);
}

/// An expression without binary operators.
pub fn operand(parser: &mut Parser) {
    parser.nested(unary);
}

pub fn sum(parser: &mut Parser) {
    binary(parser, SUM);
}

pub fn pattern(parser: &mut Parser) {
    parser.in_mode(Mode { pattern: true, formula: false, ..parser.mode }, |parser| {
        if parser.is_name(0) && parser.peek(1).kind == Kind::Colon {
            element(parser)
        } else {
            _ = binary(parser, RANGE)
        }
    });
}

/// `pattern in collection`.
pub fn binding(parser: &mut Parser) {
    pattern(parser);
    parser.expect("in");
    binary(parser, RANGE);
}

/// Tools disagree on whether `U` binds tighter than `&&`, so only CTL's brackets may leave it open.
fn temporal(parser: &mut Parser, in_ctl_brackets: bool) {
    let start = parser.checkpoint();
    let (first, is_bracketed) = (parser.peek(0), parser.peek(1).kind == Kind::OpenBracket);
    let starts_some_path = first.text == "E"
        && !is_bracketed
        && !TEMPORAL_INFIXES.contains(&parser.peek(1).text)
        && (parser.is_name(1) || matches!(parser.peek(1).kind, Kind::OpenParen | Kind::Bang | Kind::Number));
    let left_is_compound = binary(parser, 0);
    let operator = parser.peek(0);
    if parser.mode.formula && parser.continues(0) && TEMPORAL_INFIXES.contains(&operator.text) {
        parser.bump();
        if operator.text == "U" && is_modal(parser, 0) && parser.at("[") {
            parser.bump();
            program(parser);
            parser.expect("]");
        }
        let is_compound = binary(parser, 0) || left_is_compound;
        if starts_some_path {
            let help = format!("write `E[a {0} b]`", operator.text);
            parser.report(first, format!("this `E` would end before the `{}`", operator.text), Some(help));
        } else if is_compound && !in_ctl_brackets
            || parser.continues(0) && TEMPORAL_INFIXES.contains(&parser.peek(0).text)
        {
            let help = format!("add parentheses, as in `a && (b {0} c)` or `(a && b) {0} c`", operator.text);
            parser.report(
                operator,
                format!("it is not clear how far this `{}` reaches", operator.text),
                Some(help),
            );
        }
        parser.wrap(start, Kind::Temporal);
    }
}

/// True if the outermost operator is a Boolean connective.
fn binary(parser: &mut Parser, loosest: usize) -> bool {
    // No statement starts with an operator other than these two, so the others may continue a line.
    let level_here = |parser: &Parser| {
        let operator = parser.peek(0).text;
        let level = LEVELS.iter().position(|level| level.contains(&operator))?;
        (parser.continues(0) || !matches!(operator, "-" | "in")).then_some(level)
    };
    let (start, mut is_connective) = (parser.checkpoint(), false);
    parser.nested(unary);
    while let Some(level) = level_here(parser).filter(|level| *level >= loosest) {
        let first = parser.peek(0).start;
        while level_here(parser) == Some(level) {
            if matches!(level, COMPARISON | RANGE) && parser.peek(0).start != first {
                let help = "join two comparisons with `&&`".to_owned();
                parser.report(parser.peek(0), "these operators cannot be chained".into(), Some(help));
            }
            parser.bump();
            binary(parser, level + 1);
        }
        parser.wrap(start, Kind::Binary);
        is_connective = level < COMPARISON;
    }
    is_connective
}

fn unary(parser: &mut Parser) {
    let (word, next) = (parser.peek(0).text, parser.peek(1));
    let is_infix = |ahead: usize| {
        let follower = parser.peek(ahead + 1).kind;
        (TEMPORAL_INFIXES.contains(&parser.peek(ahead).text) || parser.peek(ahead).text == "in")
            && (parser.is_name(ahead + 1) || matches!(follower, Kind::OpenParen | Kind::Bang | Kind::Number))
    };
    let operand_follows = parser.continues(1)
        && (parser.is_name(1) && !is_infix(1) && !(next.text == "refines" && parser.is_name(2))
            || matches!(next.kind, Kind::OpenParen | Kind::Bang | Kind::Number | Kind::Text)
            || next.kind == Kind::Minus && word.len() > 1 && parser.peek(2).start == next.start + 1
            || is_modal(parser, 1));
    match word {
        "[" | "<" if is_modal(parser, 0) => parser.keyword_node(Kind::Modal, |parser| {
            program(parser);
            parser.expect(if word == "[" { "]" } else { ">" });
            binary(parser, COMPARISON);
        }),
        "at" if parser.mode.formula && parser.is_name(1) && parser.peek(2).kind == Kind::OpenParen => parser
            .keyword_node(Kind::Local, |parser| {
                name(parser);
                primary(parser);
            }),
        "that" if semantics::is_quote(parser, 0) => semantics::quote(parser, parser.mode.pattern),
        "!" | "-" => parser.keyword_node(Kind::Unary, |parser| parser.nested(unary)),
        "A" | "E" if parser.mode.formula && next.kind == Kind::OpenBracket => {
            parser.keyword_node(Kind::Temporal, |parser| {
                parser.bump();
                parser.in_mode(Mode { bracketed: true, ..parser.mode }, |parser| temporal(parser, true));
                parser.expect("]");
            })
        }
        _ if parser.mode.formula && operand_follows && TEMPORAL_PREFIXES.contains(&word) => {
            parser.keyword_node(Kind::Temporal, |parser| _ = binary(parser, COMPARISON));
        }
        "forall" | "exists" if operand_follows => parser.keyword_node(Kind::Quantifier, |parser| {
            binding(parser);
            parser.expect(":");
            expression(parser);
        }),
        _ => {
            let start = parser.checkpoint();
            primary(parser);
            suffixes(parser, start);
        }
    }
}

fn suffixes(parser: &mut Parser, start: rowan::Checkpoint) {
    let kind = match parser.kind() {
        Kind::OpenParen if parser.continues(0) => {
            args(parser);
            Kind::Call
        }
        Kind::OpenBracket if parser.continues(0) => {
            parser.bump();
            parser.in_mode(Mode { bracketed: true, ..parser.mode }, expression);
            parser.expect("]");
            Kind::Index
        }
        Kind::Dot => {
            parser.bump();
            if parser.kind() == Kind::Number {
                parser.node(Kind::Name, Parser::bump)
            } else {
                super::any_name(parser)
            }
            Kind::Field
        }
        _ if semantics::attitude(parser) => return parser.wrap(start, Kind::Attitude),
        _ => return,
    };
    parser.wrap(start, kind);
    parser.nested(|parser| suffixes(parser, start));
}

/// Arguments in parentheses, if there are any.
pub fn args(parser: &mut Parser) {
    if parser.at("(") && parser.continues(0) {
        parser.node(Kind::Args, |parser| parser.list("(", ")", element));
    }
}

fn element(parser: &mut Parser) {
    if !parser.is_name(0) || parser.peek(1).kind != Kind::Colon {
        return expression(parser);
    }
    let typed = parser.mode.pattern;
    parser.node(if typed { Kind::Typed } else { Kind::Labelled }, |parser| {
        name(parser);
        parser.bump();
        if typed { type_(parser) } else { expression(parser) }
    });
}

/// Whether a name follows that could not go on with the expression if the word at hand were a name too.
fn introduces_a_name(parser: &Parser) -> bool {
    let next = parser.peek(1).text;
    let goes_on = ["in", "when", "for", "to", "at", "from", "until", "unless", "priority", "refines"];
    let mut all = goes_on.iter().chain(&semantics::ATTITUDES).chain(&TEMPORAL_INFIXES);
    parser.is_name(1) && parser.continues(1) && all.all(|word| *word != next)
}

fn primary(parser: &mut Parser) {
    let token = parser.peek(0);
    match token.kind {
        Kind::Number | Kind::Text => {
            if let Err(message) = crate::literal(token.text) {
                parser.report(token, message, None);
            }
            parser.node(Kind::Literal, Parser::bump);
        }
        Kind::OpenParen => parser.node(Kind::Tuple, |parser| parser.list("(", ")", element)),
        Kind::OpenBracket => list(parser),
        Kind::OpenBrace => set_or_map(parser),
        Kind::Word if token.text == "if" => conditional(parser),
        Kind::Word if token.text == "match" => parser.keyword_node(Kind::Match, |parser| {
            expression(parser);
            parser.braced(true, arm);
        }),
        Kind::Word if token.text == "new" && parser.is_name(1) && parser.continues(1) => {
            parser.keyword_node(Kind::New, |parser| {
                named_type(parser);
                args(parser);
            });
        }
        Kind::Word
            if token.text == "all" && parser.mode.protocol && parser.is_name(1) && parser.continues(1) =>
        {
            parser.keyword_node(Kind::All, name)
        }
        Kind::Word if token.text == "drain" && introduces_a_name(parser) => {
            parser.keyword_node(Kind::Drain, |parser| {
                name(parser);
                parser.in_mode(Mode { pattern: true, ..parser.mode }, args);
            })
        }
        Kind::Word if introduces_a_name(parser) && agent::primary(parser) => {}
        Kind::Word | Kind::QuotedName => path(parser),
        _ => parser.missing("an expression"),
    }
}

fn list(parser: &mut Parser) {
    let (start, mut kind, mut count) = (parser.checkpoint(), Kind::List, 0);
    parser.list("[", "]", |parser| {
        expression(parser);
        count += 1;
        if count == 1 && comprehension(parser, "]") {
            kind = Kind::Comprehension;
        }
    });
    parser.wrap(start, kind);
}

/// What follows the first element, if it is `for`.
fn comprehension(parser: &mut Parser, close: &str) -> bool {
    let is_one = parser.eat("for");
    if is_one {
        binding(parser);
        guard(parser);
        if !parser.at(close) {
            parser.expected(&format!("`when` or `{close}`"));
        }
    }
    is_one
}

fn set_or_map(parser: &mut Parser) {
    if parser.peek(1).kind == Kind::Colon {
        return parser.keyword_node(Kind::Map, |parser| {
            parser.bump();
            parser.expect("}");
        });
    }
    let (start, mut kind) = (parser.checkpoint(), None);
    parser.list("{", "}", |parser| {
        expression(parser);
        let first = || match () {
            _ if parser.at(":") => Kind::Map,
            _ if comprehension(parser, "}") => Kind::Comprehension,
            _ => Kind::Set,
        };
        if *kind.get_or_insert_with(first) == Kind::Map {
            parser.expect(":");
            expression(parser);
        }
    });
    parser.wrap(start, kind.unwrap_or(Kind::Set));
}

fn conditional(parser: &mut Parser) {
    parser.keyword_node(Kind::If, |parser| {
        expression(parser);
        block(parser);
        if parser.eat("else") {
            if parser.at("if") { parser.nested(conditional) } else { block(parser) }
        }
    });
}

fn arm(parser: &mut Parser) {
    parser.node(Kind::Arm, |parser| {
        pattern(parser);
        guard(parser);
        arm_body(parser);
    });
}

pub fn arm_body(parser: &mut Parser) {
    parser.expect("=>");
    if parser.at("{") { block(parser) } else { parser.node(Kind::Block, statement) }
}
