//! What can be done to a run between its rounds.

use colloquy_model::kernel::{Effect, Fault, Firing, Instance, Names, Selector, Step, TransitionId, Value};

use crate::Run;
use crate::host::Answer;
use crate::object::address;
use crate::plain::{Found, Obstacles};
use crate::turn::Observer;

impl Run<'_> {
    fn first_step(&mut self, firing: &Firing, wanted: &mut dyn FnMut(&Names, &Step) -> bool) -> Option<Step> {
        loop {
            self.provide_addresses(1);
            let (mut shift, _) = self.shift();
            let names = &shift.world.names;
            let found =
                shift.search(firing.clone(), &[], &mut Obstacles::default(), &mut |step| wanted(names, step));
            // The step's addresses stay free until it is carried out.
            shift.unreserve();
            match found {
                Ok(Found::Step(step)) => return Some(step),
                Ok(_) => return None,
                Err(_lacks_addresses) => {}
            }
        }
    }

    /// The first step of this transition that is wanted, with its binding.
    pub fn find(
        &mut self,
        instance: &Instance,
        transition: TransitionId,
        mut wanted: impl FnMut(&Names, &Step) -> bool,
    ) -> Option<Step> {
        (self.world.object(address(instance)).instance() == Some(instance)).then_some(())?;
        self.first_step(
            &Firing::of_transition(self.world.model, transition, instance).recording(),
            &mut wanted,
        )
    }

    /// Carries out a step that has just been found.
    pub fn apply(&mut self, step: Step) {
        let (mut shift, _) = self.shift();
        for at in step.created().map(address) {
            let position = shift.worker.free.iter().rposition(|free| *free == at);
            shift.reserved.extend(position.map(|position| shift.worker.free.remove(position)));
        }
        let _alone_with_the_world = shift.commit(step);
    }

    /// Carries out effects that no transition has. What they take must be there.
    pub fn change(&mut self, effects: Vec<Effect>) {
        self.apply(Step {
            effects,
            binding: Vec::new(),
            notes: Vec::new(),
            backlog: 0,
            outcome: Ok(Value::Unit),
        });
    }

    /// Fires a port as a step of its own, and gives its parameters as it leaves them. `None` if it cannot fire.
    pub fn fire(
        &mut self,
        (instance, port): (&Instance, Selector),
        arguments: Vec<Value>,
        mut observer: Observer,
    ) -> Option<Result<Value, Fault>> {
        let model = self.world.model;
        let arguments = [vec![Value::Ref(instance.clone())], arguments].concat();
        let firing =
            Firing::of_call(model, *model[instance.net()].routines.get(&port)?, instance.clone(), arguments);
        let step = self.first_step(&firing.noting(), &mut |_, _| true)?;
        let outcome = step.outcome.clone();
        if outcome.is_ok() {
            let _alone_with_the_world = self.shift().0.show((instance, None, &step), &mut observer);
            self.apply(step);
        }
        Some(outcome)
    }

    /// An actor that is halted takes no further step.
    pub fn halt(&mut self, actor: &Instance) {
        let (mut shift, _) = self.shift();
        if let Ok(handle) = shift.hold(address(actor)) {
            shift.object(handle).actor.is_halted = true;
            shift.touch(handle);
        }
    }

    /// Gives an actor the result that it has asked the host for.
    pub fn answer(&mut self, actor: &Instance, answer: Answer) {
        let (mut shift, _) = self.shift();
        if let Ok(handle) = shift.hold(address(actor))
            && let Some(calling) = &mut shift.object(handle).actor.calling
        {
            calling.answers.extend(calling.open.take().map(|question| (question, answer)));
            shift.touch(handle);
            shift.worker.wake(shift.world, address(actor));
        }
    }
}
