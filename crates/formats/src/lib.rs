//! Readers and writers, from bytes and to text. No file is opened here.
//!
//! A reader either understands an element, knows that it cannot change behaviour, or says so.

mod builder;
pub mod contest;
mod ina;
pub mod log;
mod lola;
pub mod lts;
pub mod messages;
mod pnml;
mod promela;
mod scanner;
mod source;
mod tina;
pub mod trace;
pub mod wire;
mod xml;

use std::borrow::Cow;

use colloquy_model::pt::{Net, Tokens};

pub use promela::write as write_promela;
pub use source::write as write_source;

/// Something wrong, or worth a warning, at a line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub line: usize,
    pub message: String,
}

type Result<T, Error = Problem> = std::result::Result<T, Error>;

/// Asked now and then while large XML is read, which takes about ten times its size in memory.
pub type Permit<'a> = &'a dyn Fn() -> Result<(), String>;

fn fail<T>(line: usize, message: impl Into<String>) -> Result<T> {
    Err(Problem { line, message: message.into() })
}

/// By a node's id, its distance from the left and from the top.
pub type Positions = rustc_hash::FxHashMap<String, [f64; 2]>;

#[derive(Debug, Default)]
pub struct ReadNet {
    pub net: Net,
    /// As the file lists them; the net merges parallel ones.
    pub arcs: usize,
    /// Parts of the file that the net leaves out, though they may change behaviour.
    pub ignored: Vec<Problem>,
    /// A coloured net as a system in the language, or why it cannot be written as one.
    pub source: Option<Result<String, String>>,
    pub positions: Positions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetFormat {
    Pnml,
    Tina,
    Lola,
    Ina,
}

impl NetFormat {
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "pnml" | "xml" | "tapn" => Some(Self::Pnml),
            "net" => Some(Self::Tina),
            "lola" => Some(Self::Lola),
            "pnt" => Some(Self::Ina),
            _ => None,
        }
    }

    pub fn read(self, bytes: &[u8]) -> Result<ReadNet> {
        self.read_while(bytes, &|| Ok(()))
    }

    pub fn read_while(self, bytes: &[u8], may_go_on: Permit) -> Result<ReadNet> {
        match self {
            Self::Pnml => pnml::read(&xml::parse(bytes, may_go_on)?, may_go_on),
            Self::Tina => tina::read(&decode(bytes)?),
            Self::Lola => lola::read(&decode(bytes)?),
            Self::Ina => ina::read(&decode(bytes)?),
        }
    }

    /// The text of a net with the same behaviour, or why the format cannot hold one.
    pub fn write(self, net: &Net) -> Result<String, String> {
        if net.places.is_empty() && net.transitions.is_empty() {
            return Err("the net unfolds to no places and no transitions, so no tool could read it".into());
        }
        match self {
            Self::Pnml => pnml::write(net),
            Self::Tina => tina::write(net),
            Self::Lola => lola::write(net),
            Self::Ina => Err("INA files can be read but not written; use .pnml, .net, .lola or .pml".into()),
        }
    }
}

/// The text of a file in UTF-8, or in the UTF-16 that its byte order mark announces.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split('\n').position(|line| line.contains('\u{fffd}')).unwrap_or(0);
        return fail(line + 1, "this line is not UTF-8; save the file as UTF-8");
    }
    Ok(text)
}

const BARE_RETURNS: &str = "the lines end in a bare carriage return; save the file with LF or CRLF";

fn has_bare_return(line: &[u8]) -> bool {
    line.trim_ascii().contains(&b'\r')
}

/// Why a line of JSON Lines could not be parsed.
fn not_json(line: &[u8], column: usize) -> String {
    if has_bare_return(line) {
        BARE_RETURNS.into()
    } else {
        format!("not a whole JSON object (column {column})")
    }
}

fn parse_tokens(text: &str, what: &str, line: usize) -> Result<Tokens> {
    text.trim().parse().or_else(|_| {
        fail(
            line,
            format!("{what} must be a whole number from 0 to {}, not `{}`", Tokens::MAX, excerpt(text)),
        )
    })
}

/// The start of a text, short enough for a message.
fn excerpt(text: &str) -> String {
    let mut characters = text.trim().chars();
    let start: String = characters.by_ref().take(60).collect();
    if characters.next().is_some() { start + "…" } else { start }
}
