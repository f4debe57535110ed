//! Partial-order reduction: the steps from a state that stand for all the others.
//!
//! Every run from the state can be extended, and its independent steps reordered, so that it starts with one of
//! the edges chosen here. The search sees to it that no step is put off for ever.

use colloquy_model::protocol::{Delivery, Kind, Move, Moves, Order, Participant, Stage, State, Status};

use super::shapes::is_twin;

/// A peer that has still not answered after so many steps is left where it is.
const LONGEST_ERRAND: usize = 12;
const MOST_ERRANDS: usize = 256;

pub struct Edge {
    pub steps: Vec<Move>,
    pub result: State,
}

pub struct Chooser<'s, 'a> {
    pub stage: &'s mut Stage<'a>,
    pub state: &'s State,
    /// For each view.
    pub moves: &'s [Moves],
    /// Twins do what their members do, so their steps are left out.
    pub has_twins: bool,
}

/// A hub's wait for a peer, which is let run until it has sent something.
#[derive(Clone, Copy)]
struct Errand {
    hub: Participant,
    peer: Participant,
    /// Whether all the hub's other steps are put off until this one has been taken or refused.
    hub_stands_still: bool,
}

impl Edge {
    pub fn is_accident(&self) -> bool {
        self.steps.iter().any(Move::is_accident)
    }
}

impl<'s> Chooser<'s, '_> {
    fn actors(&self) -> impl Iterator<Item = (Participant, &'s Moves)> + use<'s> {
        let has_twins = self.has_twins;
        self.state
            .views
            .iter()
            .map(|view| view.who)
            .zip(self.moves)
            .filter(move |(who, _)| !has_twins || !is_twin(*who))
    }

    fn edges<'m>(&mut self, steps: impl IntoIterator<Item = &'m Move>) -> Vec<Edge> {
        let steps =
            steps.into_iter().filter(|step| !self.has_twins || !step.event.participants().any(is_twin));
        steps
            .map(|step| Edge { result: self.stage.after(self.state, step), steps: vec![step.clone()] })
            .collect()
    }

    pub fn all(&mut self) -> Vec<Edge> {
        self.edges(self.moves.iter().flat_map(|moves| &moves.all))
    }

    /// Whether the moves commute with everybody else's. Sends to a mailbox race for their places in it, and a step
    /// that goes wrong ends the judging of its run.
    fn commutes(&self, moves: &Moves) -> bool {
        let sends = || moves.all.iter().any(|step| step.event.kind == Kind::Send);
        moves.all.iter().all(|step| step.fault.is_none())
            && !(moves.is_at_bound
                || moves.is_too_deep
                || self.stage.options.channels.shares_queues() && sends())
    }

    fn is_closed(&mut self, who: Participant, moves: &Moves) -> bool {
        !moves.all.is_empty() && self.commutes(moves) && self.stage.awaited(self.state, who, moves).is_empty()
    }

    /// `None` if the peer's first step depends on somebody else.
    fn run(&mut self, errand: Errand, so_far: Edge, found: &mut Vec<Edge>) -> Option<()> {
        let (Errand { hub, peer, .. }, state) = (errand, &so_far.result);
        let has_answered = state.letters.iter().any(|letter| (letter.from, letter.to) == (peer, hub));
        let moves = self.stage.moves(state, if has_answered { hub } else { peer });
        let is_next = |step: &&Move| {
            !has_answered
                || step.event.kind == Kind::Crash
                || step.event.kind == Kind::Receive && step.event.peer() == Some(peer)
        };
        let is_free = has_answered
            || self.commutes(&moves)
                && self
                    .stage
                    .awaited(state, peer, &moves)
                    .iter()
                    .all(|other| *other == hub && errand.hub_stands_still);
        let next: Vec<&Move> = moves.all.iter().filter(is_next).collect();
        let is_long =
            so_far.steps.len() >= LONGEST_ERRAND || found.len() >= MOST_ERRANDS && !so_far.steps.is_empty();
        if !is_free || is_long || next.iter().all(|step| step.is_accident()) {
            let is_sound = is_free || !so_far.steps.is_empty();
            found.extend((!so_far.steps.is_empty()).then_some(so_far));
            return is_sound.then_some(());
        }
        for step in next {
            let longer = Edge {
                result: self.stage.after(state, step),
                steps: [&so_far.steps[..], std::slice::from_ref(step)].concat(),
            };
            if has_answered { found.push(longer) } else { self.run(errand, longer, found)? }
        }
        Some(())
    }

    /// The hub's own steps, and for each peer that it awaits, the peer's steps up to its message and the receive.
    fn with_errands(
        &mut self,
        hub: Participant,
        own: &[Move],
        peers: &[Participant],
        hub_stands_still: bool,
    ) -> Option<Vec<Edge>> {
        let keeps_order =
            self.stage.options.channels.order == Order::Fifo && !self.stage.protocol().has_delays();
        let (mut found, has_twins) = (Vec::new(), self.has_twins);
        for &peer in peers.iter().filter(|peer| !has_twins || !is_twin(**peer)) {
            let start = keeps_order.then(|| Edge { steps: Vec::new(), result: self.state.clone() })?;
            self.run(Errand { hub, peer, hub_stands_still }, start, &mut found)?;
        }
        found.extend(self.edges(own));
        Some(found).filter(|found| found.iter().any(|edge| !edge.is_accident()))
    }

    /// What a single role does for one member, if its other threads cannot interfere.
    fn strand(&mut self, hub: Participant, moves: &Moves, member: Participant) -> Option<Vec<Edge>> {
        let (protocol, view) = (self.stage.protocol(), self.state.view(hub));
        let can_be_stopped = protocol[hub.role].may_crash
            || protocol[hub.role].machine.is_some()
            || protocol.sites.iter().any(|site| site.delivery == Delivery::Synchronous);
        if can_be_stopped
            || view.status != Status::Active
            || !self.commutes(moves)
            || moves.outlook.fault.is_some()
        {
            return None;
        }
        let own = self.stage.terms.strand(view.term, hub, member, moves)?;
        let mut awaited = self.stage.awaited(self.state, hub, moves);
        awaited.retain(|other| *other == member);
        self.with_errands(hub, &own, &awaited, false)
    }

    /// Members with little left to do come first, so that few are under way at once.
    pub fn ample(&mut self) -> Option<Vec<Edge>> {
        if self.stage.options.channels.order == Order::Sync {
            return None;
        }
        let (mut members, singles): (Vec<_>, Vec<_>) = self.actors().partition(|(who, _)| who.is_member());
        members.sort_by_key(|(who, _)| self.stage.terms.span(self.state.view(*who).term));
        for &(member, moves) in &members {
            if moves.all.len() == 1 && self.is_closed(member, moves) {
                return Some(self.edges(&moves.all));
            }
            if let Some(edges) = singles.iter().find_map(|(hub, own)| self.strand(*hub, own, member)) {
                return Some(edges);
            }
        }
        let closed = singles
            .iter()
            .filter(|(who, moves)| self.is_closed(*who, moves))
            .min_by_key(|(_, moves)| moves.all.len());
        if let Some((_, moves)) = closed {
            return Some(self.edges(&moves.all));
        }
        for &(hub, moves) in &singles {
            let awaited = self.stage.awaited(self.state, hub, moves);
            if let Some(edges) =
                self.commutes(moves).then(|| self.with_errands(hub, &moves.all, &awaited, true)).flatten()
            {
                return Some(edges);
            }
        }
        let (_, moves) = members.into_iter().find(|(who, moves)| self.is_closed(*who, moves))?;
        Some(self.edges(&moves.all))
    }
}
