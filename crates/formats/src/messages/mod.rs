//! Agents' messages: FIPA ACL as a string and as XML, KQML, and trace events.
//!
//! A message is written in the way that is natural to the format. Whatever reading that back would not give goes into
//! one further parameter, as JSON. So no conversion loses anything.

mod acl;
mod acl_xml;
pub mod envelope;
mod expr;
mod json;
mod kqml;

use std::io::BufRead;

pub use acl::ACTS;
pub use expr::{Dialect, Expr};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Problem, Result};

/// The parameter with what a format has no place for.
const REST: &str = "X-colloquy";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Acl,
    AclXml,
    Kqml,
    Json,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentId {
    pub name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resolvers: Vec<AgentId>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub parameters: IndexMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// As in source, such as `accept_proposal`.
    pub act: String,
    pub sender: Option<AgentId>,
    pub receivers: Vec<AgentId>,
    pub reply_to: Vec<AgentId>,
    /// Its fields. A text is the one field `1`.
    pub content: Option<Map<String, Value>>,
    /// By their names on the wire, such as `conversation-id`.
    pub parameters: IndexMap<String, String>,
    /// In KQML, the keys whose values are strings though they read as expressions, and `act` if it has underscores.
    pub literal: Vec<String>,
    /// The further keys of a trace event, such as `time`.
    pub event: Map<String, Value>,
}

/// What a reader finds at a line.
pub enum Found {
    Message(Box<Message>),
    /// It is no message, but reading can go on.
    Broken(String),
    Warning(String),
}

/// An error ends the reading.
pub type Sink<'s> = &'s mut dyn FnMut(usize, Found) -> Result<()>;

impl AgentId {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl Message {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// The content, if it is one text.
    pub fn text(&self) -> Option<&str> {
        self.content.as_ref().filter(|fields| fields.len() == 1)?.get("1")?.as_str()
    }

    pub fn set_text(&mut self, text: String) {
        self.content = Some(Map::from_iter([("1".into(), text.into())]));
    }

    /// The content's fields by name, also if it is a JSON object or `(head :key value ...)` in a text.
    pub fn fields(&self, dialect: Dialect) -> Map<String, Value> {
        let of_frame = |text: &str| {
            let frame = match Expr::parse(text, dialect)? {
                Expr::Quoted(_, frame) => *frame,
                frame => frame,
            };
            let slots = frame.slots().ok().filter(|slots| !slots.is_empty())?;
            Some(
                slots
                    .into_iter()
                    .map(|(key, value)| (key.to_lowercase(), value.text(dialect).into()))
                    .collect(),
            )
        };
        let within = self.text().and_then(|text| serde_json::from_str(text).ok().or_else(|| of_frame(text)));
        within.or_else(|| self.content.clone()).unwrap_or_default()
    }

    /// The content as a text, and all other parameters that have one.
    fn texts(&self) -> IndexMap<String, String> {
        let mut texts = IndexMap::new();
        match (self.text(), &self.content) {
            (Some(text), _) => _ = texts.insert("content".into(), text.into()),
            (_, Some(fields)) => texts.extend([
                ("content".into(), Value::from(fields.clone()).to_string()),
                ("language".into(), "json".into()),
            ]),
            _ => {}
        }
        let others = self
            .parameters
            .iter()
            .filter(|(key, _)| !["content", "sender", "receiver", "reply-to", REST].contains(&key.as_str()));
        texts.extend(others.map(|(key, text)| (key.clone(), text.clone())));
        texts
    }

    /// Undoes `texts`, and puts back what the writer had no place for.
    fn completed(mut self) -> Result<Self, String> {
        if let Some(text) = self.parameters.shift_remove("content") {
            let fields = serde_json::from_str::<Value>(&text)
                .ok()
                .filter(|json| serde_json::to_string(json).is_ok_and(|again| again == text));
            match fields.filter(|_| self.parameter("language") == Some("json")) {
                Some(Value::Object(fields)) => {
                    (self.content, _) = (Some(fields), self.parameters.shift_remove("language"))
                }
                _ => self.set_text(text),
            }
        }
        let Some(rest) = self.parameters.shift_remove(REST) else { return Ok(self) };
        let mut whole = self.parts();
        let restored = serde_json::from_str::<Map<_, _>>(&rest).and_then(|rest| {
            whole.extend(rest);
            serde_json::from_value(whole.into())
        });
        restored.map_err(|error| format!("its `{REST}` is damaged: {error}"))
    }

