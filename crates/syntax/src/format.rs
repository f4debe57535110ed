//! The formatter. It keeps the writer's line breaks and comments, and settles indentation and spacing.

use colloquy_model::diagnostic::{Diagnostic, FileId};

use crate::lexer::tokens;
use crate::tree::Colloquy;
use crate::{Kind, parse_file};

type Token = rowan::SyntaxToken<Colloquy>;

const INDENT: &str = "  ";

#[derive(Default)]
struct Printer {
    text: String,
    /// For each open bracket, the indentation of its line, and whether it holds statements.
    open: Vec<(usize, bool)>,
    indent: usize,
}

/// Text with syntax errors is left alone, since its meaning is not known.
pub fn format(text: &str) -> Result<String, Vec<Diagnostic>> {
    let parsed = parse_file(text, FileId(0));
    if !parsed.errors.is_empty() {
        return Err(parsed.errors);
    }
    let (mut printer, mut breaks, mut gap) = (Printer::default(), 0, 0);
    let (mut previous, mut previous_code): (Option<Token>, Option<Token>) = (None, None);
    for token in parsed.root.syntax.descendants_with_tokens().filter_map(rowan::NodeOrToken::into_token) {
        match (token.kind(), &previous) {
            (Kind::Newline, _) => breaks += 1,
            (Kind::Space, _) => gap = token.text().chars().count(),
            (_, None) => {}
            (_, Some(before)) if breaks > 0 => {
                printer.new_line(before, previous_code.as_ref(), &token, breaks)
            }
            // Comments at the ends of lines are often lined up by hand.
            (Kind::Comment, _) => printer.text += &" ".repeat(gap.max(1)),
            (_, Some(before)) => printer.text += if is_spaced(before, &token) { " " } else { "" },
        }
        if !matches!(token.kind(), Kind::Newline | Kind::Space) {
            printer.print(&token);
            previous_code =
                Some(token.clone()).filter(|token| token.kind() != Kind::Comment).or(previous_code);
            (previous, breaks, gap) = (Some(token), 0, 0);
        }
    }
    let ending = if text.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" };
    Ok(printer.text.lines().flat_map(|line| [line, ending]).collect())
}

fn parent(token: &Token) -> Kind {
    token.parent().map_or(Kind::File, |parent| parent.kind())
}

fn opens(token: &Token) -> bool {
    matches!(token.kind(), Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace)
}

fn closes(token: &Token) -> bool {
    matches!(token.kind(), Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace)
}

fn holds_statements(brace: &Token) -> bool {
    matches!(brace.kind(), Kind::OpenBrace | Kind::CloseBrace)
        && !matches!(parent(brace), Kind::Set | Kind::Map | Kind::Comprehension)
}

fn is_spaced(before: &Token, after: &Token) -> bool {
    let is_angle = |token: &Token| {
        matches!(parent(token), Kind::Generics | Kind::NamedType) && token.kind() != Kind::Comma
    };
    let is_modal = |token: &Token| parent(token) == Kind::Modal;
    let is_joint = |token: &Token| matches!(token.kind(), Kind::Dot | Kind::Dots | Kind::Colons);
    let is_tight = is_joint(before)
        || is_joint(after)
        || matches!(after.kind(), Kind::Comma | Kind::Semicolon | Kind::Colon)
        || opens(before) && (closes(after) || !holds_statements(before))
        || closes(after) && !holds_statements(after)
        || opens(after)
            && matches!(parent(after), Kind::Args | Kind::Params | Kind::Index | Kind::Temporal | Kind::Size)
        || parent(before) == Kind::Unary
        || is_modal(before) && before.kind() == Kind::Less
        || is_modal(after) && after.kind() == Kind::Greater
        || parent(after) == Kind::Program && after.kind() == Kind::Star
        || is_angle(after)
        || is_angle(before) && before.kind() == Kind::Less;
    // Two tokens that would run together keep their space.
    !is_tight || tokens(&format!("{}{}0", before.text(), after.text()))[0].text != before.text()
}

impl Printer {
    fn new_line(&mut self, before: &Token, previous_code: Option<&Token>, token: &Token, breaks: usize) {
        let (base, in_statements) =
            self.open.last().map_or((0, true), |(indent, statements)| (indent + 1, *statements));
        let is_operator = |token: &Token| parent(token) == Kind::Binary || token.kind() == Kind::Dot;
        let is_unfinished = |last: &Token| {
            is_operator(last)
                || last.text() == "when" && parent(last) == Kind::Guard
                || matches!(last.kind(), Kind::Equals | Kind::Colon | Kind::FatArrow)
        };
        let is_clause = token.kind() == Kind::Word
            && matches!(
                (parent(token), token.text()),
                (Kind::Guard | Kind::Deadline | Kind::Reason, _) | (Kind::Expect, "or")
            );
        let leads_on = is_clause || is_operator(token) || token.kind() == Kind::FatArrow;
        let continues = in_statements && (leads_on || previous_code.is_some_and(is_unfinished));
        self.indent = if closes(token) { base.saturating_sub(1) } else { base + usize::from(continues) };
        self.text += if breaks > 1 && !opens(before) && !closes(token) { "\n\n" } else { "\n" };
        self.text += &INDENT.repeat(self.indent);
    }

    fn print(&mut self, token: &Token) {
        self.text += token.text().trim_end();
        if opens(token) {
            self.open.push((self.indent, holds_statements(token)));
        } else if closes(token) {
            // A block that opens after a bracket of several lines belongs to the line where that began.
            self.indent = self.open.pop().map_or(0, |(indent, _)| indent);
        }
    }
}
