//! Source text to syntax trees and back.
//!
//! Parsing never fails: it gives a tree that holds every byte of the text, and a list of errors. Where a
//! required name, type or expression is missing, the tree has an `Error` node in its position.

mod format;
mod grammar;
mod highlight;
mod hints;
mod kind;
mod lexer;
mod parser;
mod tree;

use colloquy_model::diagnostic::{Diagnostic, FileId};

pub use format::format;
pub use highlight::{Colour, colours};
pub use hints::formula_warnings;
pub use kind::Kind;
pub use lexer::{Literal, literal};
pub use tree::{Node, connective};

pub struct Parsed {
    pub root: Node,
    pub errors: Vec<Diagnostic>,
}

pub fn parse_file(text: &str, file: FileId) -> Parsed {
    parser::Parser::run(text, file, grammar::file)
}

/// The root's only child is the formula.
pub fn parse_formula(text: &str, file: FileId) -> Parsed {
    parser::Parser::run(text, file, grammar::lone_formula)
}

/// The tokens of a text, without its spacing and comments.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    lexer::tokens(text).into_iter().filter(|token| !token.kind.is_trivia()).map(|token| token.text)
}

pub fn without_comments(text: &str) -> String {
    lexer::tokens(text)
        .into_iter()
        .filter(|token| token.kind != Kind::Comment)
        .map(|token| token.text)
        .collect()
}
