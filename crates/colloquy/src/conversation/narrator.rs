//! Tells of a conversation in its writer's words: events, a diagram, and who is left waiting for what.

use colloquy_diagram::Sequence;
use colloquy_model::event::{Event, EventKind};
use colloquy_model::kernel::Names;
use colloquy_model::protocol::{
    self, Kind, Letter, Mishap, Move, Participant, Protocol, Run, SiteId, Stage, State, Status,
};
use colloquy_verify::conversation::{Check, Counterexample, Setup};
use indexmap::IndexSet;

use crate::Error;
use crate::source::SourceFile;

const MOST_LANES: usize = 6;
const MOST_CULPRITS: usize = 3;

pub struct Narrator<'a> {
    pub file: &'a SourceFile,
    pub protocol: &'a Protocol,
    pub stage: Stage<'a>,
    /// The letters on their way, each with its id and the statement that sent it.
    pub sent: Vec<(Letter, String, SiteId)>,
    pub messages: usize,
    /// Where the counterexamples start, once one has been told.
    initial: Option<State>,
}

pub fn listed(items: impl IntoIterator<Item = String>, conjunction: &str) -> String {
    let mut items = Vec::from_iter(items.into_iter().collect::<IndexSet<_>>());
    if items.len() > 6 {
        let more = items.len() - 5;
        items.splice(5.., [format!("{more} more")]);
    }
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}

impl<'a> Narrator<'a> {
    pub fn new(file: &'a SourceFile, setup: Setup<'a>) -> Self {
        let stage = Stage::new(setup.protocol, setup.model, setup.options(false));
        Self { file, protocol: setup.protocol, stage, sent: Vec::new(), messages: 0, initial: None }
    }

    pub fn start(&mut self) -> Result<State, Error> {
        self.stage.start(u32::MAX).ok_or_else(|| self.too_large())
    }

    pub fn too_large(&self) -> Error {
        Error::in_file(
            &self.file.path,
            "its roles have too many members, or too many ways to go on, to be run",
        )
    }

    pub fn name(&self, who: Participant) -> String {
        self.protocol.name_of(who)
    }

    pub fn at(&self, site: SiteId) -> String {
        self.file.location(self.protocol[site].span)
    }

    /// Without the id of its message.
    pub fn event(&self, own: &protocol::Event, site: Option<SiteId>) -> Event {
        let names = site.map_or(&[][..], |site| &self.protocol[site].fields);
        let name = |position: usize| names.get(position).cloned().unwrap_or((position + 1).to_string());
        let fields = own
            .content
            .iter()
            .enumerate()
            .map(|(position, value)| (name(position), Names::plain(self.stage.terms.model).json(value)))
            .collect();
        let (mut event, act) = (Event::default(), || self.protocol[own.act].clone());
        event.source = site.map(|site| self.at(site));
        if let Some(peer) = own.peer() {
            let (kind, from, to) = if own.kind == Kind::Send {
                (EventKind::Send, own.who, peer)
            } else {
                (EventKind::Receive, peer, own.who)
            };
            (event.kind, event.from, event.to) = (kind, Some(self.name(from)), Some(self.name(to)));
            (event.act, event.content) = (Some(act()), Some(fields));
        } else {
            event.kind = if own.kind == Kind::Timeout { EventKind::Timeout } else { EventKind::Fire };
            (event.object, event.binding) = (Some(self.name(own.who)), Some(fields));
            event.about = own.others.iter().map(|member| self.name(*member)).collect();
            event.transition = Some(match own.kind {
                Kind::Crash => "crashes".into(),
                Kind::Rest => "stops".into(),
                Kind::StartTimer => format!("starts {}", act().split(" at ").next().unwrap_or_default()),
                _ => act(),
            });
        }
        event.conversation = Some(self.protocol.name.clone());
        event
    }

    /// A send may bring its receive or its loss with it.
    pub fn events(&self, step: &Move) -> Vec<Event> {
        let mut events: Vec<Event> =
            step.with_partner().map(|part| self.event(&part.event, part.sites.first().copied())).collect();
        events[0].duplicated = step.mishap == Some(Mishap::Duplicated);
        if step.mishap == Some(Mishap::Lost) {
            events.push(events[0].clone());
            events[1].kind = EventKind::Loss;
        }
        events
    }