    fn parts(&self) -> Map<String, Value> {
        if let Ok(Value::Object(parts)) = serde_json::to_value(self) {
            parts
        } else {
            unreachable!("it is a struct")
        }
    }
}

/// Keys ignore case, but FIPA's extra ones keep theirs.
fn key_name(key: &str) -> String {
    match key.split_at_checked(2) {
        Some(("X-" | "x-", rest)) => format!("X-{rest}"),
        _ => key.to_lowercase(),
    }
}

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Of a key that is repeated the last counts, as in JADE.
fn report<'k>(
    line: usize,
    keys: impl Iterator<Item = &'k str>,
    message: Result<Message, String>,
    sink: Sink,
) -> Result<()> {
    let mut seen = rustc_hash::FxHashSet::default();
    if let Some(key) =
        keys.map(key_name).find(|key| !seen.insert(key.clone()) && key != "receiver" && key != "reply-to")
    {
        sink(
            line,
            Found::Warning(format!("`{}` is given twice; the last one counts", crate::excerpt(&key))),
        )?;
    }
    sink(
        line,
        message
            .and_then(Message::completed)
            .map_or_else(Found::Broken, |message| Found::Message(message.into())),
    )
}

impl Format {
    /// The input is UTF-8 and starts at this line.
    pub fn read(self, input: &mut dyn BufRead, line: usize, sink: Sink) -> Result<()> {
        let (dialect, read): (_, fn(&Expr) -> _) = match self {
            Self::Json => return json::read(input, line, sink),
            Self::AclXml => return acl_xml::read(input, line, sink),
            Self::Acl => (Dialect::Fipa, acl::read),
            Self::Kqml => (Dialect::Kqml, kqml::read),
        };
        let mut lexer = expr::Lexer::new(input, dialect, line);
        while let Some((line, expr)) = lexer.read()? {
            report(line, expr.slots().into_iter().flatten().map(|(key, _)| key), read(&expr), sink)?;
        }
        Ok(())
    }

    /// All must be sound. The warnings come second.
    pub fn read_all(self, text: &str) -> Result<(Vec<Message>, Vec<Problem>)> {
        let (mut messages, mut warnings) = (Vec::new(), Vec::new());
        self.read(&mut text.as_bytes(), 1, &mut |line, found| {
            match found {
                Found::Message(message) => messages.push(*message),
                Found::Warning(message) => warnings.push(Problem { line, message }),
                Found::Broken(message) => return Err(Problem { line, message }),
            }
            Ok(())
        })?;
        Ok((messages, warnings))
    }

    pub fn write(self, message: &Message) -> String {
        let write: fn(&Message, Option<String>) -> String = match self {
            Self::Json => return json::write(message),
            Self::Acl => acl::write,
            Self::AclXml => acl_xml::write,
            Self::Kqml => kqml::write,
        };
        let (natural, mut rest) = (write(message, None), message.parts());
        let kept =
            self.read_all(&natural).ok().and_then(|(mut messages, _)| messages.pop()).map(|own| own.parts());
        rest.retain(|key, part| kept.as_ref().is_none_or(|kept| kept[key] != *part));
        if rest.is_empty() { natural } else { write(message, Some(Value::from(rest).to_string())) }
    }

    /// A whole file.
    pub fn write_all(self, messages: &[Message]) -> String {
        let text: String = messages.iter().map(|message| self.write(message)).collect();
        match self {
            Self::AclXml if messages.len() != 1 => format!("<messages>\n{text}</messages>\n"),
            Self::Json => text.replacen("}\n", &format!(",\"version\":{}}}\n", crate::trace::VERSION), 1),
            _ => text,
        }
    }
}
