//! Statements. The same ones make up transitions, ports, methods, processes and functions.

use super::expression::{args, binding, expression, pattern};
use super::item::net_member;
use super::{name, optional_name};
use crate::Kind;
use crate::parser::{Mode, Parser};

pub fn block(parser: &mut Parser) {
    parser.node(Kind::Block, |parser| parser.braced(false, statement));
}

pub fn statement(parser: &mut Parser) {
    // A keyword is an ordinary name wherever the statement could not go on as that keyword's.
    let next = parser.peek(1).kind;
    let (name_follows, brace_follows) = (parser.is_name(1) && parser.continues(1), next == Kind::OpenBrace);
    let keyword =
        if matches!(next, Kind::Equals | Kind::Dot | Kind::Colons) { "" } else { parser.peek(0).text };
    match keyword {
        "take" if name_follows => parser.keyword_node(Kind::Take, |parser| arc(parser, true)),
        "read" if name_follows => parser.keyword_node(Kind::Read, |parser| arc(parser, true)),
        "put" if name_follows => parser.keyword_node(Kind::Put, |parser| arc(parser, false)),
        "clear" if name_follows => parser.keyword_node(Kind::Clear, name),
        "not" => parser.keyword_node(Kind::Not, if brace_follows { block } else { expression }),
        "when" => parser.keyword_node(Kind::When, expression),
        "after" => parser.keyword_node(Kind::After, expression),
        "let" => parser.keyword_node(Kind::Let, |parser| {
            pattern(parser);
            parser.expect("=");
            expression(parser);
        }),
        "pick" => parser.keyword_node(Kind::Pick, |parser| {
            binding(parser);
            guard(parser);
        }),
        "assert" => parser.keyword_node(Kind::Assert, |parser| {
            expression(parser);
            if parser.peek(1).kind == Kind::Text && parser.eat(",") {
                expression(parser);
            }
        }),
        "return" => parser.keyword_node(Kind::Return, |parser| {
            if !parser.at_statement_end() {
                expression(parser);
            }
        }),
        "stop" if next != Kind::OpenParen => parser.node(Kind::Stop, Parser::bump),
        "break" => parser.keyword_node(Kind::Break, optional_name),
        "continue" => parser.keyword_node(Kind::Continue, optional_name),
        "loop" if name_follows || brace_follows => parser.keyword_node(Kind::Loop, |parser| {
            optional_name(parser);
            block(parser);
        }),
        "while" => parser.keyword_node(Kind::While, |parser| {
            expression(parser);
            block(parser);
        }),
        "for" => parser.keyword_node(Kind::For, |parser| {
            binding(parser);
            block(parser);
        }),
        "par" if brace_follows => parser.keyword_node(Kind::Par, |parser| branches(parser, "and")),
        "choice" if brace_follows => parser.keyword_node(Kind::Choice, |parser| branches(parser, "or")),
        "atomic" if brace_follows => parser.keyword_node(Kind::Atomic, block),
        _ if super::semantics::statement(parser, keyword) => {}
        _ if net_member(parser) || super::agent::statement(parser, keyword) => {}
        _ => expression_or_assignment(parser),
    }
}

fn expression_or_assignment(parser: &mut Parser) {
    let (start, first) = (parser.checkpoint(), parser.peek(0));
    if first.kind == Kind::Word && parser.is_name(1) && parser.continues(1) {
        let keywords = [
            "take", "read", "put", "clear", "not", "when", "let", "var", "pick", "assert", "after", "return",
        ];
        if let Some(help) =
            colloquy_model::diagnostic::suggest(first.text, keywords).filter(|_| first.text.len() > 2)
            && !["new", "drain", "start", "that"].contains(&first.text)
            && parser.peek(1).text != "in"
        {
            return parser.report(first, format!("expected a statement, found `{}`", first.text), Some(help));
        }
    }
    expression(parser);
    if parser.continues(0) && parser.eat("=") {
        expression(parser);
        parser.wrap(start, Kind::Assign);
    }
}

pub fn guard(parser: &mut Parser) {
    parser.optional("when", Kind::Guard, expression);
}

fn arc(parser: &mut Parser, is_input: bool) {
    name(parser);
    parser.in_mode(Mode { pattern: is_input, ..parser.mode }, args);
    parser.optional("*", Kind::Times, expression);
    if is_input {
        guard(parser);
    }
}

fn branches(parser: &mut Parser, separator: &str) {
    block(parser);
    while parser.peek(1).kind == Kind::OpenBrace && parser.eat(separator) {
        block(parser);
    }
}
