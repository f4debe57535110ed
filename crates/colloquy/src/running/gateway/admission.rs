//! Judges a message from outside before any agent sees it.
//!
//! Its act must go between the two roles, and its fields must have their types. If its sender is not a Colloquy process,
//! which holds its agents to their roles itself, it must also be in turn. That is decided by the receiver's role if this
//! deals with nobody else, and by the sender's if all with whom that deals are here. Otherwise it cannot be known.

use colloquy_compiler::Script;
use colloquy_model::kernel::{Case, Instance, Value};
use indexmap::IndexSet;

use super::ledger::Guesses;
use super::{Letter, Running};

/// With more alternatives or unread messages than this, a role is no longer followed from outside.
const MOST_GUESSES: usize = 256;

pub const NOT_UNDERSTOOD: &str = "not_understood";

/// For a log, which an outsider must not be able to fill or to forge a line of.
pub fn described(act: &str, from: &str, to: &str) -> String {
    let [act, from, to] = [act, from, to]
        .map(|text| text.chars().take(100).collect::<String>().replace(char::is_control, "\u{fffd}"));
    format!("`{act}` from {from} to {to}")
}

fn role_of(cast: &Value, agent: &Instance) -> Option<usize> {
    cast.parts()
        .iter()
        .position(|players| players.parts().iter().any(|player| player.instance() == Some(agent)))
}

/// Those with whom the agent's role exchanges messages.
fn counterparts<'c>(script: &Script, cast: &'c Value, agent: &Instance) -> Vec<&'c Instance> {
    let own = role_of(cast, agent);
    let deals = |other: usize| {
        script.said.iter().any(|said| {
            [[said.from, said.to], [said.to, said.from]].contains(&[own.unwrap_or(usize::MAX), other])
        })
    };
    let players = cast
        .parts()
        .iter()
        .enumerate()
        .filter(|(role, _)| deals(*role))
        .flat_map(|(_, players)| players.parts());
    players.filter_map(Value::instance).filter(|other| *other != agent).collect()
}

impl<'a> Running<'a> {
    fn ask(&self, question: &str, arguments: &[Value]) -> Option<Value> {
        self.compiled.witness.as_ref()?.ask(question, arguments)
    }

    fn first_state(&self, (protocol, cast): (&Value, &Value), agent: &Instance) -> Option<Value> {
        self.ask(
            "role_start_",
            &[protocol.clone(), cast.clone(), Value::Ref(agent.clone()), Value::Bool(false)],
        )
    }

    fn stand(&self, state: &Value, unread: Vec<Value>) -> Value {
        Value::Variant(
            self.society().variants["Stand_"],
            [state.clone(), Value::List(unread.into_iter().collect())].into_iter().collect(),
        )
    }

    /// The forms that the act has between these two. Outside a conversation, any that some agent knows.
    pub(super) fn forms(
        &self,
        setting: Option<(&'a Script, &Value)>,
        [from, to]: [&Instance; 2],
        act: &str,
    ) -> Result<Vec<&'a Case>, String> {
        let (society, sorts) = (self.society(), &self.program.interface.sorts);
        let Some((script, cast)) = setting else {
            let known =
                society.acts.iter().filter_map(|id| sorts.cases.get(id)).filter(|case| case.name == act);
            return Some(Vec::from_iter(known))
                .filter(|all| !all.is_empty())
                .ok_or_else(|| "no agent here knows this act".into());
        };
        let (from, to) = role_of(cast, from)
            .zip(role_of(cast, to))
            .ok_or("one of the two has no part in this conversation")?;
        let said =
            script.said.iter().filter(|said| (said.from, said.to, said.act.name.as_str()) == (from, to, act));
        let misplaced = || {
            format!(
                "in `{}`, a {} never sends this to a {}",
                script.name, script.roles[from].0, script.roles[to].0
            )
        };
        match Vec::from_iter(said.map(|said| &said.act)) {
            all if !all.is_empty() => Ok(all),
            _ if act == NOT_UNDERSTOOD => Ok(vec![&sorts.cases[&society.not_understood]]),
            _ => Err(misplaced()),
        }
    }

