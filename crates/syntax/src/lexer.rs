//! Text to tokens, and literal tokens to values.

use colloquy_model::kernel::UNITS;
use logos::Logos;

use crate::Kind;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    for (kind, range) in Kind::lexer(text).spanned() {
        let (kind, start, text) = (kind.unwrap_or(Kind::Unknown), range.start, &text[range]);
        let after_dot = tokens.last().is_some_and(|last| last.kind == Kind::Dot);
        match text.find('.').filter(|_| kind == Kind::Number && after_dot) {
            // In `pair.0.1` the digits are two fields, not a float.
            Some(dot) => tokens.extend(
                [(kind, 0, dot), (Kind::Dot, dot, dot + 1), (kind, dot + 1, text.len())]
                    .map(|(kind, from, to)| Token { kind, text: &text[from..to], start: start + from }),
            ),
            None => tokens.push(Token { kind, text, start }),
        }
    }
    tokens
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Int(i64),
    Float(f64),
    Nanoseconds(i64),
    Text(String),
}

/// The value of a number or text token.
pub fn literal(token: &str) -> Result<Literal, String> {
    if let Some(quoted) = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        return unescape(quoted).map(Literal::Text);
    }
    let digits = token.replace('_', "");
    let too_large = || format!("`{token}` is too large");
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return digits.parse().map(Literal::Int).map_err(|_| too_large());
    }
    if let Ok(float) = digits.parse::<f64>() {
        return if float.is_finite() { Ok(Literal::Float(float)) } else { Err(too_large()) };
    }
    for (unit, scale) in UNITS {
        let Some(amount) = digits.strip_suffix(unit) else { continue };
        if let Ok(whole) = amount.parse::<i64>() {
            return whole.checked_mul(scale).map(Literal::Nanoseconds).ok_or_else(too_large);
        }
        if let Ok(nanoseconds) = amount.parse::<f64>().map(|amount| (amount * scale as f64).round()) {
            return (nanoseconds < i64::MAX as f64)
                .then_some(Literal::Nanoseconds(nanoseconds as i64))
                .ok_or_else(too_large);
        }
    }
    Err(format!("`{token}` is not a number; a duration ends in `ms`, `s`, `min`, `h` or `d`"))
}

fn unescape(quoted: &str) -> Result<String, String> {
    let (mut text, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next() {
        text.push(match (character == '\\').then(|| characters.next()).flatten() {
            None => character,
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(plain @ ('"' | '\\')) => plain,
            Some(other) => {
                return Err(format!(r#"`\{other}` is not an escape; use `\n`, `\r`, `\t`, `\"` or `\\`"#));
            }
        });
    }
    Ok(text)
}
