//! FIPA ACL's XML form. A file may have several messages, one after another or inside any element.

use std::io::BufRead;

use super::{AgentId, Message, Sink, acl, key_name, report};
use crate::Result;
use crate::xml::{self, Element, escaped};

/// JADE leaves the string form's backslashes in the content.
fn has_escaped_quotes(text: &str) -> bool {
    text.matches('"').count() == text.matches("\\\"").count()
}

/// An envelope has as text what a message has as attributes.
pub fn agents(parent: &Element) -> Result<Vec<AgentId>, String> {
    let value = |element: &Element, name| element.attribute(name).unwrap_or(&element.text).to_owned();
    let agent = |id: &Element| {
        let within = |name| id.named(name).flat_map(|group| &group.children);
        let extra = id
            .named("user-defined")
            .map(|own| (key_name(own.attribute("href").unwrap_or("")), own.text.clone()));
        Ok(AgentId {
            name: value(id.child("name").ok_or("an <agent-identifier> has no <name>")?, "id"),
            addresses: within("addresses").map(|url| value(url, "href")).collect(),
            resolvers: id.named("resolvers").map(agents).collect::<Result<Vec<_>, _>>()?.concat(),
            parameters: extra.collect(),
        })
    };
    match parent.children.iter().all(|child| child.name == "agent-identifier") && parent.text.is_empty() {
        true => parent.children.iter().map(agent).collect(),
        false => Err(format!("<{}> must hold only <agent-identifier>", parent.name)),
    }
}

fn message(root: &Element) -> Result<Message, String> {
    let mut message = acl::begin(root.attribute("act").ok_or("<fipa-message> has no `act`")?)?;
    message
        .parameters
        .extend(root.attribute("conversation-id").map(|id| ("conversation-id".into(), id.into())));
    for child in &root.children {
        let text = child.attribute("time").unwrap_or(&child.text);
        match key_name(&child.name).as_str() {
            "sender" => message.sender = agents(child)?.pop(),
            "receiver" => message.receivers.extend(agents(child)?),
            "reply-to" => message.reply_to.extend(agents(child)?),
            key if !child.children.is_empty() => {
                return Err(format!("<{key}> must hold only text; write `&lt;` for `<`"));
            }
            "content" if has_escaped_quotes(text) => {
                acl::set(&mut message, "content", text.replace("\\\"", "\""))?
            }
            "user-defined" => acl::set(
                &mut message,
                &format!("X-{}", child.attribute("href").unwrap_or("").trim_start_matches("X-")),
                text.into(),
            )?,
            key => acl::set(&mut message, key, text.into())?,
        }
    }
    Ok(message)
}

pub fn read(input: &mut dyn BufRead, line: usize, sink: Sink) -> Result<()> {
    xml::each(input, line, "fipa-message", &mut |root| {
        let keys = root.children.iter().map(|child| child.name.as_str()).filter(|key| *key != "user-defined");
        report(root.line, keys, message(&root), sink)
    })
}

fn agent(id: &AgentId) -> String {
    let group = |name: &str, inner: String| {
        if inner.is_empty() { inner } else { format!("<{name}>{inner}</{name}>") }
    };
    let addresses = group(
        "addresses",
        id.addresses.iter().map(|url| format!("<url href=\"{}\"/>", escaped(url, true))).collect(),
    );
    let extra = id.parameters.iter().map(|(key, text)| {
        format!("<user-defined href=\"{}\">{}</user-defined>", escaped(key, true), escaped(text, false))
    });
    let (name, resolvers) =
        (escaped(&id.name, true), group("resolvers", id.resolvers.iter().map(agent).collect()));
    group(
        "agent-identifier",
        format!("<name id=\"{name}\"/>{addresses}{resolvers}{}", extra.collect::<String>()),
    )
}

pub fn write(message: &Message, rest: Option<String>) -> String {
    let (act, texts) = acl::outline(message, rest);
    let agents = [
        ("sender", message.sender.as_slice()),
        ("receiver", &message.receivers),
        ("reply-to", &message.reply_to),
    ];
    let agents = agents
        .into_iter()
        .flat_map(|(key, ids)| ids.iter().map(move |id| format!("  <{key}>{}</{key}>\n", agent(id))));
    let others = texts.iter().map(|(key, text)| match key.as_str() {
        "reply-by" => format!("  <reply-by time=\"{text}\"/>\n"),
        "content" if has_escaped_quotes(text) => {
            format!("  <content>{}</content>\n", escaped(&text.replace('"', "\\\""), false))
        }
        _ => format!("  <{key}>{}</{key}>\n", escaped(text, false)),
    });
    format!("<fipa-message act=\"{act}\">\n{}</fipa-message>\n", agents.chain(others).collect::<String>())
}
