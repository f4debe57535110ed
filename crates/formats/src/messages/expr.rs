//! The bracketed expressions that ACL, its content language SL and KQML are written in.

use std::io::BufRead;

use crate::{Problem, Result, fail};

/// Of one message.
pub const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// A backslash is special only before a quote, and a counted string counts bytes.
    Fipa,
    /// A backslash escapes any character, and a counted string counts characters.
    Kqml,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    /// Numbers and dates too.
    Word(String),
    Text(String),
    List(Vec<Expr>),
    /// KQML's `'x`, `` `x `` and `,x`.
    Quoted(char, Box<Expr>),
}

pub struct Lexer<R> {
    input: R,
    dialect: Dialect,
    line: usize,
    /// Where the expression in hand began, and how many bytes it has had.
    start: usize,
    length: usize,
    previous: u8,
}

impl<R: BufRead> Lexer<R> {
    pub fn new(input: R, dialect: Dialect, line: usize) -> Self {
        Self { input, dialect, line, start: line, length: 0, previous: 0 }
    }

    fn peek(&mut self) -> Result<Option<u8>> {
        let unreadable =
            |error| Problem { line: self.line, message: format!("cannot read on from here: {error}") };
        Ok(self.input.fill_buf().map_err(unreadable)?.first().copied())
    }

    fn take(&mut self) -> Result<u8> {
        let Some(byte) = self.peek()? else {
            return fail(
                self.start,
                "the text ends before this message does; a `)` or a quote may be missing",
            );
        };
        self.input.consume(1);
        self.line += usize::from(byte == b'\r' || byte == b'\n' && self.previous != b'\r');
        (self.previous, self.length) = (byte, self.length + 1);
        if self.length > MAX_BYTES {
            fail(self.start, "this message is longer than the limit of 16 MiB")
        } else {
            Ok(byte)
        }
    }

    fn take_while(&mut self, bytes: &mut Vec<u8>, wanted: impl Fn(u8) -> bool) -> Result<()> {
        while self.peek()?.is_some_and(&wanted) {
            bytes.push(self.take()?);
        }
        Ok(())
    }

    fn skip_space(&mut self) -> Result<Option<u8>> {
        self.take_while(&mut Vec::new(), |byte| byte.is_ascii_whitespace())?;
        self.peek()
    }

    fn text(&self, bytes: Vec<u8>) -> Result<String> {
        String::from_utf8(bytes)
            .or_else(|_| fail(self.line, "this is not UTF-8, or a counted string cuts a letter in two"))
    }

    fn quoted_string(&mut self) -> Result<Expr> {
        let mut bytes = Vec::new();
        loop {
            match self.take()? {
                b'"' => return self.text(bytes).map(Expr::Text),
                b'\\' if self.dialect == Dialect::Kqml || self.peek()? == Some(b'"') => {
                    bytes.push(self.take()?)
                }
                byte => bytes.push(byte),
            }
        }
    }

    fn counted_string(&mut self, count: usize) -> Result<Expr> {
        let mut bytes = Vec::new();
        for _ in 0..count {
            bytes.push(self.take()?);
            if self.dialect == Dialect::Kqml && bytes.last().is_some_and(|byte| !byte.is_ascii()) {
                self.take_while(&mut bytes, |byte| byte & 0xc0 == 0x80)?;
            }
        }
        self.text(bytes).map(Expr::Text)
    }

    fn word(&mut self, first: u8) -> Result<Expr> {
        let (mut bytes, is_kqml) = (vec![first], self.dialect == Dialect::Kqml);
        if first == b'#' {
            self.take_while(&mut bytes, |byte| byte.is_ascii_digit())?;
            if bytes.len() > 1 && self.peek()? == Some(b'"') {
                let count = self.text(bytes.split_off(1))?.parse().unwrap_or(usize::MAX);
                return self.take().and_then(|_| self.counted_string(count));
            }
        }
        self.take_while(&mut bytes, |byte| {
            byte > b' ' && !b"()".contains(&byte) && !(is_kqml && byte == b'"')
        })?;
        self.text(bytes).map(Expr::Word)
    }

