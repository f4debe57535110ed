//! The body of a request in FIPA's HTTP transport: an XML envelope and a message, as the parts of a MIME message.

use super::{AgentId, Format, Message, acl_xml};
use crate::xml::{self, escaped};

const STRING_FORM: &str = "fipa.acl.rep.string.std";
const XML_FORM: &str = "fipa.acl.rep.xml.std";

/// The message, with only those receivers for whom this copy is meant. The error says what is wrong with it.
pub fn unpack(content_type: &str, body: &[u8]) -> Result<Message, String> {
    let whole = [format!("Content-Type: {content_type}\r\n\r\n").as_bytes(), body].concat();
    let parts = mailparse::parse_mail(&whole).map_err(|error| format!("it is not MIME: {error}"))?.subparts;
    let parts: Vec<Vec<u8>> = parts.iter().filter_map(|part| part.get_body_raw().ok()).collect();
    let [envelope, payload] = &parts[..] else {
        return Err("expected a multipart/mixed body with an envelope and a message".into());
    };
    let at_line = |part: &str, problem: crate::Problem| {
        format!("line {} of the {part}: {}", problem.line, problem.message)
    };
    let mut envelope = xml::parse(envelope, &|| Ok(())).map_err(|problem| at_line("envelope", problem))?;
    envelope.expect_name("envelope").map_err(|problem| problem.message)?;
    // What a forwarder has added comes first.
    envelope.children.sort_by_key(|params| {
        std::cmp::Reverse(params.attribute("index").and_then(|index| index.parse::<u32>().ok()))
    });
    let stated = |name| {
        envelope.named("params").map(|params| Vec::from_iter(params.named(name))).find(|all| !all.is_empty())
    };
    let text = |name| stated(name).map(|all| all[0].text.as_str());
    let agents = |name| {
        stated(name)
            .map(|all| {
                Ok::<_, String>(all.into_iter().map(acl_xml::agents).collect::<Result<Vec<_>, _>>()?.concat())
            })
            .transpose()
    };
    let format = match text("acl-representation").unwrap_or(STRING_FORM) {
        STRING_FORM => Format::Acl,
        XML_FORM => Format::AclXml,
        other => {
            return Err(format!(
                "`{}` is not read here; use {STRING_FORM} or {XML_FORM}",
                crate::excerpt(other)
            ));
        }
    };
    let encoding = encoding_rs::Encoding::for_label(text("payload-encoding").unwrap_or("UTF-8").as_bytes());
    let payload = encoding.and_then(|own| own.decode_without_bom_handling_and_without_replacement(payload));
    let payload =
        payload.ok_or("the message is not in the envelope's `payload-encoding`, or without one in UTF-8")?;
    let (messages, _) = format.read_all(&payload).map_err(|problem| at_line("message", problem))?;
    let Ok([mut message]) = <[Message; 1]>::try_from(messages) else {
        return Err("expected one message".into());
    };
    message.receivers = agents("intended-receiver")?.or(agents("to")?).unwrap_or(message.receivers);
    let from = agents("from")?.and_then(|mut all| all.pop());
    let sender = message.sender.get_or_insert(from.clone().unwrap_or_default());
    if sender.addresses.is_empty() {
        sender.addresses = from.filter(|from| from.name == sender.name).unwrap_or_default().addresses;
    }
    if sender.name.is_empty() || message.receivers.is_empty() {
        Err("it names no sender, or no receiver".into())
    } else {
        Ok(message)
    }
}

fn agent(tag: &str, id: &AgentId) -> String {
    let addresses: String =
        id.addresses.iter().map(|url| format!("<url>{}</url>", escaped(url, false))).collect();
    let name = escaped(&id.name, false);
    format!(
        "<{tag}><agent-identifier><name>{name}</name><addresses>{addresses}</addresses></agent-identifier></{tag}>"
    )
}

/// The content type and the body, in the form that JADE reads. `now` is in nanoseconds since 1970.
pub fn pack(message: &Message, now: i64) -> (String, String) {
    let payload = Format::Acl.write(message);
    let (payload, date) =
        (payload.trim_end(), chrono::DateTime::from_timestamp_nanos(now).format("%Y%m%dT%H%M%S%3fZ"));
    let each = |tag: &str, ids: &[AgentId]| ids.iter().map(|id| agent(tag, id)).collect::<String>();
    let envelope = format!(
        "<?xml version=\"1.0\"?>\n<envelope><params index=\"1\">{}{}<acl-representation>{STRING_FORM}</acl-representation>\
         <payload-length>{}</payload-length><payload-encoding>UTF-8</payload-encoding><date>{date}</date>{}</params></envelope>",
        each("to", &message.receivers),
        each("from", message.sender.as_slice()),
        payload.len(),
        each("intended-receiver", &message.receivers),
    );
    let mut boundaries = std::iter::repeat_with(|| format!("{:032x}", fastrand::u128(..)));
    let boundary =
        boundaries.find(|own| !payload.contains(own) && !envelope.contains(own)).unwrap_or_default();
    let part = |kind: &str, text: &str| {
        format!("--{boundary}\r\nContent-Type: application/{kind}\r\n\r\n{text}\r\n")
    };
    let body =
        format!("A FIPA message.\r\n{}{}--{boundary}--\r\n", part("xml", &envelope), part("text", payload));
    (format!("multipart/mixed ; boundary=\"{boundary}\""), body)
}
