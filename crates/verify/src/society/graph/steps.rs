//! What can happen next in one world: the flow's moves and the free actions, and what each role learns from them.

use colloquy_model::kernel::Value;
use colloquy_model::meaning::Datum;
use colloquy_model::protocol::{ActId, Kind, Letter, Mishap, Move, Participant};
use colloquy_monitor::{Findings, Subject};

use super::{Graph, Said, Step, World};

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

    fn hear(&mut self, step: &Move) -> Option<u32> {
        let (protocol, peer) = (self.setup.protocol, step.event.peer().filter(|_| step.fault.is_none())?);
        if step.event.kind != Kind::Send {
            return self.receipts.get(&step.event).copied();
        }
        let act = self.meaning.acts.iter().position(|own| *own == protocol[step.event.act])?;
        let value = |name: &String| {
            let position = protocol[step.sites[0]].fields.iter().position(|own| own == name);
            position
                .and_then(|position| step.event.content.get(position))
                .map_or(Datum::Absent, |value| Datum::of(value, self.setup.model))
        };
        let fields = self.meaning.fields.iter().map(value).collect();
        let said = self.said.insert_full(Said { act, ends: [step.event.who, peer], fields }).0 as u32;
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

    pub(super) fn flow_steps(&mut self, world: &World, found: &mut Vec<(Step, Option<u32>, World)>) {
        let Some(state) = &world.flow else { return };
        let (mut all_may_stop, mut may_go_on) = (self.has_stops, false);
        for view in &state.views {
            let moves = self.stage.moves(state, view.who);
            let is_cut = moves.is_at_bound || moves.is_too_deep;
            if is_cut {
                self.note_cut(true);
            }
            if is_cut || !moves.all.is_empty() {
                let takes = moves.all.iter().any(|own| own.event.kind == Kind::Receive);
                (all_may_stop, may_go_on) = (all_may_stop && !takes && self.stage.may_stop(view), true);
            }
            for step in moves.all {
                self.went_wrong |= step.with_partner().any(|part| part.fault.is_some());
                let mut next = World { flow: Some(self.stage.after(state, &step)), ..world.clone() };
                let mut sent = None;
                for part in step.with_partner() {
                    let said = self.hear(part);
                    said.into_iter().for_each(|said| self.learn(&mut next, part.event.who, said));
                    sent = sent.or(said.filter(|_| part.event.kind == Kind::Send));
                }
                found.push((Step::Flow(step.event, step.mishap), sent, next));
            }
        }
        if all_may_stop && may_go_on {
            found.push((Step::Stop, None, World { flow: None, ..world.clone() }));
        }
    }

    pub(super) fn free_steps(&mut self, world: &World, found: &mut Vec<(Step, Option<u32>, World)>) {
        let channels = self.setup.channels;
        for said in 0..self.free as u32 {
            let (own, public) = (&self.said[said as usize], &self.observer(world.observer).social);
            let ([from, to], (action, values)) =
                (own.ends, own.action(self.meaning).expect("it is made from an action"));
            let view = world.views.get(from.role.index()).map_or(public, |view| &self.views[*view as usize]);
            let refuses = view.refuses(self.meaning, action, &values);
            self.mismatched.extend(refuses.is_err().then_some(Subject::Permission));
            if refuses.unwrap_or(true) {
                continue;
            }
            if world.letters.iter().filter(|letter| (letter.from, letter.to) == (from, to)).count()
                >= self.setup.bound
            {
                let matters = self.is_news(world, said);
                self.note_cut(matters);
                continue;
            }
            let letter =
                Letter { from, to, act: ActId(0), content: vec![Value::Int(said.into())], delayed: false };
            let fates = [
                (None, true, 1),
                (Some(Mishap::Lost), channels.lossy, 0),
                (Some(Mishap::Duplicated), channels.duplicating, 2),
            ];
            for (mishap, _, copies) in fates.into_iter().filter(|(_, is_possible, _)| *is_possible) {
                let mut next = world.clone();
                self.learn(&mut next, from, said);
                next.letters.extend(std::iter::repeat_n(
                    letter.clone(),
                    if world.views.is_empty() { 0 } else { copies },
                ));
                channels.arrange(&mut next.letters);
                found.push((Step::Send(said, mishap), Some(said), next));
            }
        }
        for (position, letter) in channels.heads(&world.letters) {
            let (Value::Int(said), mut next) = (&letter.content[0], world.clone()) else { continue };
            next.letters.remove(position);
            self.learn(&mut next, letter.to, *said as u32);
            found.push((Step::Take(*said as u32), None, next));
        }
    }
}
