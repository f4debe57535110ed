//! The grammar, by recursive descent. Each function parses one construct at the cursor.

mod agent;
mod expression;
mod item;
mod meaning;
mod protocol;
mod semantics;
mod statement;
mod types;

use crate::Kind;
use crate::parser::{Mode, Parser};

pub fn file(parser: &mut Parser) {
    parser.lines(false, false, item::item);
}

pub fn lone_formula(parser: &mut Parser) {
    parser.in_mode(Mode { bracketed: true, ..Mode::default() }, expression::formula);
    if parser.kind() != Kind::End {
        parser.expected("the end of the formula");
    }
}

/// As a name, `true` could never be read again.
fn name(parser: &mut Parser) {
    if parser.at("true") || parser.at("false") {
        let token = parser.peek(0);
        let help = format!("for a name, put it in backticks: `{}`", token.text);
        parser.report(token, format!("`{}` is a Boolean, not a name", token.text), Some(help));
    }
    any_name(parser);
}

fn any_name(parser: &mut Parser) {
    if parser.is_name(0) { parser.node(Kind::Name, Parser::bump) } else { parser.missing("a name") }
}

fn optional_name(parser: &mut Parser) {
    if parser.is_name(0) && parser.continues(0) {
        name(parser);
    }
}

fn path(parser: &mut Parser) {
    parser.node(Kind::Path, |parser| {
        any_name(parser);
        while parser.eat("::") {
            name(parser);
        }
    });
}
