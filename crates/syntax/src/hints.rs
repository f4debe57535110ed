//! What to write here for what other languages write.

use colloquy_model::diagnostic::Diagnostic;

use crate::lexer::Token;
use crate::{Kind, Node};

/// `G asked -> F answered` holds as soon as one state has no `asked`. `G F a -> G F b` is meant as it is read.
pub fn formula_warnings(formula: &Node) -> impl Iterator<Item = Diagnostic> {
    let implications = formula.descendants().filter(|own| own.kind() == Kind::Binary && own.word() == "->");
    let is_narrow = |own: &Node| {
        own.kind() == Kind::Temporal
            && matches!(own.word(), "G" | "AG")
            && !own.part(0).contains(Kind::Temporal)
    };
    implications.map(|own| own.part(0)).filter(is_narrow).map(|premise| {
        let (always, condition) = (premise.word(), premise.part(0).text());
        let help = format!(
            "write `{always} ({condition} -> ...)`; or, if that is meant, `({always} {condition}) -> ...`"
        );
        Diagnostic::warning(premise.span(), format!("this `{always}` ends before the `->`")).help(help)
    })
}

/// For a token that cannot stand after `previous`, which is empty at the start of a line.
pub fn hint(previous: &str, found: Token) -> Option<&'static str> {
    let sign = found.text.chars().next().filter(|_| matches!(found.kind, Kind::Unknown | Kind::Equals));
    let is_run_together = previous.len() > 1 && previous.chars().all(|letter| "AEGFX".contains(letter));
    Some(match (previous, found.text, sign) {
        (.., Some('&')) | (_, "and", _) => "\"and\" is written `&&`",
        ("" | "}", "or", _) => return None,
        (.., Some('|')) | (_, "or", _) => "\"or\" is written `||`",
        (_, "=>", _) => "in a formula, \"implies\" is written `->`",
        (.., Some('=')) => "to compare, write `==`",
        (.., Some('#')) => "a comment starts with `//`",
        (.., Some('\'' | '“' | '”')) => "text is written in straight double quotes",
        (.., Some('"' | '`')) => "the closing quote must be on the same line",
        ("not", ..) => "\"not\" is written `!`",
        ("<", "->", _) => "for \"if and only if\", write `(a -> b) && (b -> a)`",
        ("<", ">", _) => "\"always\" is written `G`, \"eventually\" `F`, and \"unequal\" `!=`",
        _ if is_run_together
            && found.kind == Kind::Word
            && !matches!(previous, "AG" | "AF" | "AX" | "EG" | "EF" | "EX") =>
        {
            "temporal operators are written apart, as in `G F p` or `AG EF p`"
        }
        _ => return None,
    })
}
