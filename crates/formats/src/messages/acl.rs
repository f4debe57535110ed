//! FIPA ACL's string form.

use indexmap::IndexMap;

use super::Dialect::Fipa;
use super::{AgentId, Expr, Message, REST, is_plain_key, key_name};
use crate::excerpt;

/// As in source.
pub const ACTS: [&str; 22] = [
    "accept_proposal",
    "agree",
    "cancel",
    "cfp",
    "confirm",
    "disconfirm",
    "failure",
    "inform",
    "inform_if",
    "inform_ref",
    "not_understood",
    "propagate",
    "propose",
    "proxy",
    "query_if",
    "query_ref",
    "refuse",
    "reject_proposal",
    "request",
    "request_when",
    "request_whenever",
    "subscribe",
];

/// The act that carries one of KQML's. Any other goes as `inform`.
const CARRIERS: [(&str, &str); 7] = [
    ("achieve", "request"),
    ("ask_if", "query_if"),
    ("ask_one", "query_ref"),
    ("ask_all", "query_ref"),
    ("sorry", "failure"),
    ("error", "not_understood"),
    ("deny", "disconfirm"),
];

/// Those whose values are not agents.
const KEYS: [&str; 9] = [
    "content",
    "language",
    "encoding",
    "ontology",
    "protocol",
    "conversation-id",
    "reply-with",
    "in-reply-to",
    "reply-by",
];

/// Has an act that is not FIPA's.
const OWN_ACT: &str = "X-act";
const KQML_KEY: &str = "X-kqml-";

/// A message without its parameters.
pub fn begin(act: &str) -> Result<Message, String> {
    let own = act.to_lowercase().replace('-', "_");
    if !ACTS.contains(&own.as_str()) {
        return Err(format!("`{}` is not one of FIPA's 22 acts; is this KQML?", excerpt(act)));
    }
    Ok(Message { act: own, ..Message::default() })
}

pub fn set(message: &mut Message, key: &str, text: String) -> Result<(), String> {
    match key_name(key) {
        key if key == OWN_ACT => message.act = text,
        key if KEYS.contains(&key.as_str()) || key.starts_with("X-") => {
            message.parameters.insert(key.strip_prefix(KQML_KEY).unwrap_or(&key).into(), text);
        }
        key => {
            return Err(format!("`{}` is no parameter of ACL, and does not start with `X-`", excerpt(&key)));
        }
    }
    Ok(())
}

/// The act on the wire, and the parameters whose values are not agents.
pub fn outline(message: &Message, rest: Option<String>) -> (String, IndexMap<String, String>) {
    let is_date = |text: &str| {
        let digits =
            text.trim_start_matches(['+', '-']).trim_end_matches(|last: char| last.is_ascii_alphabetic());
        digits.len() == 18
            && digits
                .bytes()
                .enumerate()
                .all(|(at, byte)| if at == 8 { byte == b'T' } else { byte.is_ascii_digit() })
    };
    let texts = message.texts().into_iter().filter(|(key, text)| match key.as_str() {
        "reply-by" => is_date(text),
        "protocol" => Expr::word_or_text(text) == Expr::word(text),
        key => is_plain_key(key),
    });
    let name = |key: String| {
        if KEYS.contains(&key.as_str()) || key.starts_with("X-") { key } else { format!("{KQML_KEY}{key}") }
    };
    let mut texts: IndexMap<_, _> = texts.map(|(key, text)| (name(key), text)).collect();
    let carrier =
        CARRIERS.iter().find(|(own, _)| *own == message.act).map_or("inform", |(_, carrier)| carrier);
    let act = ACTS.iter().find(|own| **own == message.act).unwrap_or(&carrier);
    texts.extend((*act != message.act).then(|| (OWN_ACT.into(), message.act.clone())));
    texts.extend(rest.map(|rest| (REST.into(), rest)));
    (act.replace('_', "-"), texts)
}

fn members(collection: &Expr) -> &[Expr] {
    collection.after("set").or(collection.after("sequence")).unwrap_or(std::slice::from_ref(collection))
}

impl AgentId {
    /// A bare name is taken too.
    pub fn read(expr: &Expr) -> Result<Self, String> {
        if let Expr::Word(name) | Expr::Text(name) = expr {
            return Ok(Self::named(name));
        }
        expr.after("agent-identifier").ok_or("expected `(agent-identifier :name ...)`")?;
        let mut id = Self::named(expr.slot("name").ok_or("an `agent-identifier` has no `:name`")?.text(Fipa));
        for (key, value) in expr.slots()? {
            match key_name(key).as_str() {
                "name" => {}
                "addresses" => id.addresses.extend(members(value).iter().map(|url| url.text(Fipa))),
                "resolvers" => id.resolvers.extend(Self::read_all(value)?),
                key => _ = id.parameters.insert(key.into(), value.text(Fipa)),
            }
        }
        Ok(id)
    }

    fn read_all(collection: &Expr) -> Result<Vec<Self>, String> {
        members(collection).iter().map(Self::read).collect()
    }

    pub fn expr(&self) -> Expr {
        let sequence =
            |key, items: Vec<Expr>| (!items.is_empty()).then(|| (key, Expr::call("sequence", items)));
        let addresses =
            sequence("addresses", self.addresses.iter().map(|url| Expr::word_or_text(url)).collect());
        let resolvers = sequence("resolvers", self.resolvers.iter().map(Self::expr).collect());
        let extra = self.parameters.iter().filter(|(key, _)| key.starts_with("X-") && is_plain_key(key));
        let extra = extra.map(|(key, text)| (key.as_str(), Expr::word_or_text(text)));
        let name = [("name", Expr::word_or_text(&self.name))];
        Expr::frame("agent-identifier", name.into_iter().chain(addresses).chain(resolvers).chain(extra))
    }
}

pub fn read(expr: &Expr) -> Result<Message, String> {
    let mut message = begin(expr.head().ok_or("expected a message, which starts with `(` and its act")?.0)?;
    for (key, value) in expr.slots()? {
        match key_name(key).as_str() {
            "sender" => message.sender = Some(AgentId::read(value)?),
            "receiver" => message.receivers.extend(AgentId::read_all(value)?),
            "reply-to" => message.reply_to.extend(AgentId::read_all(value)?),
            _ => set(&mut message, key, value.text(Fipa))?,
        }
    }
    Ok(message)
}

pub fn write(message: &Message, rest: Option<String>) -> String {
    let (act, texts) = outline(message, rest);
    let set = |key, agents: &[AgentId]| {
        (!agents.is_empty()).then(|| (key, Expr::call("set", agents.iter().map(AgentId::expr))))
    };
    let agents = [
        message.sender.as_ref().map(|id| ("sender", id.expr())),
        set("receiver", &message.receivers),
        set("reply-to", &message.reply_to),
    ];
    let others = texts.iter().map(|(key, text)| match key.as_str() {
        "content" => ("content", Expr::Text(text.clone())),
        "reply-by" => ("reply-by", Expr::word(text)),
        key => (key, Expr::word_or_text(text)),
    });
    let slots = agents
        .into_iter()
        .flatten()
        .chain(others)
        .map(|(key, value)| format!("\n :{key} {}", value.show(Fipa)));
    format!("({act}{})\n", slots.collect::<String>())
}
