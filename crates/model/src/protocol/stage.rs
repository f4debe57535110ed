//! A whole conversation, and how it moves: the participants' terms joined by channels.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::zone::Zone;
use super::{
    Channels, Delivery, Event, Kind, Letter, Offer, Order, Outlook, Participant, Protocol, SiteId, Term,
    Terms,
};
use crate::kernel::{Fault, Model, Value, VariantId};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub channels: Channels,
    /// The most letters from one participant to another that a search follows.
    pub bound: usize,
    /// Whether timers keep to their durations, or may run out at any moment.
    pub is_timed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Active,
    /// It has stopped speaking, but still listens.
    Resting,
    /// For the answer to a synchronous message.
    Awaiting(Participant),
    Crashed,
    /// One of its steps went wrong.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub who: Participant,
    pub term: Term,
    pub status: Status,
}

/// What is left of the protocol after everybody's events together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Run {
    Followed(Term),
    /// There is no flow, or some participants are too far ahead of others to compare them.
    Untracked,
    /// No run of the protocol has these histories.
    Broken,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// Ascending.
    pub views: Vec<View>,
    pub letters: Vec<Letter>,
    pub run: Run,
    pub(super) zone: Zone,
}

/// What the channel does with a move's letter. It tells apart the moves that have one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mishap {
    Lost,
    Duplicated,
    /// A receive takes a letter from beside the queue, which may have its equal at the head.
    Delayed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub event: Event,
    /// The statements that it may be.
    pub sites: SmallVec<[SiteId; 1]>,
    pub mishap: Option<Mishap>,
    pub fault: Option<Fault>,
    /// On a `sync` channel, the receive that goes with this send.
    pub partner: Option<Box<Move>>,
    pub next: Term,
}

/// What one participant can do.
#[derive(Clone, Debug, Default)]
pub struct Moves {
    pub all: Vec<Move>,
    pub outlook: Arc<Outlook>,
    /// A send has been left out, since its channel is at the bound.
    pub is_at_bound: bool,
    /// A step has been left out, since what is left to do keeps growing.
    pub is_too_deep: bool,
}

pub struct Stage<'a> {
    pub terms: Terms<'a>,
    pub options: Options,
    pub(super) has_delays: bool,
    outlooks: FxHashMap<(Term, Participant, Vec<Event>), Arc<Outlook>>,
    stops: FxHashMap<(Term, Participant), bool>,
    /// The span and the forks of the largest term at the start.
    size: (u32, u32),
}

impl State {
    pub fn view(&self, who: Participant) -> &View {
        &self.views[self.position(who)]
    }

    fn position(&self, who: Participant) -> usize {
        self.views.binary_search_by_key(&who, |view| view.who).expect("the participant is in the cast")
    }

    pub fn cast(&self) -> Vec<Participant> {
        self.views.iter().map(|view| view.who).collect()
    }

    pub fn has_failed(&self) -> bool {
        self.views.iter().any(|view| view.status == Status::Failed)
    }
}

impl Mishap {
    /// A delay is none, since the protocol asks for it.
    pub fn is_accident(self) -> bool {
        self != Self::Delayed
    }
}

impl Move {
    fn of(offer: &Offer) -> Self {
        let Offer { event, sites, fault, next, .. } = offer.clone();
        Self { event, sites, fault, next, mishap: None, partner: None }
    }

    pub fn crash(who: Participant) -> Self {
        Self::ending(who, Kind::Crash, Term::SKIP)
    }

    fn ending(who: Participant, kind: Kind, next: Term) -> Self {
        let event = Event::new(who, kind, &[], Default::default());
        Self { event, sites: SmallVec::new(), mishap: None, fault: None, partner: None, next }
    }

    /// Whether the protocol is owed nothing by it: no conversation may need a crash or a loss to get on.
    pub fn is_accident(&self) -> bool {
        self.mishap.is_some_and(Mishap::is_accident) || self.event.kind == Kind::Crash
    }

    /// Only good for finding the same move in another state.
    pub fn renamed(&self, rename: &impl Fn(Participant) -> Participant) -> Self {
        Self { event: self.event.renamed(rename), partner: None, ..self.clone() }
    }

    /// Only good for telling of it.
    pub fn without_sequel(&self) -> Self {
        let partner = self.partner.as_ref().map(|own| own.without_sequel().into());
        Self { next: Term::SKIP, partner, ..self.clone() }
    }

    /// Whether it is the receive of this letter.
    pub fn takes(&self, letter: &Letter) -> bool {
        letter.delayed == (self.mishap == Some(Mishap::Delayed)) && letter.receipt() == self.event
    }