    /// Whether it can be the first that its receiver hears. If others could come before it, only with `is_strict`.
    pub(super) fn can_open(
        &self,
        (protocol, cast): (usize, &Value),
        letter: &Letter,
        is_strict: bool,
    ) -> bool {
        let state = self.first_state((&Value::Int(protocol as i64), cast), &letter.to);
        let heard = state.and_then(|state| {
            self.ask("role_hears_", &[state, Value::Ref(letter.from.clone()), letter.content.clone()])
        });
        heard.is_some_and(|next| !next.parts().is_empty())
            || !is_strict && counterparts(&self.society().protocols[protocol], cast, &letter.to).len() > 1
    }

    pub(super) fn first_guesses(&self, talk: &Instance) -> Guesses {
        let (protocol, script, cast) = self.setting(talk);
        let players = cast.parts().iter().flat_map(Value::parts).filter_map(Value::instance);
        let is_followed = |agent: &&Instance| {
            let is_reached_from_here = self.is_guest(agent) || self.service_route(agent).is_some();
            is_reached_from_here && self.gateway.cluster.is_none()
                || self.is_away(agent) && self.is_external(agent) && {
                    let others = counterparts(script, &cast, agent);
                    others.iter().all(|other| !self.is_away(other))
                        && others.iter().any(|other| counterparts(script, &cast, other).len() > 1)
                }
        };
        let first = |agent: &Instance| Some((agent.clone(), self.first_stands((&protocol, &cast), agent)?));
        players.filter(is_followed).filter_map(first).collect()
    }

    fn guesses(&self, letter: &Letter, agent: &Instance) -> Option<&Vec<Value>> {
        self.gateway.ledger.exchanges.get(letter.talk.as_ref()?)?.1.get(agent)
    }

    fn guess(&mut self, letter: &Letter, agent: &Instance, stands: Option<Vec<Value>>) {
        if let Some((_, guesses)) =
            letter.talk.as_ref().and_then(|talk| self.gateway.ledger.exchanges.get_mut(talk))
        {
            guesses.remove(agent);
            guesses.extend(stands.map(|stands| (agent.clone(), stands)));
        }
    }

    pub(super) fn note_sent(&mut self, letter: &Letter) {
        let later = |stand: &Value| {
            let unread = [stand.parts()[1].parts(), &[letter.value(self.society())]].concat();
            (unread.len() <= MOST_GUESSES).then(|| self.stand(&stand.parts()[0], unread))
        };
        self.guess(
            letter,
            &letter.to,
            self.guesses(letter, &letter.to).and_then(|stands| stands.iter().map(later).collect()),
        );
    }

    /// Where an agent may stand, having read any of its messages. `None` if that is too much.
    fn after_reading(&self, stands: Vec<Value>) -> Option<IndexSet<Value>> {
        let mut open = IndexSet::<Value>::from_iter(stands);
        for next in 0..MOST_GUESSES {
            let Some(stand) = open.get_index(next).cloned() else { return Some(open) };
            let (state, unread) = (&stand.parts()[0], stand.parts()[1].parts());
            for (at, message) in unread.iter().enumerate() {
                let [_, from, _, content] = message.parts() else { return None };
                if unread[..at].iter().all(|earlier| earlier.parts()[1] != *from) {
                    let heard = self.ask("role_hears_", &[state.clone(), from.clone(), content.clone()])?;
                    open.extend(
                        heard
                            .parts()
                            .first()
                            .map(|state| self.stand(state, [&unread[..at], &unread[at + 1..]].concat())),
                    );
                }
            }
        }
        None
    }

    /// Where its sender may stand once it has sent it. `None` if that is not known.
    fn after_sending(&self, letter: &Letter) -> Option<Vec<Value>> {
        let (to, mut found) = (Value::set(vec![Value::Ref(letter.to.clone())]), IndexSet::new());
        for stand in self.after_reading(self.guesses(letter, &letter.from)?.clone())? {
            let said =
                self.ask("role_says_", &[stand.parts()[0].clone(), to.clone(), letter.content.clone()])?;
            found
                .extend(said.parts().first().map(|state| self.stand(state, stand.parts()[1].parts().into())));
        }
        Some(found.into_iter().collect())
    }