    fn expression(&mut self, depth: usize) -> Result<Expr> {
        self.skip_space()?;
        match self.take()? {
            _ if depth > MAX_DEPTH => {
                fail(self.line, format!("brackets are nested more than {MAX_DEPTH} deep"))
            }
            b'(' => {
                let mut items = Vec::new();
                while self.skip_space()? != Some(b')') {
                    items.push(self.expression(depth + 1)?);
                }
                self.take().map(|_| Expr::List(items))
            }
            b')' => fail(self.line, "this `)` closes nothing"),
            b'"' => self.quoted_string(),
            mark @ (b'\'' | b'`' | b',') if self.dialect == Dialect::Kqml => {
                Ok(Expr::Quoted(mark.into(), self.expression(depth + 1)?.into()))
            }
            ..b' ' => fail(self.line, "there is a control character outside a string"),
            first => self.word(first),
        }
    }

    /// The next one, with its line. Between them, `;` starts a comment.
    pub fn read(&mut self) -> Result<Option<(usize, Expr)>> {
        loop {
            (self.start, self.length) = (self.line, 0);
            match self.skip_space()? {
                None => return Ok(None),
                Some(b';') => self.take_while(&mut Vec::new(), |byte| !b"\r\n".contains(&byte))?,
                Some(_) => {
                    self.start = self.line;
                    return self.expression(0).map(|expr| Some((self.start, expr)));
                }
            }
        }
    }
}

impl Expr {
    /// The one expression that a text is.
    pub fn parse(text: &str, dialect: Dialect) -> Option<Self> {
        let mut lexer = Lexer::new(text.as_bytes(), dialect, 1);
        lexer.read().ok()?.filter(|_| lexer.read() == Ok(None)).map(|(_, expr)| expr)
    }

    pub fn word(text: &str) -> Self {
        Self::Word(text.into())
    }

    /// A word if FIPA allows that one, or else a string.
    pub fn word_or_text(text: &str) -> Self {
        let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"()\"".contains(&byte));
        if is_word { Self::word(text) } else { Self::Text(text.into()) }
    }

    /// `(head item ...)`.
    pub fn call(head: &str, items: impl IntoIterator<Item = Self>) -> Self {
        Self::List([Self::word(head)].into_iter().chain(items).collect())
    }

    /// `(head :key value ...)`.
    pub fn frame<'k>(head: &str, slots: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Self::call(head, slots.into_iter().flat_map(|(key, value)| [Self::Word(format!(":{key}")), value]))
    }

    /// The first word of a list, and the rest.
    pub fn head(&self) -> Option<(&str, &[Self])> {
        let Self::List(items) = self else { return None };
        if let (Self::Word(head), rest) = items.split_first()? { Some((head, rest)) } else { None }
    }

    /// What follows the head, if that is this word in either case.
    pub fn after(&self, head: &str) -> Option<&[Self]> {
        self.head().filter(|(own, _)| own.eq_ignore_ascii_case(head)).map(|(_, rest)| rest)
    }

    /// The keys, without their colons, and the values of a frame.
    pub fn slots(&self) -> Result<Vec<(&str, &Self)>, String> {
        let (_, rest) = self.head().ok_or("expected `(` and a word")?;
        let slots = rest.chunks(2).map(|slot| match slot {
            [Self::Word(key), value] if key.starts_with(':') => Ok((&key[1..], value)),
            [Self::Word(key)] if key.starts_with(':') => {
                Err(format!("`{}` has no value", crate::excerpt(key)))
            }
            _ => Err(format!(
                "expected a key such as `:content`, found `{}`",
                crate::excerpt(&slot[0].show(Dialect::Fipa))
            )),
        });
        slots.collect()
    }

    pub fn slot(&self, key: &str) -> Option<&Self> {
        self.slots().ok()?.into_iter().rfind(|(own, _)| own.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    /// A string without its quotes, and anything else as it is written.
    pub fn text(&self, dialect: Dialect) -> String {
        if let Self::Text(text) = self { text.clone() } else { self.show(dialect) }
    }

    pub fn show(&self, dialect: Dialect) -> String {
        match self {
            Self::Word(word) => word.clone(),
            Self::Text(text) if dialect == Dialect::Kqml => {
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
            // The backslash would escape the closing quote.
            Self::Text(text) if text.ends_with('\\') => format!("#{}\"{text}", text.len()),
            Self::Text(text) => format!("\"{}\"", text.replace('"', "\\\"")),
            Self::List(items) => {
                format!("({})", Vec::from_iter(items.iter().map(|item| item.show(dialect))).join(" "))
            }
            Self::Quoted(mark, inner) => format!("{mark}{}", inner.show(dialect)),
        }
    }
}
