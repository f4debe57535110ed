//! Who is waiting for whom, when a run ends.

use colloquy_compiler::Society;
use colloquy_model::kernel::{Instance, Party, answers};
use colloquy_verify::objects::Waiter;
use indexmap::IndexSet;

use super::Running;
use crate::source::narrator::{MOST_LISTED, first_few};

impl Running<'_> {
    /// Those that run in this process, and have not crashed.
    fn live_instances(&self) -> impl Iterator<Item = Instance> {
        let world = &self.run.world;
        world.instances().filter(|instance| !world.is_halted(world.model.principal(instance)))
    }

    fn waiters(&self) -> impl Iterator<Item = Waiter> {
        let (model, world, society) = (&self.program.model, &self.run.world, self.program.society.as_ref());
        let parties = self.live_instances().flat_map(move |instance| model.pending(&mut &*world, &instance));
        // Most agents of a large system have nothing to read and owe nothing.
        let has_duties = move |agent: &Instance, society: &Society| {
            let is_set = |name: &str| {
                world
                    .value(&agent.cell(society.place(name)))
                    .is_some_and(|own| own.items().is_none_or(|items| !items.is_empty()))
            };
            model[agent.net()].is_agent && ["mail", "owed", "screen_"].into_iter().any(is_set)
        };
        let duties = society.into_iter().flat_map(move |society| {
            let agents = self.live_instances().filter(move |agent| has_duties(agent, society));
            agents.flat_map(move |agent| {
                let duties = [society.unread, society.unmet]
                    .map(|port| answers(model, &mut &*world, &agent, port))
                    .concat();
                duties.into_iter().map(move |duty| Waiter::Duty(agent.clone(), duty))
            })
        });
        parties.map(|(party, _)| Waiter::Party(party)).chain(duties)
    }

    /// Who has work pending, when nothing can move.
    pub(super) fn stuck(&self) -> Vec<String> {
        let waiters = Vec::from_iter(self.waiters().collect::<IndexSet<_>>());
        if waiters.is_empty() {
            return Vec::new();
        }
        let (narrator, marking, world) = (self.narrator(), self.run.world.marking(), &self.run.world);
        let Some(society) = &self.program.society else { return narrator.waiting(&marking, None) };
        let held_back = self.live_instances().filter(|actor| world.is_held_back(actor));
        let held_back = held_back
            .map(|actor| format!("{} cannot send, since a mailbox is full; see --mailbox", self.who(&actor)));
        [first_few(held_back.collect()), narrator.waiters(society, &marking, &waiters)].concat()
    }

    fn who(&self, instance: &Instance) -> String {
        let agent = self.narrator().agent_of(instance, &|cell| self.run.world.value(cell));
        self.run.world.names.instance(agent.as_ref().unwrap_or(instance)).into()
    }

    fn awaited(&self, plan: &Instance) -> Option<String> {
        let world = &self.run.world;
        let awaited =
            self.narrator().awaited(plan, &|cell| world.value(cell), &|other| world.is_halted(other))?;
        let more = awaited.len().checked_sub(6).map(|more| format!("{} more", more + 1));
        Some(awaited.into_iter().take(5).chain(more).collect::<Vec<_>>().join(", "))
            .filter(|names| !names.is_empty())
    }

    /// Where those with work pending stand, in a run that could have gone on.
    pub(super) fn waits(&self) -> Vec<String> {
        let (model, world) = (&self.program.model, &self.run.world);
        let line = |(Party { instance, .. }, span)| {
            let (actor, at, who) =
                (model.principal(&instance), self.compiled.file.location(span), self.who(&instance));
            let call = self.calls.under_way.iter().find(|(own, _)| own == actor);
            let what = match call {
                Some((_, function)) => {
                    Some(format!("`{}` to return", self.program.interface.externs[*function].name))
                }
                None if world.is_held_back(actor) => Some("room in a mailbox".into()),
                None => self.awaited(&instance),
            };
            let within = model[instance.net()]
                .name
                .split_once('.')
                .map_or(String::new(), |(_, member)| format!(" in `{member}`"));
            match what {
                Some(what) => format!("{who} waits for {what}{within} ({at})"),
                None => format!("{who} stands{within} at {at}"),
            }
        };
        let threads = |instance| model.pending_among(&mut &*world, &instance, |thread| thread.is_some());
        let mut pending = self.live_instances().flat_map(threads);
        let shown: Vec<String> = pending.by_ref().take(MOST_LISTED).map(line).collect();
        shown
            .into_iter()
            .chain(Some(pending.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")))
            .collect()
    }
}
