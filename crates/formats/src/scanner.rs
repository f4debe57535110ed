//! A cursor over text that knows its line, for the three plain-text net formats.

use crate::{Result, excerpt, fail};

#[derive(Clone)]
pub struct Scanner<'a> {
    pub rest: &'a str,
    pub line: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1 }
    }

    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        let breaks = |(at, character): &(usize, char)| {
            *character == '\n' || (*character == '\r' && !self.rest[at + 1..].starts_with('\n'))
        };
        self.line += taken.char_indices().filter(breaks).count();
        self.rest = rest;
        taken
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|character| !wanted(character)).unwrap_or(self.rest.len()))
    }

    pub fn rest_of_line(&mut self) -> &'a str {
        self.take_while(|character| !matches!(character, '\n' | '\r'))
    }

    pub fn skip_space(&mut self) {
        self.take_while(char::is_whitespace);
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.rest.starts_with(text);
        if found {
            self.advance(text.len());
        }
        found
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        match self.rest.split_whitespace().next() {
            Some(found) => fail(self.line, format!("expected {what}, found `{}`", excerpt(found))),
            None => fail(self.line, format!("expected {what}, but the text ends here")),
        }
    }
}
