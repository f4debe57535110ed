//! Participants who can be seen never to move again, whatever the others go on to do.

use super::{Kind, Letter, Moves, Order, Participant, Stage, State, Status};

#[derive(Clone, Debug, Default)]
pub struct Standstill {
    /// All who never move again.
    pub still: Vec<Participant>,
    /// Those of them who have work pending.
    pub stuck: Vec<Participant>,
    /// The letters at the heads of their queues.
    pub orphans: Vec<Letter>,
}

impl Stage<'_> {
    /// Those whose steps from now on could give the participant a move that it does not have.
    pub fn awaited(&mut self, state: &State, who: Participant, moves: &Moves) -> Vec<Participant> {
        let mut senders: Vec<Participant> = moves.outlook.waits.iter().map(|wait| wait.from).collect();
        senders.dedup();
        senders.retain(|&from| {
            let sender = state.view(from);
            let is_blocked = !self.has_delays && self.options.channels.is_blocked(&state.letters, from, who);
            let is_heard = !matches!(state.view(who).status, Status::Awaiting(peer) if peer != from);
            is_heard
                && !is_blocked
                && (sender.status == Status::Failed || self.terms.may_send(sender.term, from, who))
        });
        senders
    }

    /// Whether the participant has work to do. A server between two requests has none, once its clients have none.
    pub fn is_pending(&mut self, state: &State, who: Participant) -> bool {
        self.is_pending_for(state, who, &mut Vec::new())
    }

    fn is_pending_for(&mut self, state: &State, who: Participant, servers: &mut Vec<Participant>) -> bool {
        let view = *state.view(who);
        if self.may_stop(&view) {
            return false;
        }
        if servers.contains(&who)
            || view.status != Status::Active
            || !self.terms.is_between_rounds(view.term, who)
        {
            return true;
        }
        let outlook = self.moves(state, who).outlook;
        servers.push(who);
        let is_pending = outlook.offers.iter().any(|offer| offer.event.kind != Kind::Receive)
            || outlook.waits.is_empty()
            || outlook.waits.iter().any(|wait| self.is_pending_for(state, wait.from, servers));
        servers.pop();
        is_pending
    }

    /// `moves` has those of each view.
    pub fn standstill(&mut self, state: &State, moves: &[Moves]) -> Standstill {
        let mut waiting = Vec::new();
        for (view, own) in state.views.iter().zip(moves) {
            let is_held_back = own.is_at_bound || own.is_too_deep || view.status == Status::Failed;
            if own.all.is_empty() && !is_held_back {
                let mut others = self.awaited(state, view.who, own);
                if self.options.channels.order == Order::Sync {
                    others.extend(own.outlook.offers.iter().filter_map(|offer| offer.event.peer()));
                }
                waiting.push((view.who, others));
            }
        }
        let mut still = Vec::new();
        while still.len() != waiting.len() {
            still = waiting.iter().map(|(who, _)| *who).collect();
            waiting.retain(|(_, others)| others.iter().all(|other| still.binary_search(other).is_ok()));
        }
        let stuck = still.iter().copied().filter(|who| self.is_pending(state, *who)).collect();
        let heads = self.options.channels.heads(&state.letters).map(|(_, letter)| letter);
        let orphans = heads.filter(|letter| still.binary_search(&letter.to).is_ok()).cloned().collect();
        Standstill { still, stuck, orphans }
    }
}
