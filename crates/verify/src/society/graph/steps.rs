//! What can happen next in one world: the flow's moves and the free actions, and what each role learns from them.

use colloquy_model::meaning::{Datum, Pattern, Rule};
use colloquy_model::protocol::{Event, Kind, Letter, Mishap, Move, Participant, SiteId, State};
use colloquy_monitor::{Findings, Subject};
use indexmap::IndexSet;

use super::world::{World, free_action, free_letter};
use super::{Graph, Said, Step};

/// A step, what it says, and where it leads.
type Successor = (Step, Option<u32>, World);

impl Graph<'_> {
    fn learn(&mut self, world: &mut World, who: Participant, said: u32) {
        let Some(view) = world.views.get_mut(who.role.index()) else { return };
        let (views, own) = (&mut self.views, &self.said[said as usize]);
        *view = *self.learned.entry((*view, said)).or_insert_with(|| {
            let mut social = views[*view as usize].clone();
            own.action(self.meaning)
                .into_iter()
                .for_each(|(action, values)| social.learn(self.meaning, action, &values));
            views.insert_full(social).0 as u32
        });
    }

    /// What a send says, as this statement names its fields.
    fn wording(&self, send: &Event, site: SiteId) -> Option<Said> {
        let protocol = self.setup.protocol;
        let act = self.meaning.acts.iter().position(|own| *own == protocol[send.act])?;
        let value = |name: &String| {
            let position = protocol[site].fields.iter().position(|own| own == name);
            position
                .and_then(|position| send.content.get(position))
                .map_or(Datum::Absent, |value| Datum::of(value, self.setup.model))
        };
        Some(Said {
            act,
            ends: [send.who, send.peer()?],
            fields: self.meaning.fields.iter().map(value).collect(),
        })
    }

    /// To a role, sends with the same values are one move. To the meaning they differ if their fields' names do.
    /// Which branch each goes on with is then lost, which matters to a rule that reads those names.
    fn readings(&mut self, step: Move) -> Vec<Move> {
        if step.event.kind != Kind::Send || step.sites.len() == 1 {
            return vec![step];
        }
        let (mut wordings, mut found) = (IndexSet::new(), Vec::new());
        for (position, site) in step.sites.iter().enumerate() {
            if wordings.insert(self.wording(&step.event, *site)) {
                let mut own = step.clone();
                own.sites.swap(0, position);
                found.push(own);
            }
        }
        let wordings = Vec::from_iter(wordings.into_iter().flatten());
        let tells_apart = |own: &Pattern, [one, other]: &[Said; 2]| {
            own.act == one.act
                && own.fields.iter().any(|(field, _)| one.fields[*field] != other.fields[*field])
        };
        let is_confused = |rule: &Rule| {
            rule.patterns().count() > 1
                && rule.patterns().any(|own| wordings.array_windows().any(|pair| tells_apart(own, pair)))
        };
        let confused = self.meaning.rules.iter().enumerate().filter(|(_, rule)| is_confused(rule));
        self.ambiguous.extend(confused.map(|(index, _)| Subject::Rule(index)));
        found
    }

    fn hear(&mut self, step: &Move) -> Option<u32> {
        step.event.peer().filter(|_| step.fault.is_none())?;
        if step.event.kind != Kind::Send {
            return self.receipts.get(&step.event).copied();
        }
        let said = self.said.insert_full(self.wording(&step.event, step.sites[0])?).0 as u32;
        self.receipts.insert(self.stage.letter(&step.event, false).receipt(), said);
        Some(said)
    }

    fn note_cut(&mut self, matters: bool) {
        *self.cut.entry(self.arcs.len() as u32).or_default() |= matters;
    }

    /// Whether a free action would tell anybody anything new.
    fn is_news(&mut self, world: &World, said: u32) -> bool {
        let (mut next, own) = (world.clone(), &self.said[said as usize]);
        let ((act, record), mut observer) = (self.record(own), self.observer(world.observer).clone());
        own.ends.into_iter().for_each(|end| self.learn(&mut next, end, said));
        observer.hear(self.meaning, act, &record, &mut Findings::default());
        next != *world || observer != *self.observer(world.observer)
    }

    fn flow_step(&mut self, world: &World, state: &State, step: Move) -> Successor {
        self.went_wrong |= step.with_partner().any(|part| part.fault.is_some());
        let (mut next, mut sent) =
            (World { flow: Some(self.stage.after(state, &step)), ..world.clone() }, None);
        for part in step.with_partner() {
            let said = self.hear(part);
            said.into_iter().for_each(|said| self.learn(&mut next, part.event.who, said));
            sent = sent.or(said.filter(|_| part.event.kind == Kind::Send));
        }
        if step.event.kind == Kind::Crash && self.free > 0 {
            next.note_crash(step.event.who);
        }
        (Step::Flow(step.without_sequel()), sent, next)
    }

    pub(super) fn flow_steps(&mut self, world: &World, found: &mut Vec<Successor>) {
        let Some(state) = &world.flow else { return };
        // A letter of the flow may be waiting behind a free action.
        let is_read = self.setup.channels.heads(&state.letters).all(|(_, own)| free_action(own).is_none());
        let (mut all_may_stop, mut may_go_on) = (self.has_stops && is_read, false);
        for view in &state.views {
            let moves = self.stage.moves(state, view.who);
            let is_cut = moves.is_at_bound || moves.is_too_deep;
            if is_cut {
                self.note_cut(true);
                self.held.insert((self.arcs.len() as u32, view.who));
            }
            if is_cut || !moves.all.is_empty() {
                let takes = moves.all.iter().any(|own| own.event.kind == Kind::Receive);
                let mut acts = moves.all.iter().filter(|own| own.event.kind != Kind::Crash).peekable();
                let only_interrupts = !is_cut
                    && acts.peek().is_some()
                    && acts.all(|own| self.setup.protocol.is_interruption(&own.sites));
                all_may_stop = all_may_stop && !takes && (only_interrupts || self.stage.may_stop(view));
                may_go_on = true;
            }
            for step in moves.all {
                for step in self.readings(step) {
                    found.push(self.flow_step(world, state, step));
                }
            }
        }
        if all_may_stop && may_go_on {
            found.push((Step::Stop, None, world.without_flow()));
        }
        if self.has_partial_stops {
            let ended = |state| (Step::Stop, None, World { flow: Some(state), ..world.clone() });
            found.extend(self.stage.endings(state).into_iter().map(ended));
        }
    }

    fn is_allowed(&mut self, world: &World, said: u32) -> bool {
        let (own, public) = (&self.said[said as usize], &self.observer(world.observer).social);
        let (from, (action, values)) =
            (own.ends[0], own.action(self.meaning).expect("it is made from an action"));
        if world.crashed.contains(&from) {
            return false;
        }
        let view = world.views.get(from.role.index()).map_or(public, |view| &self.views[*view as usize]);
        let refuses = view.refuses(self.meaning, action, &values);
        self.mismatched.extend(refuses.is_err().then_some(Subject::Permission));
        !refuses.unwrap_or(true)
    }

    fn free_sends(&mut self, world: &World, said: u32, found: &mut Vec<Successor>) {
        let (channels, ends @ [from, to]) = (self.setup.channels, self.said[said as usize].ends);
        let is_before = |own: &&Letter| [own.from, own.to] == ends && free_action(own).is_some();
        if world.queues().iter().filter(is_before).count() >= self.setup.bound {
            let matters = self.is_news(world, said);
            return self.note_cut(matters);
        }
        let arrives = !world.views.is_empty() && !world.crashed.contains(&to);
        let fates = [
            (None, true, 1),
            (Some(Mishap::Lost), channels.lossy, 0),
            (Some(Mishap::Duplicated), channels.duplicating, 2),
        ];
        for (mishap, _, copies) in fates.into_iter().filter(|(_, is_possible, _)| *is_possible) {
            let mut next = world.clone();
            self.learn(&mut next, from, said);
            next.queues_mut()
                .extend(std::iter::repeat_n(free_letter(ends, said), if arrives { copies } else { 0 }));
            channels.arrange(next.queues_mut());
            found.push((Step::Send(said, mishap), Some(said), next));
        }
    }

    pub(super) fn free_steps(&mut self, world: &World, found: &mut Vec<Successor>) {
        let mut speakers = IndexSet::new();
        for said in 0..self.free as u32 {
            if self.is_allowed(world, said) {
                speakers.insert(self.said[said as usize].ends[0]);
                self.free_sends(world, said, found);
            }
        }
        for who in speakers.into_iter().filter(|who| self.setup.protocol[who.role].may_crash) {
            let crash = Move::crash(who);
            let flow = world.flow.as_ref().map(|state| self.stage.after(state, &crash));
            let mut next = World { flow, ..world.clone() };
            next.note_crash(who);
            found.push((Step::Flow(crash), None, next));
        }
        for (position, letter) in self.setup.channels.heads(world.queues()) {
            let Some(said) = free_action(letter) else { continue };
            let mut next = world.clone();
            next.queues_mut().remove(position);
            self.learn(&mut next, letter.to, said);
            found.push((Step::Take(said), None, next));
        }
    }
}