    pub fn with_partner(&self) -> impl Iterator<Item = &Move> {
        std::iter::once(self).chain(self.partner.as_deref())
    }
}

/// The value as a role of another version reads it.
pub fn translated(value: &Value, dialect: &[(VariantId, VariantId)]) -> Value {
    let parts = || value.parts().iter().map(|part| translated(part, dialect));
    match value {
        _ if dialect.is_empty() => value.clone(),
        Value::Variant(id, _) => {
            let own = dialect.iter().find(|(foreign, _)| foreign == id).map_or(*id, |(_, own)| *own);
            Value::Variant(own, parts().collect())
        }
        Value::Tuple(_) => Value::Tuple(parts().collect()),
        Value::List(_) => Value::List(parts().collect()),
        Value::Map(_) => Value::Map(parts().collect()),
        Value::Set(_) => Value::set(parts().collect()),
        _ => value.clone(),
    }
}

impl<'a> Stage<'a> {
    pub fn new(protocol: &'a Protocol, model: &'a Model, options: Options) -> Self {
        let has_delays = protocol.has_delays();
        let terms = Terms::new(protocol, model);
        Self {
            terms,
            options,
            has_delays,
            outlooks: FxHashMap::default(),
            stops: FxHashMap::default(),
            size: (0, 0),
        }
    }

