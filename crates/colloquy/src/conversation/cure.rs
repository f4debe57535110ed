//! Guesses why a conversation went wrong, and what would mend it.

use colloquy_model::protocol::Trigger;
use colloquy_model::protocol::{
    Flow, Kind, Letter, Mishap, Move, Order, Participant, RoleId, SiteId, State, Status,
};
use colloquy_verify::conversation::{Check, Counterexample};

use super::narrator::{Narrator, listed};

/// The roles that can make the first move in a flow.
fn starters(flow: &Flow) -> Vec<RoleId> {
    match flow {
        Flow::Message(message) => vec![message.from().role],
        Flow::Local(action) => vec![action.event.who.role],
        Flow::Choice(..) | Flow::Some(..) => flow.parts().into_iter().flat_map(starters).collect(),
        _ => flow.parts().into_iter().map(starters).find(|roles| !roles.is_empty()).unwrap_or_default(),
    }
}

impl Narrator<'_> {
    /// The choice that the statement is in, or else the last one before it; with the roles that can start a branch.
    /// One of which the run has started two branches comes first.
    fn choice_around(&self, site: SiteId, run: &[Move]) -> Option<(SiteId, Vec<RoleId>)> {
        let (protocol, mut choices) = (self.protocol, Vec::new());
        let mut note = |part: &Flow| {
            if let Flow::Choice(own, _) | Flow::Some(own, _) | Flow::Repeat { site: own, .. } = part {
                let (mut roles, has_site) = (starters(part), |inner: &Flow| {
                    inner.actions(protocol).iter().any(|action| action.site == site)
                });
                roles.sort();
                roles.dedup();
                let (is_around, is_before) =
                    (protocol.any(part, has_site), protocol[*own].span < protocol[site].span);
                let started = part.parts().into_iter().filter(|own| self.has_begun(own, run)).count();
                choices.push((
                    [roles.len() > 1 && started > 1, roles != [self.sender(site)]].map(|is| is && is_around),
                    is_around || is_before,
                    *own,
                    roles,
                ));
            }
        };
        protocol.flows().for_each(|flow| protocol.walk(flow, &mut note));
        choices.retain(|(_, is_near, _, roles)| *is_near && roles[..] != [self.sender(site)]);
        let best = choices.into_iter().max_by_key(|(rank, ..)| *rank);
        best.map(|(.., own, roles)| (own, roles))
    }

    fn sender(&self, site: SiteId) -> RoleId {
        let mut role = RoleId(0);
        let mut note = |part: &Flow| {
            role = part
                .actions(self.protocol)
                .iter()
                .find(|action| action.site == site)
                .map_or(role, |action| action.event.who.role);
        };
        self.protocol.flows().for_each(|flow| self.protocol.walk(flow, &mut note));
        role
    }

    fn choice(&self, who: Participant, site: SiteId, run: &[Move]) -> Option<String> {
        let ((choice, roles), name) = (self.choice_around(site, run)?, &self.protocol[who.role].name);
        let (at, names) =
            (self.at(choice), listed(roles.iter().map(|role| self.protocol[*role].name.clone()), "and"));
        Some(match roles.len() > 1 {
            true => format!(
                "a race: {names} can each start a branch at {at}; let one role decide, or make it an `interrupt`"
            ),
            false => format!(
                "{name} is not told which way the choice at {at} went; send it a different message in each branch"
            ),
        })
    }

    /// An interrupt may be sent as soon as its sender could be in the block, which may be in a branch that is not taken.
    fn early_interrupt(&self, site: SiteId, run: &[Move]) -> Option<String> {
        let protocol = self.protocol;
        let (block, message) = protocol.guarded.iter().find_map(|block| match &block.trigger {
            Trigger::Interrupt(message, _) if message.send.site == site => Some((block, message)),
            _ => None,
        })?;
        let is_block =
            |part: &Flow| matches!(part, Flow::Guarded(id, ..) if protocol[*id].site == block.site);
        let mut found = None;
        let mut note = |part: &Flow| {
            if let Flow::Choice(choice, _) = part
                && !starters(part).contains(&message.from().role)
                && protocol.any(part, is_block)
                && part
                    .parts()
                    .into_iter()
                    .any(|own| !protocol.any(own, is_block) && self.has_begun(own, run))
            {
                found = Some(*choice);
            }
        };
        protocol.flows().for_each(|flow| protocol.walk(flow, &mut note));
        Some(format!(
            "{} can interrupt before it knows which way the choice at {} went; tell it before the `try`, or put the choice inside",
            protocol[message.from().role].name,
            self.at(found?)
        ))
    }

    fn has_begun(&self, flow: &Flow, run: &[Move]) -> bool {
        let has_run = |site| run.iter().any(|step| step.sites[..] == [site]);
        self.protocol.any(flow, |part| part.actions(self.protocol).iter().any(|action| has_run(action.site)))
    }

    fn late(&self, letter: &Letter, found: &Counterexample) -> Option<String> {
        let site = self.origin(letter)?.2;
        let block = self.protocol.guarded.iter().rfind(|block| block.inside.contains(&site.0))?;
        let is_handled = |part: &Flow| {
            part.message(self.protocol).is_some_and(|own| own.send.site == site && !own.late.is_empty())
        };
        let is_timed = matches!(block.trigger, Trigger::Timer(_));
        let has_timed_out = found.steps.iter().any(|step| step.event.kind == Kind::Timeout);
        match self.protocol.flows().any(|flow| self.protocol.any(flow, is_handled)) {
            _ if is_timed && !has_timed_out => Some(format!(
                "the block at {} can end before its time is up; if it should not, say `wait`",
                self.at(block.site)
            )),
            true => None,
            false => Some(format!(
                "the message is late; handle it with `late {} {{ ... }}`, or all such with `late _`, in the `{}` of the block at {}",
                self.protocol[letter.act],
                if matches!(block.trigger, Trigger::Interrupt(..)) { "interrupt" } else { "else" },
                self.at(block.site)
            )),
        }
    }

    fn is_handler(&self, site: SiteId) -> bool {
        let mut handlers = self.protocol.guarded.iter().flat_map(|block| &block.handlers);
        handlers.any(|(own, _)| self.protocol[*own].span == self.protocol[site].span)
    }

    fn accident(&self, found: &Counterexample, state: &State) -> Option<String> {
        let has = |mishap| found.steps.iter().any(|step| step.mishap == Some(mishap));
        match () {
            _ if has(Mishap::Duplicated) => {
                Some("a message came twice; use a transport that drops duplicates".into())
            }
            _ if has(Mishap::Lost) => Some(
                "a message was lost; put the wait for it in `within`, or use a reliable transport".into(),
            ),
            _ if state.views.iter().any(|view| view.status == Status::Crashed) && !found.stuck.is_empty() => {
                Some("an agent that may crash is awaited with no deadline; put the wait in `within`".into())
            }
            _ => None,
        }
    }

    fn awaits_another(&mut self, state: &State, letter: &Letter) -> bool {
        self.stage.moves(state, letter.to).outlook.waits.iter().any(|wait| wait.from != letter.from)
    }

    pub fn cure(&mut self, check: Check, found: &Counterexample, state: &State) -> Option<String> {
        let overtaking = |to: String| {
            format!(
                "a race: messages can reach {to} in another order; have each confirmed before the next is sent"
            )
        };
        let order = self.stage.options.channels.order;
        match (check, found.steps.last(), found.orphans.first()) {
            (Check::NoErrors, ..) => None,
            _ if let Some(cure) = self.accident(found, state) => Some(cure),
            (Check::Faithful, Some(last), _)
                if found.steps.iter().flat_map(|step| &step.sites).any(|site| self.is_handler(*site)) =>
            {
                Some(format!(
                    "{} cannot tell a late message from a new one; let each say what it answers",
                    self.name(last.event.who)
                ))
            }
            (Check::Faithful, Some(last), _) if last.event.kind == Kind::Receive => {
                Some(overtaking(self.name(last.event.who)))
            }
            (Check::Faithful, Some(last), _) => {
                let (site, run) = (*last.sites.first()?, &found.steps);
                self.early_interrupt(site, run).or_else(|| self.choice(last.event.who, site, run))
            }
            _ if let Some(cure) = found
                .orphans
                .iter()
                .find_map(|letter| self.early_interrupt(self.origin(letter)?.2, &found.steps)) =>
            {
                Some(cure)
            }
            _ if let Some(cure) = found.orphans.iter().find_map(|letter| self.late(letter, found)) => {
                Some(cure)
            }
            (.., Some(letter)) if order == Order::Mailbox && self.awaits_another(state, letter) => {
                Some(overtaking(self.name(letter.to)))
            }
            (.., Some(letter)) if self.protocol.flow.is_none() => Some(format!(
                "{} does not expect this there; compare the message's name, fields and place in the two roles",
                self.name(letter.to)
            )),
            (.., Some(letter)) => self.choice(letter.from, self.origin(letter)?.2, &found.steps),
            _ => {
                let who = *found.stuck.first()?;
                let outlook = self.stage.moves(state, who).outlook;
                match (outlook.waits.iter().find(|wait| !wait.is_late), outlook.barred.first()) {
                    (_, Some(site)) => Some(format!(
                        "what is needed at {} cannot be had; add a branch for that case",
                        self.at(*site)
                    )),
                    _ if order == Order::Sync && !outlook.offers.is_empty() => {
                        Some("on `sync` channels a send waits for its receiver; reorder the steps".into())
                    }
                    (Some(wait), _) if found.stuck.contains(&wait.from) => {
                        Some("they wait for each other; let one of them speak first".into())
                    }
                    (wait, _) => {
                        self.choice(who, wait.filter(|_| self.protocol.flow.is_some())?.site, &found.steps)
                    }
                }
            }
        }
    }
}
