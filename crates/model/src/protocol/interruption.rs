//! Projects `within`, `try` and `interrupt`, which lower to alarms: one flag for each participant.
//!
//! The owner's alarm is raised by its timeout, its `fail` or its interrupting message. One whose alarm is
//! raised does nothing more in the block, beyond finishing its reaction to a message, and so raises the alarm of whoever waits for it in vain. Everyone
//! else carries on, and what they send to one who has left is late.

use super::action::Casting;
use super::project::Projection;
use super::term::{FlagUse, Node};
use super::{
    Action, Event, Flow, Guarded, GuardedId, Kind, Label, Message, Name, Operand, Participant, Term, Trigger,
    Work,
};

/// Leaves a loop whose guarded block has been given up.
pub(super) const ABANDONED: Label = Label((1 << 30) - 2);

impl<'a> Projection<'_, 'a> {
    /// A viewer follows the others' alarms too. Where threads can raise them unseen, it never rules that out.
    fn alarm(&mut self, block: GuardedId, who: Participant, usage: FlagUse) -> Term {
        let (own, viewer) = (&self.protocol[block], self.context.viewer.unwrap_or(who));
        let is_followed = viewer == who
            || own.is_sequential
            || usage == FlagUse::Test(false) && who == self.resolve(own.owner);
        if is_followed { self.flag(own.alarm, viewer, who, usage) } else { Term::SKIP }
    }

    /// The blocks that the participant may have left by now.
    fn left_by(&self, who: Participant) -> Vec<GuardedId> {
        self.context
            .guarded
            .iter()
            .filter(|(_, left)| left.contains(&who.role))
            .map(|(block, _)| *block)
            .collect()
    }

    fn may_leave(&mut self, block: GuardedId, who: Participant) {
        for (_, left) in self.context.guarded.iter_mut().filter(|(other, _)| *other == block) {
            if let Err(position) = left.binary_search(&who.role) {
                left.insert(position, who.role);
            }
        }
    }

    fn reacting(&mut self, block: GuardedId, usage: FlagUse) -> Term {
        let owner = self.resolve(self.protocol[block].owner);
        self.flag(self.protocol[block].reacting, self.context.viewer.unwrap_or(owner), owner, usage)
    }

    /// Notes that an owner, or every owner, starts or stops reacting to a message in the thread at hand.
    pub(super) fn react(&mut self, who: Option<Participant>, starts: bool) -> Term {
        let mut blocks = self.context.threaded.clone();
        blocks.retain(|block| who.is_none_or(|who| who == self.resolve(self.protocol[*block].owner)));
        let marks: Vec<Term> =
            blocks.into_iter().map(|block| self.reacting(block, FlagUse::Set(starts))).collect();
        self.terms.all(marks)
    }

    /// One of several threads, any of which may give up the blocks around them.
    pub(super) fn thread<'f>(&mut self, flows: impl IntoIterator<Item = &'f Flow>) -> Term {
        let mut blocks: Vec<GuardedId> = self.context.guarded.iter().map(|(block, _)| *block).collect();
        blocks.retain(|block| !matches!(self.protocol[*block].trigger, Trigger::Interrupt(..)));
        let outer = std::mem::replace(&mut self.context.threaded, blocks);
        let parts = self.flows(flows);
        let (term, blocks) = (self.terms.all(parts), std::mem::replace(&mut self.context.threaded, outer));
        let flags = blocks
            .into_iter()
            .flat_map(|block| [self.protocol[block].reacting, self.protocol[block].overdue]);
        flags.fold(term, |term, flag| self.terms.scope(flag, Vec::new(), term))
    }

    /// A thread for each member. Any of them can make a single role leave, but only its own a member, unless
    /// members talk to each other.
    pub(super) fn threads(
        &mut self,
        placeholder: Participant,
        members: &[Participant],
        body: &Flow,
    ) -> Vec<Term> {
        let protocol = self.protocol;
        let is_another =
            |part: &Flow| matches!(part, Flow::Each { member, .. } if member.role == placeholder.role);
        if protocol.any(body, is_another)
            || self.context.bound.iter().any(|(other, _)| other.role == placeholder.role)
        {
            self.anticipate(body);
        }
        let start = self.context.guarded.clone();
        let project = |projection: &mut Self, member: Participant| {
            for ((_, left), (_, earlier)) in projection.context.guarded.iter_mut().zip(&start) {
                left.retain(|role| *role != member.role || earlier.contains(role));
            }
            projection.context.bound.push((placeholder, member));
            let thread = projection.thread([body]);
            projection.context.bound.pop();
            thread
        };
        let mut before = Vec::new();
        while let Some(first) = members.first().filter(|_| before != self.context.guarded) {
            before = self.context.guarded.clone();
            project(self, *first);
        }
        members.iter().map(|member| project(self, *member)).collect()
    }

    fn overdue(&mut self, block: GuardedId, usage: FlagUse) -> Term {
        let owner = self.resolve(self.protocol[block].owner);
        let witness =
            self.context.viewer.filter(|viewer| *viewer != owner && self.context.threaded.contains(&block));
        witness.map_or(Term::SKIP, |viewer| self.flag(self.protocol[block].overdue, viewer, owner, usage))
    }

    fn has_left(&mut self, block: GuardedId, who: Participant, wanted: bool) -> Term {
        let alarm = self.alarm(block, who, FlagUse::Test(wanted));
        if !self.context.threaded.contains(&block) || who != self.resolve(self.protocol[block].owner) {
            return alarm;
        }
        let (busy, idle) =
            (self.reacting(block, FlagUse::Test(true)), self.reacting(block, FlagUse::Test(false)));
        let known = self.overdue(block, if wanted { FlagUse::Set(true) } else { FlagUse::Test(false) });
        let by_alarm = self.terms.all([idle, known, alarm]);
        if wanted { by_alarm } else { self.terms.alt([busy, by_alarm]) }
    }

    fn is_inside(&mut self, who: Participant) -> Term {
        let tests: Vec<Term> =
            self.left_by(who).into_iter().map(|block| self.has_left(block, who, false)).collect();
        self.terms.all(tests)
    }

    /// The single roles and the bound members who may have left a block.
    fn leavers(&self, position: usize) -> Vec<Participant> {
        let singles = self.context.cast.iter().filter(|who| !who.is_member());
        let all = singles
            .chain(self.context.viewer.iter().filter(|who| who.is_member()))
            .chain(self.context.bound.iter().map(|(_, member)| member))
            .copied();
        all.filter(|who| self.context.guarded[position].1.contains(&who.role)).collect()
    }

    fn nobody_has_left(&mut self, position: usize) -> Term {
        let block = self.context.guarded[position].0;
        let tests: Vec<Term> = self
            .leavers(position)
            .into_iter()
            .map(|who| self.alarm(block, who, FlagUse::Test(false)))
            .collect();
        self.terms.all(tests)
    }

    fn is_given_up(&mut self, block: GuardedId) -> Term {
        self.alarm(block, self.resolve(self.protocol[block].owner), FlagUse::Test(true))
    }

    /// Notes who may leave in a flow whose statements can come in any order, or again.
    pub(super) fn anticipate(&mut self, flow: &Flow) {
        let protocol = self.protocol;
        let mut before = Vec::new();
        while before != self.context.guarded {
            before = self.context.guarded.clone();
            protocol.walk(flow, &mut |part| match part {
                Flow::Message(message) => self.note_message(message.from(), message.to()),
                Flow::Wait(block) => self.may_leave(*block, protocol[*block].owner),
                Flow::Fail => {
                    before.iter().for_each(|(block, _)| self.may_leave(*block, protocol[*block].owner))
                }
                _ => {}
            });
        }
    }

    fn note_message(&mut self, from: Participant, to: Participant) {
        self.left_by(from).into_iter().chain(self.timers_of(to)).for_each(|block| self.may_leave(block, to));
    }

    fn timers_of(&self, who: Participant) -> Vec<GuardedId> {
        let is_timer =
            |block: &Guarded| matches!(block.trigger, Trigger::Timer(_)) && block.owner.role == who.role;
        self.context
            .guarded
            .iter()
            .map(|(block, _)| *block)
            .filter(|block| is_timer(&self.protocol[*block]))
            .collect()
    }

    /// Alternatives: what happens in one does not make anybody leave in another.
    pub(super) fn apart<'f>(&mut self, branches: impl IntoIterator<Item = &'f Flow>) -> Vec<Term> {
        let (before, mut after) = (self.context.guarded.clone(), Vec::new());
        let project = |branch| {
            let term = self.flow(branch);
            after.extend(std::mem::replace(&mut self.context.guarded, before.clone()));
            term
        };
        let terms = branches.into_iter().map(project).collect();
        for (block, left) in after {
            left.into_iter().for_each(|role| self.may_leave(block, Participant::single(role)));
        }
        terms
    }

    /// The term, unless the participant has left; then what `instead` gives for the block that it has left.
    fn unless_left(
        &mut self,
        who: Participant,
        term: Term,
        mut instead: impl FnMut(&mut Self, GuardedId) -> Term,
    ) -> Term {
        let inside = self.is_inside(who);
        let mut options = vec![self.terms.seq(inside, term)];
        for block in self.left_by(who) {
            let (has_left, instead) = (self.has_left(block, who, true), instead(self, block));
            options.push(self.terms.seq(has_left, instead));
        }
        self.terms.alt(options)
    }

    pub(super) fn local(&mut self, action: &Action) -> Term {
        let term = self.action(action);
        self.unless_left(self.resolve(action.event.who), term, |_, _| Term::SKIP)
    }

    fn time_out(&mut self, block: GuardedId) -> Term {
        let Guarded { owner, act, alarm, site, .. } = self.protocol[block];
        if !self.sees(self.resolve(owner)) {
            let marks = [
                self.alarm(block, self.resolve(owner), FlagUse::Set(true)),
                self.overdue(block, FlagUse::Set(true)),
            ];
            return self.terms.all(marks);
        }
        self.action(&Action::new(
            Event::new(owner, Kind::Timeout, &[], act),
            site,
            vec![Work::Set(alarm, Operand::of(true))],
        ))
    }

    /// A timer's owner drops the members whom it has not heard.
    fn unheard(&mut self, block: GuardedId, member: Participant) -> Term {
        let is_timed = matches!(self.protocol[block].trigger, Trigger::Timer(_));
        let is_own = self.resolve(self.protocol[block].owner) == member;
        if is_timed && member.is_member() && !is_own { self.drop(member) } else { Term::SKIP }
    }

    /// Where both ends are in view, the receive waits for its own send.
    fn end_of(&mut self, message: &Message, action: &Action) -> Term {
        let (mut action, post) = (action.clone(), Name::of(message.post));
        if self.sees(self.resolve(message.from())) && self.sees(self.resolve(message.to())) {
            match action.event.kind {
                Kind::Send => action.work.push(Work::Post(message.to(), post)),
                _ => action.work.insert(0, Work::Posted(Operand::Name(post))),
            }
        }
        self.action(&action)
    }

    fn late(&mut self, message: &Message, block: GuardedId) -> Term {
        let is_owner = self.resolve(self.protocol[block].owner) == self.resolve(message.to());
        let dropped = if is_owner { self.unheard(block, self.resolve(message.from())) } else { Term::SKIP };
        let handled = message.late.iter().find(|(other, ..)| *other == block).map_or(
            Term::SKIP,
            |(_, action, handler)| {
                let (receive, handler) = (self.end_of(message, action), self.in_background(handler));
                let thread = self.terms.seq(receive, handler);
                self.terms.detached(thread)
            },
        );
        self.terms.seq(dropped, handled)
    }

    /// One who waits for a sender that has left the block leaves it too, unless a timer of its own in there runs out first.
    fn in_vain(&mut self, block: GuardedId, from: Participant, to: Participant) -> Term {
        let mut ways = vec![self.alarm(block, to, FlagUse::Set(true))];
        for timer in self.timers_of(to) {
            if timer > block && self.resolve(self.protocol[timer].owner) == to {
                let steps = [self.is_inside(to), self.time_out(timer), self.unheard(timer, from)];
                ways.push(self.terms.all(steps));
            }
        }
        self.terms.alt(ways)
    }

    pub(super) fn message(&mut self, message: &Message) -> Term {
        let (from, to) = (self.resolve(message.from()), self.resolve(message.to()));
        let (receive, waits, reacts) =
            (self.end_of(message, &message.receive), self.react(Some(to), false), self.react(Some(to), true));
        let mut arrivals = vec![self.terms.seq(receive, reacts)];
        let timers = self.timers_of(to).into_iter();
        for block in
            timers.filter(|block| self.resolve(self.protocol[*block].owner) == to).collect::<Vec<_>>()
        {
            let (timeout, late) = (self.time_out(block), self.late(message, block));
            arrivals.push(self.terms.seq(timeout, late));
        }
        let (send, arrival) = (self.end_of(message, &message.send), self.terms.alt(arrivals));
        let arrival = self.unless_left(to, arrival, |projection, block| projection.late(message, block));
        let sent = self.terms.seq(send, arrival);
        let term = self.unless_left(from, sent, |projection, block| {
            if projection.resolve(projection.protocol[block].owner) != to {
                return projection.in_vain(block, from, to);
            }
            let (given_up, dropped) = (projection.is_given_up(block), projection.unheard(block, from));
            projection.terms.seq(given_up, dropped)
        });
        self.note_message(from, to);
        self.terms.seq(waits, term)
    }

    pub(super) fn failure(&mut self) -> Term {
        let block = self.context.guarded.last().expect("the compiler keeps `fail` inside a guarded block").0;
        self.may_leave(block, self.protocol[block].owner);
        let (own, member) = (&self.protocol[block], self.context.bound.last().map(|(_, member)| *member));
        let owner = self.resolve(own.owner);
        let witness = self.context.viewer.filter(|viewer| {
            *viewer != owner && (own.is_sequential || member.is_none_or(|member| member == *viewer))
        });
        let raised =
            witness.map_or(Term::SKIP, |viewer| self.flag(own.alarm, viewer, owner, FlagUse::Set(true)));
        let dropped = member.map_or(Term::SKIP, |member| self.unheard(block, member));
        let stops = self.react(Some(owner), false);
        self.terms.all([stops, raised, dropped])
    }

    pub(super) fn wait(&mut self, block: GuardedId) -> Term {
        let owner = self.resolve(self.protocol[block].owner);
        let timers: Vec<Term> = self.timers_of(owner).into_iter().map(|timer| self.time_out(timer)).collect();
        let timeout = self.terms.alt(timers);
        let waited = self.unless_left(owner, timeout, |_, _| Term::SKIP);
        self.note_message(owner, owner);
        let member = self.context.bound.last().map(|(_, member)| *member);
        let dropped = member.map_or(Term::SKIP, |member| self.unheard(block, member));
        let stops = self.react(Some(owner), false);
        self.terms.all([stops, waited, dropped])
    }

    /// A jump out of a guarded block is made only if the block has not been given up.
    pub(super) fn jump(&mut self, label: Label) -> Term {
        let outside =
            self.catches.iter().rev().find(|(other, _)| *other == label).map_or(0, |(_, depth)| *depth);
        let mut term = self.terms.jump(label);
        for position in outside..self.context.guarded.len() {
            let block = self.context.guarded[position].0;
            if !self.context.guarded[position].1.is_empty() {
                let (going, given_up) = (self.nobody_has_left(position), self.is_given_up(block));
                let exit = self.terms.jump(self.protocol[block].exit);
                let options = [self.terms.seq(going, term), self.terms.seq(given_up, exit)];
                term = self.terms.alt(options);
            }
        }
        term
    }

    /// Whether a block can be given up during the flow, with no word of that to the viewer.
    fn may_end_unseen(&mut self, flow: &Flow) -> bool {
        let untouched = self.context.guarded.iter().map(|(block, _)| (*block, Vec::new())).collect();
        let earlier = std::mem::replace(&mut self.context.guarded, untouched);
        self.anticipate(flow);
        let during = std::mem::replace(&mut self.context.guarded, earlier);
        during.into_iter().any(|(block, left)| {
            let is_other = |who| !self.sees(self.resolve(who));
            match &self.protocol[block].trigger {
                Trigger::Interrupt(message, _) => is_other(message.from()) && is_other(message.to()),
                _ => !left.is_empty() && is_other(self.protocol[block].owner),
            }
        })
    }

    /// A loop that only a jump ends. To rest in it, one must know that no block around it has been given up.
    pub(super) fn looped(&mut self, round: Term, flow: &Flow) -> Term {
        let tests = Vec::from_iter((0..self.context.guarded.len()).map(|at| self.nobody_has_left(at)));
        let (kept, idle_round) = match flow.jumps().is_empty() {
            false => (Term::SKIP, Term::FAIL),
            true if self.may_end_unseen(flow) => (self.terms.all(tests), self.terms.jump(ABANDONED)),
            true => (self.terms.all(tests), round),
        };
        let forever = self.terms.intern(Node::Forever(idle_round));
        let resting = self.terms.seq(kept, forever);
        self.endless(round, flow, resting)
    }

    /// A loop in a block that has been given up may end before any round, and all who take part then leave.
    pub(super) fn endless(&mut self, round: Term, flow: &Flow, afterwards: Term) -> Term {
        let mut options = vec![round];
        for position in 0..self.context.guarded.len() {
            let block = self.context.guarded[position].0;
            if self.context.guarded[position].1.is_empty() {
                continue;
            }
            let actors = self.protocol.actors(flow);
            actors.iter().for_each(|actor| self.may_leave(block, *actor));
            let owner = self.resolve(self.protocol[block].owner);
            let mut steps = vec![self.is_given_up(block)];
            for who in self.leavers(position) {
                if who != owner && actors.iter().any(|actor| self.context.all(*actor).contains(&who)) {
                    steps.push(self.alarm(block, who, FlagUse::Set(true)));
                }
            }
            steps.push(self.terms.jump(ABANDONED));
            options.push(self.terms.all(steps));
        }
        let round = self.terms.alt(options);
        let rounds = self.terms.star(round);
        let whole = self.terms.seq(rounds, afterwards);
        self.terms.catch(ABANDONED, whole)
    }

    pub(super) fn guarded(&mut self, block: GuardedId, body: &Flow, otherwise: &Flow) -> Term {
        let own: &'a Guarded = &self.protocol[block];
        let start = match own.trigger {
            Trigger::Timer(_) => self.local(&Action::new(
                Event::new(own.owner, Kind::StartTimer, &[], own.act),
                own.site,
                Vec::new(),
            )),
            _ => Term::SKIP,
        };
        self.context.guarded.push((block, Vec::new()));
        if let Trigger::Interrupt(message, _) = &own.trigger {
            [message.from(), message.to()].into_iter().for_each(|who| self.may_leave(block, who));
        }
        let body = self.flow(body);
        let (body, kept) =
            (self.terms.catch(own.exit, body), self.nobody_has_left(self.context.guarded.len() - 1));
        let can_be_given_up = self.context.guarded.pop().is_some_and(|(_, left)| !left.is_empty());
        let whole = match &own.trigger {
            Trigger::Interrupt(message, done) => {
                // Only the owner's own view knows when it sees nothing left to interrupt.
                let owner = self.resolve(own.owner);
                let [is_done, not_done] = [FlagUse::Set(true), FlagUse::Test(false)].map(|usage| {
                    if self.context.viewer.is_some() {
                        self.flag(*done, owner, owner, usage)
                    } else {
                        Term::SKIP
                    }
                });
                let steps = [not_done, self.message(message), self.flow(otherwise)];
                let (interrupted, body) = (self.terms.all(steps), self.terms.seq(body, is_done));
                let interruption = self.terms.alt([kept, interrupted]);
                let both = self.terms.par(vec![body, interruption]);
                self.terms.scope(*done, Vec::new(), both)
            }
            _ if can_be_given_up => {
                let (given_up, otherwise) = (self.is_given_up(block), self.flow(otherwise));
                let otherwise = self.terms.seq(given_up, otherwise);
                let ending = self.terms.alt([kept, otherwise]);
                self.terms.all([start, body, ending])
            }
            _ => self.terms.seq(start, body),
        };
        self.terms.scope(own.alarm, Vec::new(), whole)
    }
}
