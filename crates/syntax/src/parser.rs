//! The machinery under the grammar: a cursor over tokens that builds the tree and recovers from errors.

use colloquy_model::diagnostic::{Diagnostic, FileId, Span};
use rowan::{Checkpoint, GreenNodeBuilder, Language};

use crate::hints::hint;
use crate::lexer::{Token, tokens};
use crate::tree::Colloquy;
use crate::{Kind, Node, Parsed};

/// Far above what people write, and low enough that no pass over the tree can exhaust the stack.
const MAX_DEPTH: usize = 256;

/// How the text at hand is to be read.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// Temporal letters are operators.
    pub formula: bool,
    /// `name: Type` binds a name.
    pub pattern: bool,
    /// Line breaks end nothing.
    pub bracketed: bool,
    /// `all Role` is a group.
    pub protocol: bool,
    /// The keywords that start a statement only in the declaration at hand.
    pub statements: &'static [&'static str],
}

pub struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    /// The positions of the tokens that are not trivia, ending with `End`.
    significant: Vec<usize>,
    next: usize,
    written: usize,
    builder: GreenNodeBuilder<'static>,
    file: FileId,
    errors: Vec<Diagnostic>,
    /// Set by an error and cleared at the next statement, so that one mistake gives one message.
    recovering: bool,
    depth: usize,
    pub mode: Mode,
}

impl<'a> Parser<'a> {
    pub fn run(text: &'a str, file: FileId, grammar: fn(&mut Parser)) -> Parsed {
        let mut tokens = tokens(text);
        tokens.push(Token { kind: Kind::End, text: "", start: text.len() });
        let significant = (0..tokens.len()).filter(|at| !tokens[*at].kind.is_trivia()).collect();
        let mut parser = Parser {
            tokens,
            significant,
            next: 0,
            written: 0,
            builder: GreenNodeBuilder::new(),
            file,
            errors: Vec::new(),
            recovering: false,
            depth: 0,
            mode: Mode::default(),
        };
        parser.builder.start_node(Colloquy::kind_to_raw(Kind::File));
        grammar(&mut parser);
        parser.write_until(parser.tokens.len() - 1);
        parser.builder.finish_node();
        let root = Node { syntax: rowan::SyntaxNode::new_root(parser.builder.finish()), file };
        Parsed { root, errors: parser.errors }
    }

    fn position(&self, ahead: usize) -> usize {
        self.significant[(self.next + ahead).min(self.significant.len() - 1)]
    }

