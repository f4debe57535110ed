//! KQML. Any word is an act, and any key a parameter.

use super::Dialect::Kqml;
use super::{AgentId, Expr, Message, REST, is_plain_key, key_name};

/// The expression that is written as this text, and is no string.
fn bare(text: &str) -> Option<Expr> {
    Expr::parse(text, Kqml).filter(|expr| !matches!(expr, Expr::Text(_)) && expr.show(Kqml) == text)
}

pub fn read(expr: &Expr) -> Result<Message, String> {
    let verb = expr.head().ok_or("expected a message, which starts with `(` and its verb")?.0.to_lowercase();
    let mut message = Message { act: verb.replace('-', "_"), ..Message::default() };
    if verb.contains('_') {
        (message.act, message.literal) = (verb, vec!["act".into()]);
    }
    for (key, value) in expr.slots()? {
        let (key, text) = (key_name(key), value.text(Kqml));
        message.literal.extend(
            (matches!(value, Expr::Text(_)) && bare(&text).is_some() && key != REST).then(|| key.clone()),
        );
        match key.as_str() {
            "sender" => message.sender = Some(AgentId::named(text)),
            "receiver" => message.receivers.push(AgentId::named(text)),
            "reply-to" => message.reply_to.push(AgentId::named(text)),
            _ => _ = message.parameters.insert(key, text),
        }
    }
    message.literal.sort();
    Ok(message)
}

pub fn write(message: &Message, rest: Option<String>) -> String {
    let is_literal = |key: &str| message.literal.iter().any(|own| own == key);
    let verb = if is_literal("act") { message.act.clone() } else { message.act.replace('_', "-") };
    let verb = if bare(&verb) == Some(Expr::word(&verb)) { &verb } else { "tell" };
    let agents = [
        ("sender", message.sender.as_ref()),
        ("receiver", message.receivers.first()),
        ("reply-to", message.reply_to.first()),
    ];
    let (agents, texts) =
        (agents.into_iter().filter_map(|(key, id)| Some((key, &id?.name))), message.texts());
    let others = texts.iter().map(|(key, text)| (key.as_str(), text)).filter(|(key, _)| is_plain_key(key));
    let value = |key, text: &String| {
        bare(text).filter(|_| !is_literal(key)).unwrap_or_else(|| Expr::Text(text.clone()))
    };
    let slots = agents.chain(others).map(|(key, text)| (key, value(key, text)));
    Expr::frame(verb, slots.chain(rest.map(|rest| (REST, Expr::Text(rest))))).show(Kqml) + "\n"
}
