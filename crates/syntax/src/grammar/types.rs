//! Types, and the parameter lists made of them.

use super::{expression, name, path};
use crate::Kind;
use crate::parser::Parser;

pub fn type_(parser: &mut Parser) {
    let starts_sum = matches!(parser.peek(1).text, ".." | "+" | "-" | "*" | "/" | "%") && parser.continues(1);
    parser.nested(|parser| match parser.kind() {
        Kind::OpenParen => parser.node(Kind::TupleType, |parser| parser.list("(", ")", type_)),
        Kind::Word | Kind::QuotedName if is_role(parser) => super::agent::role(parser),
        Kind::Word | Kind::QuotedName if !starts_sum => named_type(parser),
        Kind::Word | Kind::QuotedName | Kind::Number | Kind::Minus => {
            parser.node(Kind::RangeType, |parser| {
                expression::sum(parser);
                parser.expect("..");
                expression::sum(parser);
            })
        }
        _ => parser.missing("a type"),
    });
}

fn is_role(parser: &Parser) -> bool {
    parser.peek(if parser.peek(1).kind == Kind::Colons { 3 } else { 1 }).kind == Kind::Dot
}

pub fn named_type(parser: &mut Parser) {
    parser.node(Kind::NamedType, |parser| {
        path(parser);
        if parser.at("<") && parser.continues(0) {
            parser.list("<", ">", type_);
        }
    });
}

pub fn generics(parser: &mut Parser) {
    if parser.at("<") {
        parser.node(Kind::Generics, |parser| parser.list("<", ">", name));
    }
}

/// Empty parentheses may be left out.
pub fn params(parser: &mut Parser) {
    let param = |parser: &mut Parser| {
        parser.node(Kind::Param, |parser| {
            name(parser);
            parser.expect(":");
            type_(parser);
        });
    };
    if parser.at("(") && parser.continues(0) {
        parser.node(Kind::Params, |parser| parser.list("(", ")", param));
    }
}

pub fn signature(parser: &mut Parser) {
    params(parser);
    parser.optional("->", Kind::Returns, type_);
}
