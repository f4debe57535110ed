//! What to write here for what other languages write.

use crate::Kind;
use crate::lexer::Token;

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