    /// The events with their ids.
    pub fn take(&mut self, step: &Move) -> Vec<Event> {
        let (mut events, mut id) = (self.events(step), None);
        if step.event.kind == Kind::Send {
            self.messages += 1;
            let sent = (self.stage.letter_of(step), format!("m{}", self.messages), step.sites[0]);
            id = Some(sent.1.clone());
            self.sent.extend(std::iter::repeat_n(
                sent,
                usize::from(events.len() == 1) + usize::from(events[0].duplicated),
            ));
        } else if let Some(position) = self.sent.iter().position(|(letter, ..)| step.takes(letter)) {
            id = Some(self.sent.remove(position).1);
        }
        events.iter_mut().for_each(|event| event.id = id.clone());
        events
    }

    pub fn origin(&self, letter: &Letter) -> Option<&(Letter, String, SiteId)> {
        self.sent.iter().find(|(other, ..)| other == letter)
    }

    pub fn letter(&self, letter: &Letter) -> String {
        self.event(&letter.receipt(), self.origin(letter).map(|(.., site)| *site)).label()
    }

    /// What a participant waits for, or why it waits for nothing.
    pub fn situation(&mut self, state: &State, who: Participant) -> String {
        let (view, outlook) = (*state.view(who), self.stage.moves(state, who).outlook);
        let is_heard = |from| !matches!(view.status, Status::Awaiting(peer) if peer != from);
        let waits = outlook.waits.iter().filter(|wait| !wait.is_late && is_heard(wait.from));
        let waits = waits.map(|wait| {
            format!(
                "for `{}` from {} ({})",
                self.protocol[wait.act],
                self.name(wait.from),
                self.at(wait.site)
            )
        });
        let steps = outlook
            .offers
            .iter()
            .filter(|offer| offer.event.kind != Kind::Receive && view.status == Status::Active);
        let steps =
            steps.map(|offer| format!("to {} ({})", self.doing(&offer.event), self.at(offer.sites[0])));
        let barred = outlook
            .barred
            .iter()
            .map(|site| format!("for `{}` to be allowed ({})", self.protocol[*site].text, self.at(*site)));
        match (view.status, listed(waits.chain(steps).chain(barred), "or")) {
            (Status::Crashed, _) => "has crashed".into(),
            (Status::Failed, _) => "has gone wrong".into(),
            (Status::Awaiting(peer), all) if all.is_empty() => {
                format!("waits for an answer from {}", self.name(peer))
            }
            (_, all) if all.is_empty() && self.stage.may_stop(&view) => "has finished".into(),
            (_, all) if all.is_empty() => "has no way to go on".into(),
            (_, all) => format!("waits {all}"),
        }
    }

    pub fn doing(&self, event: &protocol::Event) -> String {
        let label = self.event(event, None).label();
        match (event.kind, event.peer()) {
            (Kind::Send, Some(to)) => format!("send `{label}` to {}", self.name(to)),
            (_, Some(from)) => format!("take `{label}` from {}", self.name(from)),
            (Kind::Timeout, _) => "time out".into(),
            _ => format!("do `{label}`"),
        }
    }

    /// What the protocol would have let the participant do instead.
    fn transgression(&mut self, before: &State, step: &Move) -> String {
        let (who, mut allowed) = (step.event.who, Vec::new());
        if let Run::Followed(term) = before.run {
            let inbox: Vec<_> =
                before.letters.iter().filter(|letter| letter.to == who).map(Letter::receipt).collect();
            allowed = self.stage.terms.outlook(term, who, &inbox).offers;
        }
        allowed.retain(|offer| offer.event != step.event);
        let instead = match listed(allowed.iter().map(|offer| self.doing(&offer.event)), "or") {
            nothing if nothing.is_empty() => String::new(),
            allowed => format!(", only {allowed}"),
        };
        format!(
            "after the other steps, no run of the protocol lets {} {}{instead}",
            self.name(who),
            self.doing(&step.event)
        )
    }

    /// A trace ends once somebody is stuck for good, which may be before the others have come to rest.
    fn idle_hope(&mut self, found: &Counterexample, state: &State) -> Option<String> {
        let stuck = self.name(*found.stuck.first()?);
        let can_move = |who: &Participant| {
            let moves = self.stage.moves(state, *who).all;
            !found.stuck.contains(who) && moves.iter().any(|step| step.event.kind != Kind::Crash)
        };
        let busy = state.cast().into_iter().find(can_move)?;
        Some(format!("{} can still move, but that does not free {stuck}", self.name(busy)))
    }

