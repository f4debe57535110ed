//! Puts a reply that names no conversation into that of the message which it answers.

use indexmap::IndexMap;

use crate::messages::Message;

/// Half of these hold the last 100,000 labels, if each has one receiver.
const MOST_ENTRIES: usize = 800_000;

#[derive(PartialEq, Eq, Hash)]
enum Fact {
    /// The conversation in which this agent has last used the label. Each picks its labels alone.
    UsedBy(String),
    /// The same for anybody, since a reply may go to a third agent.
    Used,
    /// The conversation in which this agent has last been sent it. A broker may pass it on.
    SentTo(String),
    /// Who has first started a conversation with it, and so has it for that one's name.
    Founder,
}

#[derive(Default)]
pub struct Labels(IndexMap<(String, Fact), String>);

impl Labels {
    fn answered(&self, message: &Message) -> Option<String> {
        let label = message.parameter("in-reply-to")?;
        let facts = message.receivers.iter().map(|id| Fact::UsedBy(id.name.clone()));
        let known = facts.chain([Fact::Used]).find_map(|fact| self.0.get(&(label.to_owned(), fact)));
        Some(known.map_or(label, String::as_str).into())
    }

    fn founded(&mut self, label: &str, sender: &str) -> String {
        if let Some(known) = self.0.get(&(label.to_owned(), Fact::SentTo(sender.into()))) {
            return known.clone();
        }
        let founder = self.0.entry((label.into(), Fact::Founder)).or_insert(sender.into());
        if founder == sender { label.into() } else { format!("{label} of {sender}") }
    }

    /// `id` is what the message calls its conversation. It is empty if the message should have that, and so starts none.
    pub fn conversation(&mut self, message: &Message, id: Option<&str>) -> String {
        let (own, sender) =
            (message.parameter("reply-with"), message.sender.as_ref().map_or("", |id| &id.name));
        let named = id.filter(|id| !id.is_empty()).map(String::from).or_else(|| self.answered(message));
        let found =
            named.or_else(|| Some(self.founded(own.filter(|_| id.is_none())?, sender))).unwrap_or_default();
        if self.0.len() >= MOST_ENTRIES {
            self.0.drain(..MOST_ENTRIES / 2);
        }
        if let Some(label) = own {
            let facts = message
                .receivers
                .iter()
                .map(|id| Fact::SentTo(id.name.clone()))
                .chain([Fact::UsedBy(sender.into()), Fact::Used]);
            self.0.extend(facts.map(|fact| ((label.into(), fact), found.clone())));
        }
        found
    }
}
