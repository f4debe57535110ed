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

    /// Whom the participant listens to, if it is between two rounds of an endless loop and has nothing to say.
    fn clients(&mut self, state: &State, who: Participant) -> Option<Vec<Participant>> {
        let view = *state.view(who);
        let is_idle = view.status == Status::Active
            && !self.may_stop(&view)
            && self.terms.is_between_rounds(view.term, who);
        let outlook = is_idle.then(|| self.moves(state, who).outlook)?;
        let only_listens =
            outlook.barred.is_empty() && outlook.offers.iter().all(|offer| offer.event.kind == Kind::Receive);
        only_listens.then(|| outlook.waits.iter().map(|wait| wait.from).collect())
    }

    /// Whether the participant has work to do. An idle server has none, unless it serves only others like it.
    pub fn is_pending(&mut self, state: &State, who: Participant) -> bool {
        let (mut servers, mut next) = (vec![who], 0);
        while let Some(&server) = servers.get(next) {
            let clients = self
                .clients(state, server)
                .filter(|_| state.letters.iter().all(|letter| letter.to != server));
            let Some(clients) = clients else { return next == 0 && !self.may_stop(state.view(who)) };
            clients
                .into_iter()
                .for_each(|client| servers.extend((!servers.contains(&client)).then_some(client)));
            next += 1;
        }
        true
    }

    /// Whether the participant has nothing to read, and no round of an endless flow to finish.
    pub fn may_pause(&mut self, state: &State, who: Participant) -> bool {
        let view = state.view(who);
        view.status == Status::Active
            && state.letters.iter().all(|letter| letter.to != who)
            && self.terms.may_pause(view.term, who)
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
