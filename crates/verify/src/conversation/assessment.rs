//! What can be told from one state.

use colloquy_model::protocol::{
    Flow, Kind, Letter, Move, Moves, Participant, RoleId, Run, SiteId, Stage, Standstill, State, Status,
    Trigger,
};

use super::{Check, Sightings, Wait};

/// Something that is waiting to be served. Under symmetry, a member is known only by how much it has left to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    Agent(Participant),
    Letter(Letter),
    /// A role with a step that the bounds of the search leave out.
    HeldBack(RoleId),
}

#[derive(Clone, Default)]
pub struct Assessment {
    /// For each check, whether the state violates it whatever happens next.
    pub violates: [bool; 5],
    pub is_finished: bool,
    /// Some step from it is left out by the bounds of the search.
    pub is_frontier: bool,
    /// Those that cannot be served in the next step.
    pub unserved: Vec<Party>,
}

pub fn all_moves(stage: &mut Stage, state: &State) -> Vec<Moves> {
    state.views.iter().map(|view| stage.moves(state, view.who)).collect()
}

pub fn anonymous(letter: &Letter) -> Letter {
    let first = |who: Participant| if who.is_member() { Participant { index: 0, ..who } } else { who };
    Letter { from: first(letter.from), to: first(letter.to), ..letter.clone() }
}

pub fn unserved(stage: &mut Stage, state: &State, moves: &[Moves]) -> Vec<Party> {
    let steps = || moves.iter().flat_map(|own| &own.all).flat_map(Move::with_partner);
    let mut parties = Vec::new();
    for (view, own) in state.views.iter().zip(moves) {
        let can_move = !own.all.is_empty() || own.is_at_bound || own.is_too_deep;
        if !can_move && steps().all(|step| step.event.who != view.who) && stage.is_pending(state, view.who) {
            parties.push(Party::Agent(view.who));
        }
        parties.extend((own.all.is_empty() && can_move).then_some(Party::HeldBack(view.who.role)));
    }
    let heads = stage.options.channels.heads(&state.letters).map(|(_, letter)| (letter, letter.receipt()));
    let left = heads.filter(|(_, receipt)| steps().all(|step| step.event != *receipt));
    parties.extend(left.map(|(letter, _)| Party::Letter(letter.clone())));
    parties
}

/// A run in which a step has gone wrong is not judged further.
pub fn violations(state: &State, standstill: &Standstill) -> [bool; 5] {
    let (is_stuck, has_orphans) = (!standstill.stuck.is_empty(), !standstill.orphans.is_empty());
    Check::ALL.map(|check| match check {
        Check::NoErrors => state.has_failed(),
        Check::Faithful => state.run == Run::Broken,
        _ if state.has_failed() => false,
        Check::NoDeadlock => is_stuck,
        Check::NoOrphans => has_orphans,
        Check::CanFinish => is_stuck || has_orphans,
    })
}

impl Assessment {
    pub fn of(stage: &mut Stage, state: &State, moves: &[Moves], is_symmetric: bool) -> Self {
        let mut unserved = unserved(stage, state, moves);
        for party in unserved.iter_mut().filter(|_| is_symmetric) {
            match party {
                Party::Agent(who) if who.is_member() => who.index = stage.terms.span(state.view(*who).term),
                Party::Agent(_) | Party::HeldBack(_) => {}
                Party::Letter(letter) => *letter = anonymous(letter),
            }
        }
        let standstill =
            if unserved.is_empty() { Standstill::default() } else { stage.standstill(state, moves) };
        Self {
            violates: violations(state, &standstill),
            is_finished: stage.is_finished(state),
            is_frontier: moves.iter().any(|own| own.is_at_bound || own.is_too_deep),
            unserved,
        }
    }
}

impl Sightings {
    /// Where a role cannot tell that all is over, since in another run a message still comes to it there.
    pub fn untold(&self) -> impl Iterator<Item = (RoleId, SiteId)> {
        let is_in_doubt = |wait: &&Wait| wait.2.is_none() || self.served.contains(wait);
        self.listening.iter().filter(is_in_doubt).map(|(role, site, _)| (*role, *site))
    }

    pub(super) fn note_step(&mut self, stage: &Stage, step: &Move) {
        self.fired.extend(step.with_partner().flat_map(|part| &part.sites));
        self.went_wrong |= step.fault.is_some();
        if step.event.kind == Kind::Send {
            self.letters.insert(anonymous(&stage.letter(&step.event, false)));
        }
    }

    pub(super) fn note_state(&mut self, stage: &Stage, state: &State, moves: &[Moves], is_finished: bool) {
        let (protocol, mut steps) = (stage.protocol(), moves.iter().flat_map(|own| &own.all).peekable());
        self.reached_bound |= moves.iter().any(|own| own.is_at_bound);
        self.reached_depth |= stage.terms.recursion_was_cut || moves.iter().any(|own| own.is_too_deep);
        if stage.options.channels.lossy || state.views.iter().any(|view| view.status == Status::Crashed) {
            return;
        }
        let has_views = protocol.roles.iter().all(|role| role.size.is_none());
        let wait_at = |who: Participant, site| (who.role, site, has_views.then(|| state.view(who).term));
        if has_views {
            for part in
                steps.clone().flat_map(Move::with_partner).filter(|part| part.event.kind == Kind::Receive)
            {
                self.served.extend(part.sites.iter().map(|site| wait_at(part.event.who, *site)));
            }
        }
        if steps.peek().is_some() {
            if steps.clone().all(|step| step.event.kind == Kind::Timeout || step.is_accident()) {
                let is_meant = |site| {
                    let waits =
                        |part: &Flow| matches!(part, Flow::Wait(block) if protocol[*block].site == site);
                    protocol.flows().any(|flow| protocol.any(flow, waits))
                };
                self.only_timeouts
                    .extend(steps.flat_map(|step| &step.sites).filter(|site| !is_meant(**site)));
            }
        } else if is_finished {
            let is_interrupt = |site| {
                let mut triggers = protocol.guarded.iter().map(|block| &block.trigger);
                triggers.any(|trigger| matches!(trigger, Trigger::Interrupt(message, _) if message.receive.site == site))
            };
            for (view, own) in state.views.iter().zip(moves) {
                let waits = own.outlook.waits.iter().filter(|wait| !wait.is_late && !is_interrupt(wait.site));
                self.listening.extend(waits.map(|wait| wait_at(view.who, wait.site)));
            }
        }
    }
}
