//! Symmetry. The members of a set are interchangeable, so a state need only say how many are in each situation.
//!
//! A shape is a state with one member for each situation, or class. Its steps are worked out once, with a twin
//! beside each member to stand for the rest of its class, and then serve for any numbers.

use colloquy_model::protocol::{Delivery, Flow, Participant, Protocol, Recasting, Stage, State};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    None,
    /// Members are put in order, but each is still there.
    Sorting,
    Counting,
}

/// A shape, and for each member of the state that it was made from, its class.
#[derive(Clone)]
pub struct Sorted {
    pub shape: u32,
    pub classes: Vec<usize>,
}

pub struct Shapes {
    pub symmetry: Symmetry,
    pub all: IndexSet<State, FxBuildHasher>,
    /// States with a single member.
    signatures: IndexSet<State, FxBuildHasher>,
}

/// Whether a member's threads are its own business with the single roles, so that all members of a class fare alike.
fn is_star(protocol: &Protocol) -> bool {
    let has_steps = |flow: &Flow| !protocol.actors(flow).is_empty();
    let entangles = |flow: &Flow| match flow {
        Flow::Each { member, body, .. } => {
            let strays = |part: &Flow| {
                let is_foreign =
                    |ends: [Participant; 2]| !ends.contains(member) || ends.iter().all(|end| end.is_member());
                matches!(part, Flow::Each { body, .. } if has_steps(body))
                    || part
                        .message(protocol)
                        .is_some_and(|message| is_foreign([message.from(), message.to()]))
            };
            !body.jumps().is_empty() || protocol.any(body, strays)
        }
        _ => false,
    };
    let waits = protocol.sites.iter().any(|site| site.delivery == Delivery::Synchronous);
    !waits && protocol.procedures.is_empty() && !protocol.flows().any(|flow| protocol.any(flow, entangles))
}

impl Symmetry {
    pub(super) fn of(setup: &Setup) -> Self {
        let protocol = setup.protocol;
        match protocol.roles.iter().any(|role| role.size > Some(1)) {
            false => Self::None,
            true if protocol.counts_members || setup.channels.shares_queues() || !is_star(protocol) => {
                Self::Sorting
            }
            true => Self::Counting,
        }
    }
}

pub fn members(state: &State) -> Vec<Participant> {
    state.views.iter().map(|view| view.who).filter(|who| who.is_member()).collect()
}

/// Twins have the odd numbers.
pub fn is_twin(who: Participant) -> bool {
    who.is_member() && who.index % 2 == 1
}

pub fn with_twins(stage: &mut Stage, shape: &State) -> Option<State> {
    let pair = |member: Participant| {
        [0, 1].map(|twin| Participant { index: 2 * member.index + twin, ..member }).into()
    };
    stage.recast(shape, &Recasting::new(members(shape).into_iter().map(|member| (member, pair(member)))))
}

pub fn without_twins(stage: &mut Stage, state: &State, kept: Option<Participant>) -> Option<State> {
    let gone = members(state).into_iter().filter(|who| is_twin(*who) && Some(*who) != kept);
    let mut smaller = stage.recast(state, &Recasting::new(gone.map(|twin| (twin, Vec::new()))))?;
    stage.settle(&mut smaller);
    Some(smaller)
}

impl Shapes {
    pub fn new(symmetry: Symmetry) -> Self {
        Self { symmetry, all: IndexSet::default(), signatures: IndexSet::default() }
    }

    fn signature(
        &mut self,
        stage: &mut Stage,
        state: &State,
        all: &[Participant],
        member: Participant,
    ) -> Option<usize> {
        let image =
            |other| if other == member { vec![Participant { index: 0, ..member }] } else { Vec::new() };
        let alone = stage.recast(state, &Recasting::new(all.iter().map(|other| (*other, image(*other)))))?;
        Some(self.signatures.insert_full(alone).0)
    }

    /// Renames the first of each class to its number, and removes the others.
    fn reduced(stage: &mut Stage, state: &State, classes: &[Vec<Participant>]) -> Option<(State, Recasting)> {
        let (mut there, mut back) = (Vec::new(), Vec::new());
        for of_role in classes.chunk_by(|left, right| left[0].role == right[0].role) {
            for (class, index) in of_role.iter().zip(0..) {
                let image = Participant { index, ..class[0] };
                there.extend(
                    class
                        .iter()
                        .map(|member| (*member, Vec::from_iter((*member == class[0]).then_some(image)))),
                );
                back.push((image, class.clone()));
            }
        }
        Some((stage.recast(state, &Recasting::new(there))?, Recasting::new(back)))
    }

    pub fn sorted(&mut self, stage: &mut Stage, state: State) -> Sorted {
        let all = members(&state);
        if self.symmetry == Symmetry::None {
            return Sorted { shape: self.all.insert_full(state).0 as u32, classes: (0..all.len()).collect() };
        }
        let mut signed: Vec<_> = all
            .iter()
            .map(|member| (member.role, self.signature(stage, &state, &all, *member), *member))
            .collect();
        signed.sort();

        let alike = signed.chunk_by(|left, right| (left.0, left.1) == (right.0, right.1));
        let alike: Vec<Vec<Participant>> =
            alike.map(|class| class.iter().map(|(.., member)| *member).collect()).collect();
        let mut classes: Vec<Vec<Participant>> = signed.iter().map(|(.., member)| vec![*member]).collect();
        for class in alike.into_iter().filter(|class| class.len() > 1 && self.symmetry == Symmetry::Counting)
        {
            let (mut merged, first) =
                (classes.clone(), classes.iter().position(|own| own[0] == class[0]).unwrap_or_default());
            merged.splice(first..first + class.len(), [class]);
            // Members who look alike on their own may still be tied to others; then copies would not restore them.
            let restored =
                Self::reduced(stage, &state, &merged).and_then(|(shape, back)| stage.recast(&shape, &back));
            classes = if restored.as_ref() == Some(&state) { merged } else { classes };
        }
        let (shape, _) = Self::reduced(stage, &state, &classes).expect("the classes have been tried");
        let class_of = |member| {
            classes.iter().position(|class| class.contains(member)).expect("every member has a class")
        };
        Sorted { shape: self.all.insert_full(shape).0 as u32, classes: all.iter().map(class_of).collect() }
    }
}