    /// The acts that an agent may send from these stands, each with its receiver. `None` if that is not known.
    pub(super) fn allowed(&self, stands: Vec<Value>) -> Option<IndexSet<(&'a str, Instance)>> {
        let mut found = IndexSet::new();
        for stand in self.after_reading(stands)? {
            for send in self.ask("role_sends_", &stand.parts()[..1])?.parts() {
                let [Value::Ref(to), Value::Variant(act, _)] = send.parts() else { return None };
                found.insert((self.program.model[*act].name.as_str(), to.clone()));
            }
        }
        Some(found)
    }

    pub(super) fn stands_in(&self, talk: &Instance, agent: &Instance) -> Option<Vec<Value>> {
        self.gateway.ledger.exchanges.get(talk)?.1.get(agent).cloned()
    }

    pub(super) fn first_stands(&self, setting: (&Value, &Value), agent: &Instance) -> Option<Vec<Value>> {
        Some(vec![self.stand(&self.first_state(setting, agent)?, Vec::new())])
    }

    /// Puts it in its receiver's mailbox. Whether there was room.
    pub(super) fn deliver(&mut self, letter: &Letter, is_vouched_for: bool) -> Result<bool, String> {
        let (message, stands) = (letter.value(self.society()), self.after_sending(letter));
        let is_complaint = matches!(letter.content, Value::Variant(id, _) if id == self.society().not_understood)
            && self.said(letter).is_none();
        match &letter.talk {
            _ if is_vouched_for => {}
            _ if self.held(&letter.to, "is_gone") == Some(Value::Bool(true)) => {
                return Err("its receiver has stopped".into());
            }
            _ if is_complaint => {}
            Some(talk) if self.holds(talk, "is_followed_", Vec::new()) => {
                let (_, script, cast) = self.setting(talk);
                let is_alone =
                    counterparts(script, &cast, &letter.to).len() == 1 && !self.is_away(&letter.to);
                if stands.as_ref().is_some_and(Vec::is_empty)
                    || is_alone && !self.holds(&letter.to, "could_hear_", vec![message.clone()])
                {
                    return Err(format!("`{}` does not allow it at this point", script.name));
                }
            }
            _ if self.is_external(&letter.to) || self.holds(&letter.to, "handles", vec![message.clone()]) => {
            }
            _ => return Err("its receiver has no use for it".into()),
        }
        let is_passing = self.is_away(&letter.to);
        let has_room = is_passing || self.call(&letter.to, "arrive_", vec![message])?.is_some();
        if is_passing {
            self.post(letter);
        }
        if has_room {
            self.gateway.has_changed = true;
            self.guess(letter, &letter.from, stands.filter(|stands| !stands.is_empty()));
            // Its sender no longer follows the conversation.
            letter
                .talk
                .iter()
                .filter(|_| is_complaint)
                .for_each(|talk| _ = self.holds(talk, "give_up_", Vec::new()));
        }
        Ok(has_room)
    }

    /// The first of the forms that the content fits.
    pub(super) fn content(
        &mut self,
        forms: &[&Case],
        read: impl Fn(&mut Self, &Case) -> Result<Value, String>,
    ) -> Result<Value, String> {
        let mut by_size = forms.to_vec();
        by_size.sort_by_key(|case| std::cmp::Reverse(case.fields.len()));
        let mut found = Err(String::new());
        for case in by_size {
            found = found.or_else(|_| read(self, case));
        }
        found
    }

    /// The form that its protocol gives it, if any.
    fn said(&self, letter: &Letter) -> Option<&'a Case> {
        let (Value::Variant(id, _), (_, script, cast)) =
            (&letter.content, self.setting(letter.talk.as_ref()?))
        else {
            return None;
        };
        let ends = (role_of(&cast, &letter.from)?, role_of(&cast, &letter.to)?);
        script
            .said
            .iter()
            .find(|said| said.act.id == *id && (said.from, said.to) == ends)
            .map(|said| &said.act)
    }

    pub(super) fn form(&self, letter: &Letter) -> Option<&'a Case> {
        let Value::Variant(id, _) = &letter.content else { return None };
        self.said(letter).or(self.program.interface.sorts.cases.get(id))
    }
}