    pub fn protocol(&self) -> &'a Protocol {
        self.terms.protocol
    }

    /// As [`Terms::end_question`].
    pub fn end_question(&mut self) -> Option<()> {
        if self.terms.is_overwhelmed {
            (self.outlooks, self.stops) = Default::default();
        }
        self.terms.end_question()
    }

    /// `None` if it is too much work.
    pub fn bounded<T>(&mut self, question: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.terms.start_question();
        let answer = question(self);
        self.end_question().map(|()| answer)
    }

    /// With at most so many members in a set. `None` if they are too many.
    pub fn start(&mut self, most: u32) -> Option<State> {
        self.bounded(|stage| stage.initial(&stage.protocol().participants(most)))
    }

    /// The cast is ascending.
    pub fn initial(&mut self, cast: &[Participant]) -> State {
        let protocol = self.protocol();
        let mut project = |flow, viewer: Option<Participant>| {
            let term = self.terms.start(flow, viewer, cast);
            let facts = self.terms.facts(term);
            self.size = (self.size.0.max(facts.span), self.size.1.max(facts.forks));
            term
        };
        let view = |&who: &Participant| {
            let flow = protocol[who.role].machine.as_ref().or(protocol.flow.as_ref());
            View {
                who,
                term: flow.map_or(Term::SKIP, |flow| project(flow, Some(who))),
                status: Status::Active,
            }
        };
        let views = cast.iter().map(view).collect();
        let run = protocol.flow.as_ref().map_or(Run::Untracked, |flow| Run::Followed(project(flow, None)));
        State { views, letters: Vec::new(), run, zone: Zone::default() }
    }

    pub fn may_stop(&mut self, view: &View) -> bool {
        let terms = &mut self.terms;
        match view.status {
            Status::Active => *self
                .stops
                .entry((view.term, view.who))
                .or_insert_with(|| terms.may_stop(view.term, view.who)),
            Status::Awaiting(_) => false,
            Status::Resting | Status::Crashed | Status::Failed => true,
        }
    }

    pub fn is_finished(&mut self, state: &State) -> bool {
        state.letters.is_empty() && state.views.iter().all(|view| self.may_stop(view))
    }

    fn outlook(&mut self, view: &View, inbox: Vec<Event>) -> Arc<Outlook> {
        let (View { who, term, .. }, terms) = (*view, &mut self.terms);
        let work_out = |(.., inbox): &(_, _, Vec<Event>)| {
            let mut outlook = terms.outlook(term, who, inbox);
            outlook.offers.iter_mut().for_each(|offer| offer.next = terms.tidied(offer.next, &[who]));
            outlook.offers.retain(|offer| offer.next != Term::FAIL);
            Arc::new(outlook)
        };
        self.outlooks.entry((term, who, inbox)).or_insert_with_key(work_out).clone()
    }

    /// The letter as its receiver reads it.
    pub fn letter(&self, send: &Event, delayed: bool) -> Letter {
        let (letter, dialect) = (Letter::of(send, delayed), &self.protocol()[send.others[0].role].dialect);
        Letter { content: letter.content.iter().map(|value| translated(value, dialect)).collect(), ..letter }
    }

    fn allows(status: Status, event: &Event) -> bool {
        match status {
            Status::Active => true,
            Status::Resting => event.kind == Kind::Receive,
            Status::Awaiting(peer) => {
                event.peer().is_none_or(|from| event.kind == Kind::Receive && from == peer)
            }
            Status::Crashed | Status::Failed => false,
        }
    }

    fn inbox(&self, state: &State, who: Participant) -> Vec<Event> {
        let heads = self.options.channels.heads(&state.letters).filter(|(_, letter)| letter.to == who);
        heads.map(|(_, letter)| letter.receipt()).collect()
    }

    /// What the move sends.
    pub fn letter_of(&self, send: &Move) -> Letter {
        self.letter(&send.event, self.travels(send, Delivery::Delayed))
    }

    fn travels(&self, step: &Move, delivery: Delivery) -> bool {
        step.sites.iter().any(|site| self.protocol()[*site].delivery == delivery)
    }

    pub fn moves(&mut self, state: &State, who: Participant) -> Moves {
        let outlook = self.outlook(state.view(who), self.inbox(state, who));
        self.moves_in(state, who, outlook)
    }

    /// The move with this event, found without working out the others.
    pub fn find(&mut self, state: &State, event: &Event, mishap: Option<Mishap>) -> Option<Move> {
        let (who, is_wanted) = (event.who, |step: &Move| step.event == *event && step.mishap == mishap);
        let moves = match event.kind {
            Kind::Crash => {
                let everybody = state.cast().into_iter();
                return everybody.flat_map(|who| self.moves(state, who).all).find(is_wanted);
            }
            Kind::Receive if !self.inbox(state, who).contains(event) => return None,
            _ if event.kind == Kind::Rest || self.options.is_timed => self.moves(state, who),
            _ => {
                let mut offer = self.terms.after(state.view(who).term, event)?;
                offer.next =
                    Some(self.terms.tidied(offer.next, &[who])).filter(|next| *next != Term::FAIL)?;
                self.moves_in(state, who, Arc::new(Outlook { offers: vec![offer], ..Outlook::default() }))
            }
        };
        moves.all.into_iter().find(is_wanted)
    }

    fn moves_in(&mut self, state: &State, who: Participant, outlook: Arc<Outlook>) -> Moves {
        let view = *state.view(who);
        let mut moves = Moves { outlook: outlook.clone(), ..Moves::default() };

        for offer in outlook.offers.iter().filter(|offer| Self::allows(view.status, &offer.event)) {
            match offer.event.kind {
                _ if self.is_too_deep(offer) => moves.is_too_deep = true,
                Kind::Send if let fault @ Some(_) = self.mixed_delivery(offer) => {
                    moves.all.push(Move { fault, ..Move::of(offer) })
                }
                Kind::Send if offer.fault.is_none() => self.add_sends(state, Move::of(offer), &mut moves),
                _ if self.options.is_timed && self.zone_after(state, &offer.event, &outlook).is_none() => {}
                Kind::Receive if self.has_delays => {
                    let ways = [Some(Mishap::Delayed), None].map(|mishap| Move { mishap, ..Move::of(offer) });
                    moves.all.extend(ways.into_iter().filter(|way| self.taken(state, way).is_some()));
                }
                _ => moves.all.push(Move::of(offer)),
            }
        }
        self.add_endings(&view, &mut moves);
        moves
    }

    /// The position of the letter that the move receives.
    fn taken(&self, state: &State, step: &Move) -> Option<usize> {
        let mut heads = self.options.channels.heads(&state.letters);
        heads.find(|(_, letter)| step.takes(letter)).map(|(position, _)| position)
    }

    /// One send may be several statements, which must then travel alike. A monitor cannot see how it does.
    fn mixed_delivery(&self, offer: &Offer) -> Option<Fault> {
        let mut sites = offer.sites.iter().map(|site| &self.protocol()[*site]);
        let first = sites.next().filter(|_| !self.terms.is_open)?;
        let other = sites.find(|own| own.delivery != first.delivery)?;
        let message = format!(
            "`{}` is `sync` or `delayed` in one branch and not in another, so its sender cannot tell how to send it",
            first.text
        );
        Some(Fault { message, span: other.span, exhausted: false })
    }

    fn is_too_deep(&self, offer: &Offer) -> bool {
        self.terms.span(offer.next) > self.size.0 * (self.options.bound as u32 + 1) + 4
    }

    /// A crash takes the place of a step: nobody could tell it from one that came while waiting.
    fn add_endings(&mut self, view: &View, moves: &mut Moves) {
        let role = &self.protocol()[view.who.role];
        let ending = |kind, fault| Move { fault, ..Move::ending(view.who, kind, view.term) };
        let speaks = |offer: &Offer| offer.event.kind != Kind::Receive;
        let may_rest = role.machine.is_some() && view.status == Status::Active;
        if may_rest && moves.outlook.offers.iter().any(speaks) && self.may_stop(view) {
            moves.all.push(ending(Kind::Rest, None));
        }
        if role.may_crash && !moves.all.is_empty() {
            moves.all.push(ending(Kind::Crash, None));
        }
        if let Some(fault) = &moves.outlook.fault {
            moves.all.push(ending(Kind::Rest, Some(fault.clone())));
        }
    }

    fn add_sends(&mut self, state: &State, send: Move, moves: &mut Moves) {
        let (channels, from, receiver) =
            (self.options.channels, send.event.who, *state.view(send.event.others[0]));
        if receiver.status == Status::Crashed {
            return moves.all.push(send);
        }
        let with = |mishap| Move { mishap: Some(mishap), ..send.clone() };
        if channels.order == Order::Sync {
            let outlook = self.outlook(&receiver, vec![self.letter(&send.event, false).receipt()]);
            let takes = |offer: &&Offer| {
                offer.event.kind == Kind::Receive && Self::allows(receiver.status, &offer.event)
            };
            let Some(receive) = outlook.offers.iter().find(takes).filter(|_| receiver.who != from) else {
                return;
            };
            if self.is_too_deep(receive) {
                return moves.is_too_deep = true;
            }
            moves.all.push(Move { partner: Some(Move::of(receive).into()), ..send.clone() });
            if self.protocol()[receiver.who.role].may_crash {
                moves.all.push(Move::ending(receiver.who, Kind::Crash, receive.next));
            }
        } else {
            let own = state.letters.iter().filter(|letter| letter.act != Letter::FREE_ACTION);
            let waiting = own.filter(|letter| (letter.from, letter.to) == (from, receiver.who));
            if waiting.count() >= self.options.bound {
                return moves.is_at_bound = true;
            }
            moves.all.push(send.clone());
            moves.all.extend(channels.duplicating.then(|| with(Mishap::Duplicated)));
        }
        moves.all.extend(channels.lossy.then(|| with(Mishap::Lost)));
    }

    pub fn after(&mut self, state: &State, step: &Move) -> State {
        let mut next = state.clone();
        if self.options.is_timed {
            let outlook = self.moves(state, step.event.who).outlook;
            next.zone = self.zone_after(state, &step.event, &outlook).expect("the move is in time");
        }
        step.with_partner().for_each(|part| self.take(&mut next, part));
        next
    }

    fn take(&mut self, state: &mut State, step: &Move) {
        let (event, position) = (&step.event, state.position(step.event.who));
        let status = match event.kind {
            _ if step.fault.is_some() => Status::Failed,
            Kind::Crash => Status::Crashed,
            Kind::Rest => Status::Resting,
            Kind::Local | Kind::StartTimer => state.views[position].status,
            Kind::Send if self.travels(step, Delivery::Synchronous) => Status::Awaiting(event.others[0]),
            _ => Status::Active,
        };
        let is_gone = matches!(status, Status::Crashed | Status::Failed);
        state.views[position] =
            View { who: event.who, term: if is_gone { Term::SKIP } else { step.next }, status };
        let channels = self.options.channels;
        match event.kind {
            Kind::Crash => state.letters.retain(|letter| letter.to != event.who),
            Kind::Receive => _ = self.taken(state, step).map(|position| state.letters.remove(position)),
            Kind::Send
                if !is_gone
                    && step.partner.is_none()
                    && state.view(event.others[0]).status != Status::Crashed =>
            {
                let copies = step.mishap.map_or(1, |mishap| if mishap == Mishap::Lost { 0 } else { 2 });
                state.letters.extend(std::iter::repeat_n(self.letter_of(step), copies));
                channels.arrange(&mut state.letters);
            }
            _ => {}
        }
        if let (Run::Followed(term), false) = (state.run, is_gone || event.kind == Kind::Rest) {
            state.run = self.follow(term, event, state);
        }
    }

    fn follow(&mut self, term: Term, event: &Event, state: &State) -> Run {
        let next = self.terms.after(term, event).map_or(Term::FAIL, |offer| offer.next);
        let next = self.terms.tidied(next, &state.cast());
        let (facts, slack) = (self.terms.facts(next).clone(), self.options.bound as u32 + 2);
        match next {
            _ if self.terms.is_doomed(next) => Run::Broken,
            _ if facts.span > self.size.0 * slack + 8 || facts.forks > self.size.1 + 2 * slack => {
                Run::Untracked
            }
            _ => Run::Followed(next),
        }
    }
}