    pub fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens[self.position(ahead)]
    }

    pub fn kind(&self) -> Kind {
        self.peek(0).kind
    }

    /// Whether the next token is this keyword or punctuation.
    pub fn at(&self, text: &str) -> bool {
        self.peek(0).text == text
    }

    pub fn starts_line(&self, ahead: usize) -> bool {
        let mut trivia =
            self.tokens[..self.position(ahead)].iter().rev().take_while(|token| token.kind.is_trivia());
        trivia.any(|token| token.kind == Kind::Newline)
    }

    /// Whether the token belongs to the statement at hand.
    pub fn continues(&self, ahead: usize) -> bool {
        self.mode.bracketed || !self.starts_line(ahead)
    }

    pub fn is_name(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead).kind, Kind::Word | Kind::QuotedName)
    }

    pub fn at_statement_end(&self) -> bool {
        self.starts_line(0)
            || matches!(self.kind(), Kind::Semicolon | Kind::Comma | Kind::CloseBrace | Kind::End)
    }

    fn write_until(&mut self, end: usize) {
        for token in self.tokens.get(self.written..end).unwrap_or_default() {
            self.builder.token(Colloquy::kind_to_raw(token.kind), token.text);
        }
        self.written = self.written.max(end);
    }

    pub fn bump(&mut self) {
        if self.kind() != Kind::End {
            self.write_until(self.position(0) + 1);
            self.next += 1;
        }
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.bump();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> bool {
        let found = self.eat(text);
        if !found {
            self.expected(&format!("`{text}`"));
        }
        found
    }

    pub fn expected(&mut self, what: &str) {
        let found = self.peek(0);
        // Something missing at the end of a line is shown there, not at whatever comes next.
        let previous = self.next.checked_sub(1).map(|before| self.tokens[self.significant[before]]);
        match previous.filter(|_| found.kind == Kind::End || self.starts_line(0) && !what.starts_with("a ")) {
            Some(previous) => self.report(previous, format!("expected {what} after this"), None),
            None if found.kind == Kind::End => self.report(found, format!("expected {what}"), None),
            None => {
                let shown: String = found.text.chars().take(40).collect();
                let help = hint(previous.filter(|_| !self.starts_line(0)).map_or("", |own| own.text), found);
                self.report(found, format!("expected {what}, found `{shown}`"), help.map(String::from));
            }
        }
    }

    pub fn report(&mut self, token: Token, message: String, help: Option<String>) {
        if !std::mem::replace(&mut self.recovering, true) {
            let span = Span {
                file: self.file,
                start: token.start as u32,
                end: (token.start + token.text.len()) as u32,
            };
            self.errors.push(Diagnostic::error(span, message).help(help));
        }
    }

    /// Reports something missing, and keeps its position in the tree.
    pub fn missing(&mut self, what: &str) {
        self.expected(what);
        self.builder.start_node(Colloquy::kind_to_raw(Kind::Error));
        self.builder.finish_node();
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        self.write_until(self.position(0));
        self.builder.checkpoint()
    }

    /// Makes a node of everything since the checkpoint.
    pub fn wrap(&mut self, start: Checkpoint, kind: Kind) {
        self.builder.start_node_at(start, Colloquy::kind_to_raw(kind));
        self.builder.finish_node();
    }

    pub fn node(&mut self, kind: Kind, contents: impl FnOnce(&mut Self)) {
        let start = self.checkpoint();
        contents(self);
        self.wrap(start, kind);
    }

    /// A node that starts with the token at hand.
    pub fn keyword_node(&mut self, kind: Kind, rest: impl FnOnce(&mut Self)) {
        self.node(kind, |parser| {
            parser.bump();
            rest(parser);
        });
    }

    /// Such a node, if the statement goes on with this token.
    pub fn optional(&mut self, token: &str, kind: Kind, rest: impl FnOnce(&mut Self)) {
        if self.at(token) && self.continues(0) {
            self.keyword_node(kind, rest);
        }
    }

    pub fn in_mode<T>(&mut self, mode: Mode, contents: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        let result = contents(self);
        self.mode = outer;
        result
    }

    /// Goes one level deeper. Past the limit, the rest of the text becomes one error.
    pub fn nested(&mut self, contents: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH {
            self.recovering = false;
            self.report(self.peek(0), format!("this is nested more than {MAX_DEPTH} deep"), None);
            return self.node(Kind::Error, |parser| {
                while parser.kind() != Kind::End {
                    parser.bump();
                }
            });
        }
        self.depth += 1;
        contents(self);
        self.depth -= 1;
    }

    /// Items between `open` and `close`, separated by commas.
    pub fn list(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self)) {
        if self.expect(open) {
            self.in_mode(Mode { bracketed: true, ..self.mode }, |parser| {
                while !parser.at(close) {
                    item(parser);
                    if !parser.eat(",") {
                        break;
                    }
                }
            });
            self.expect(close);
        }
    }

    /// Statements in braces. If the brace is missing, the rest of the line is left to the caller.
    pub fn braced(&mut self, commas: bool, item: impl FnMut(&mut Self)) {
        let open = self.peek(0);
        if self.expect("{") {
            let mode = Mode { statements: self.mode.statements, ..Mode::default() };
            self.in_mode(mode, |parser| parser.nested(|parser| parser.lines(true, commas, item)));
            if !self.eat("}") {
                self.report(open, "this `{` is never closed".into(), None);
            }
        }
    }

    /// Items that end at a line break or `;`. After an error, parsing resumes with the next one.
    pub fn lines(&mut self, in_braces: bool, commas: bool, mut item: impl FnMut(&mut Self)) {
        let is_separator = |parser: &Self| parser.at(";") || commas && parser.at(",");
        let is_end = |parser: &Self| parser.kind() == Kind::End || in_braces && parser.at("}");
        while !is_end(self) {
            if is_separator(self) {
                self.bump();
                continue;
            }
            self.recovering = false;
            let before = self.next;
            item(self);
            let ends =
                |parser: &Self| parser.next > before && (parser.starts_line(0) || is_separator(parser));
            if !ends(self) && !is_end(self) {
                let is_whole = !self.recovering
                    && self.next > before
                    && self.tokens[self.significant[self.next - 1]].text == "}";
                self.expected("a line break or `;`");
                if is_whole && self.kind() == Kind::Word {
                    continue;
                }
                self.node(Kind::Error, |parser| {
                    let mut braces = 0usize;
                    while parser.kind() != Kind::End && (braces > 0 || !ends(parser) && !is_end(parser)) {
                        braces = (braces + usize::from(parser.at("{")))
                            .saturating_sub(usize::from(parser.at("}")));
                        parser.bump();
                    }
                });
            }
        }
        self.recovering &= self.kind() == Kind::End;
    }
}