    /// The events, their diagram, and sentences about where they end.
    pub fn counterexample(
        &mut self,
        check: Check,
        found: &Counterexample,
    ) -> (Vec<Event>, Option<String>, Vec<String>) {
        (self.sent, self.messages) = (Vec::new(), 0);
        let project = || self.stage.initial(&self.protocol.participants(u32::MAX));
        let mut state = self.initial.get_or_insert_with(project).clone();
        state.run = if check == Check::Faithful { state.run } else { Run::Untracked };
        let (mut events, mut before) = (Vec::new(), state.clone());
        for step in &found.steps {
            let own = self
                .stage
                .find(&state, &step.event, step.mishap)
                .expect("a counterexample has been replayed");
            events.extend(self.take(&own));
            before = std::mem::replace(&mut state, before.clone());
            state = self.stage.after(&before, &own);
        }
        let (mut notes, mut culprits, mut left) = (Vec::new(), Vec::new(), Vec::new());
        match (check, found.steps.last()) {
            (Check::Faithful, Some(last)) => notes.push(self.transgression(&before, last)),
            (Check::NoErrors, Some(Move { fault, partner, .. })) => {
                let fault = fault.as_ref().or(partner.as_ref().and_then(|partner| partner.fault.as_ref()));
                notes.extend(
                    fault.map(|fault| format!("{}: {}", self.file.location(fault.span), fault.message)),
                );
            }
            _ => {
                for &who in found.stuck.iter().take(MOST_CULPRITS) {
                    let outlook = self.stage.moves(&state, who).outlook;
                    let peers = outlook.waits.iter().filter(|wait| !wait.is_late).map(|wait| wait.from);
                    notes.push(format!("{} is stuck: it {}", self.name(who), self.situation(&state, who)));
                    culprits.extend([who].into_iter().chain(peers.take(1)));
                }
                for who in culprits.iter().filter(|who| !found.stuck.contains(who)).collect::<IndexSet<_>>() {
                    let mut steps = self.stage.moves(&state, *who).all.into_iter();
                    let situation = match steps.find(|step| step.event.kind == Kind::Receive) {
                        Some(receipt) => format!("has yet to {}", self.doing(&receipt.event)),
                        None => self.situation(&state, *who),
                    };
                    notes.push(format!("{} {situation}", self.name(*who)));
                }
                for letter in found.orphans.iter().take(MOST_CULPRITS) {
                    let (situation, [from, to]) = (
                        self.situation(&state, letter.to),
                        [letter.from, letter.to].map(|who| self.name(who)),
                    );
                    notes.push(format!(
                        "`{}` from {from} is never taken: {to} {situation}",
                        self.letter(letter)
                    ));
                    left.extend(self.origin(letter).map(|(_, id, _)| id.clone()));
                    culprits.extend([letter.from, letter.to]);
                }
                let more = found.stuck.len().saturating_sub(MOST_CULPRITS)
                    + found.orphans.len().saturating_sub(MOST_CULPRITS);
                notes.extend((more > 0).then(|| format!("and {more} more of the kind")));
                notes.extend(self.idle_hope(found, &state));
                notes.extend(notes.is_empty().then(|| "from here on, the conversation can never end".into()));
            }
        }
        notes.extend(self.cure(check, found, &state).map(|cure| format!("likely cure: {cure}")));
        let recent = found.steps.iter().rev().flat_map(|step| step.event.participants());
        let mut shown: IndexSet<Participant> =
            state.cast().into_iter().filter(|who| !who.is_member()).chain(culprits).collect();
        let (least, everyone) = (shown.len(), recent.collect::<IndexSet<_>>());
        shown.extend(&everyone);
        shown.truncate(least.max(MOST_LANES));
        let hidden = everyone.iter().filter(|who| !shown.contains(*who)).count();
        let shown: IndexSet<String> = shown.into_iter().map(|who| self.name(who)).collect();
        let sends = events.iter_mut().filter(|event| event.kind == EventKind::Send);
        sends.for_each(|send| send.orphaned = send.id.as_ref().is_some_and(|id| left.contains(id)));
        let mut diagram = Sequence::of_trace("", &events, |name| shown.contains(name)).terminal();
        diagram.extend(
            (hidden > 0).then(|| format!("     (the steps of {hidden} other agents are left out)\n")),
        );
        let diagram = (!events.is_empty()).then_some(diagram);
        (events, diagram, notes)
    }
}
