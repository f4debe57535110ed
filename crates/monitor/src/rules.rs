//! Expectations: what rules remember of earlier events, and what they still wait for.
//!
//! All of it is filed by the rule and the values of its key, so an event meets only what concerns it.

mod report;
mod seen;

use std::collections::BTreeSet;

use colloquy_model::meaning::{Calc, Datum, Direction, Expectation, Meaning, Party, Pattern, Record, Rule};
use colloquy_model::protocol::RoleId;
use compact_str::CompactString;
use seen::{Seen, gathered, joined, unify};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::files::Files;
use crate::observer::{Alarm, Route, Scene, Subject, Values};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Obligation {
    binding: Values,
    /// One bit for each expectation of the head.
    met: u32,
    failed: u32,
    line: u64,
    time: Option<i64>,
    /// The ends of the message that raised it.
    from: CompactString,
    to: CompactString,
    /// Its conversation, if the rule spans them.
    origin: CompactString,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory(Files<(usize, Values), Bucket>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Bucket {
    seen: Vec<Seen>,
    pending: SmallVec<[Obligation; 1]>,
}

/// One rule at work.
struct Judge<'j, 's> {
    scene: &'j mut Scene<'s>,
    index: usize,
    rule: &'s Rule,
    /// Matches of events that have been used up, which are filed under other keys.
    spent: Vec<Seen>,
}

impl Obligation {
    fn is_open(&self, index: usize) -> bool {
        (self.met | self.failed) >> index & 1 == 0
    }

    /// An expected event has come, or can come no more.
    fn decide(&mut self, index: usize, expectation: &Expectation, has_happened: bool) {
        *if has_happened == expectation.is_negative { &mut self.failed } else { &mut self.met } |= 1 << index;
    }

    fn deadline(&self, expectation: &Expectation) -> Option<i64> {
        let stated = |limit: &Calc| {
            if let Ok(Datum::Time(time)) = limit.value(&self.binding) { Some(time) } else { None }
        };
        let within = self.time.zip(expectation.within).map(|(time, within)| time.saturating_add(within));
        expectation.deadlines.iter().filter_map(stated).chain(within).min()
    }

    fn next_deadline(&self, rule: &Rule) -> Option<i64> {
        rule.head
            .iter()
            .enumerate()
            .filter(|(index, _)| self.is_open(*index))
            .filter_map(|(_, own)| self.deadline(own))
            .min()
    }

    /// `None` while it may still go either way.
    fn is_fulfilled(&self, rule: &Rule) -> Option<bool> {
        let (mut first, mut verdict) = (0, Some(false));
        for alternative in rule.head.chunk_by(|left, right| left.alternative == right.alternative) {
            let bits = (u32::MAX >> (32 - alternative.len())) << first;
            if self.met & bits == bits {
                return Some(true);
            }
            (first, verdict) = (first + alternative.len(), verdict.filter(|_| self.failed & bits != 0));
        }
        verdict
    }
}

impl<'j, 's> Judge<'j, 's> {
    fn new(scene: &'j mut Scene<'s>, index: usize) -> Self {
        Self { rule: &scene.meaning.rules[index], scene, index, spent: Vec::new() }
    }

    fn holds(&mut self, guard: &Option<Calc>, binding: &[Datum]) -> bool {
        let holds = guard.as_ref().map_or(Ok(true), |guard| guard.holds(binding));
        holds.map_err(|_| self.scene.findings.mismatches.push(Subject::Rule(self.index))) == Ok(true)
    }

    fn bind(
        &self,
        pattern: &Pattern,
        ends: Option<[RoleId; 2]>,
        record: &Record,
        binding: &mut [Datum],
    ) -> Option<()> {
        for (end, party, agent) in [(0, &pattern.from, &record.from), (1, &pattern.to, &record.to)] {
            let fits = match party {
                Party::Anybody => true,
                Party::Named(name)
                    if ends.is_some_and(|ends| self.scene.meaning.roles[ends[end].index()] == *name) =>
                {
                    true
                }
                Party::Named(name) => self.scene.cast.plays(self.scene.meaning, agent, name),
                Party::Variable(variable) => {
                    !agent.is_empty()
                        && unify(&mut binding[*variable], &Datum::name(&self.scene.meaning.agent(agent)))
                }
            };
            fits.then_some(())?;
        }
        for &(field, variable) in &pattern.fields {
            let fits = match &record.fields[field] {
                Datum::Absent => false,
                Datum::Text(name) if self.rule.agents.contains(&variable) => {
                    unify(&mut binding[variable], &Datum::name(&self.scene.meaning.agent(name)))
                }
                value => unify(&mut binding[variable], value),
            };
            fits.then_some(())?;
        }
        let time = pattern.time.zip(record.time);
        time.is_none_or(|(variable, time)| unify(&mut binding[variable], &Datum::Time(time))).then_some(())
    }

    fn answers(&mut self, obligation: &Obligation, expectation: &Expectation, seen: &Seen) -> bool {
        let apart = obligation.time.zip(seen.time).map_or(0, |(then, now)| now.abs_diff(then));
        let guards = [&expectation.patterns[seen.pattern].guard, &expectation.guard];
        match guards {
            _ if expectation.within.is_some_and(|within| apart > within as u64) => false,
            [None, None] => obligation
                .binding
                .iter()
                .zip(&seen.binding)
                .all(|(own, other)| own == other || [own, other].contains(&&Datum::Absent)),
            _ => joined(&obligation.binding, &seen.binding)
                .is_some_and(|both| guards.iter().all(|guard| self.holds(guard, &both))),
        }
    }

    /// Reports it if it is broken, and says whether it is still open.
    fn lasts(&mut self, obligation: &Obligation, culprit: Option<&Record>) -> bool {
        let verdict = obligation.is_fulfilled(self.rule);
        if verdict == Some(false) {
            self.report(obligation, culprit);
        }
        verdict.is_none()
    }

    fn expire(&self, obligation: &mut Obligation, now: Option<i64>) {
        for (index, expectation) in self.rule.head.iter().enumerate() {
            let is_over =
                now.is_none_or(|now| obligation.deadline(expectation).is_some_and(|deadline| deadline < now));
            if obligation.is_open(index) && is_over {
                obligation.decide(index, expectation, false);
            }
        }
    }

    /// Every way to complete the body with earlier events.
    fn completions(&self, bucket: &Bucket, new: &Seen) -> SmallVec<[Values; 1]> {
        let mut ways: SmallVec<[Values; 1]> = smallvec![new.binding.clone()];
        for slot in (0..self.rule.body.len()).filter(|slot| *slot != new.slot) {
            let earlier = || bucket.seen.iter().filter(|seen| seen.slot == slot);
            ways = ways
                .iter()
                .flat_map(|binding| earlier().filter_map(|seen| joined(binding, &seen.binding)))
                .collect();
        }
        ways
    }

    fn trigger(&mut self, bucket: &mut Bucket, binding: Values, record: &Record) -> Option<i64> {
        let rule = self.rule;
        (rule.body.iter().all(|pattern| self.holds(&pattern.guard, &binding))
            && self.holds(&rule.guard, &binding))
        .then_some(())?;
        self.scene.findings.triggered.push(Subject::Rule(self.index));
        let Record { line, time, ref from, ref to, .. } = *record;
        let (origin, mut used) = (
            if rule.spans_conversations { record.conversation.clone() } else { CompactString::default() },
            Vec::new(),
        );
        let mut obligation =
            Obligation { binding, met: 0, failed: 0, line, time, from: from.clone(), to: to.clone(), origin };
        for (index, expectation) in
            rule.head.iter().enumerate().filter(|(_, own)| own.direction != Direction::Later)
        {
            let mut is_answer = |seen: &Seen| {
                seen.slot == rule.body.len() + index && self.answers(&obligation, expectation, seen)
            };
            // An event that serves this trigger already spares another.
            let is_chosen = |seen: &Seen| {
                !seen.kin.is_empty()
                    && used.iter().any(|(number, at): &(_, usize)| {
                        *number == expectation.alternative && bucket.seen[*at].kin == seen.kin
                    })
            };
            let found = used
                .first()
                .and_then(|_| bucket.seen.iter().position(|seen| is_chosen(seen) && is_answer(seen)));
            let found = found.or_else(|| bucket.seen.iter().position(is_answer));
            used.extend(
                found.filter(|_| expectation.once).map(|position| (expectation.alternative, position)),
            );
            if found.is_some() || expectation.direction == Direction::Earlier {
                obligation.decide(index, expectation, found.is_some());
            }
        }
        if time.is_some() {
            self.expire(&mut obligation, time);
        }
        if !used.is_empty() {
            // Only the alternative that is relied on uses its events up: one that is met, or else one that may be.
            let all = |number: &usize, bits: u32| {
                rule.head
                    .iter()
                    .enumerate()
                    .all(|(index, own)| own.alternative != *number || bits >> index & 1 == 1)
            };
            let numbers = || rule.head.iter().map(|own| own.alternative);
            let chosen = numbers()
                .find(|number| all(number, obligation.met))
                .or(numbers().find(|number| all(number, !obligation.failed)));
            let relied_on = used.iter().filter(|(number, _)| Some(*number) == chosen);
            let spent: BTreeSet<Seen> = relied_on.flat_map(|(_, at)| bucket.seen[*at].family()).collect();
            self.spent.extend(spent.into_iter().filter(|own| !bucket.forget(own)));
        }
        (self.lasts(&obligation, Some(record)) && bucket.pending.last() != Some(&obligation)).then_some(())?;
        let deadline = obligation.next_deadline(rule);
        // In a search, equal obligations are one.
        let place = if record.is_supposed() {
            bucket.pending.binary_search(&obligation).err()?
        } else {
            bucket.pending.len()
        };
        bucket.pending.insert(place, obligation);
        deadline
    }

    fn remember(&self, bucket: &mut Bucket, seen: &Seen) -> Option<i64> {
        let expectation = seen.expectation(self.rule);
        if expectation.map_or(self.rule.body.len() == 1, |own| own.direction == Direction::Later) {
            return None;
        }
        let seen = seen.as_remembered(self.rule);
        let lifetime = seen.lifetime(self.rule);
        match bucket.seen.binary_search(&seen) {
            Ok(_) if !expectation.is_some_and(|own| own.once) => {}
            Ok(place) | Err(place) => bucket.seen.insert(place, seen),
        }
        lifetime
    }

    fn set_alarm(&mut self, key: &Values, time: Option<i64>) {
        if let Some(time) = time {
            self.scene.findings.alarms.push((time, Alarm::Rule(self.index, gathered(key.iter()))));
        }
    }

    #[inline(always)]
    fn answer(&mut self, bucket: &mut Bucket, matches: &[Seen], record: &Record) {
        let rule = self.rule;
        for seen in matches.iter().filter(|seen| seen.slot >= rule.body.len()) {
            let (index, expectation) = (seen.slot - rule.body.len(), &rule.head[seen.slot - rule.body.len()]);
            bucket.pending.retain(|obligation| {
                if obligation.is_open(index) && self.answers(obligation, expectation, seen) {
                    obligation.decide(index, expectation, true);
                }
                self.lasts(obligation, Some(record))
            });
            // In a search, those that have become equal are one.
            if record.is_supposed() {
                bucket.pending.sort();
                bucket.pending.dedup();
            }
        }
    }

    /// Answers come first, and the event is remembered last, so that it never answers itself.
    fn observe(&mut self, key: &Values, bucket: &mut Bucket, matches: &[Seen], record: &Record) {
        let rule = self.rule;
        self.answer(bucket, matches, record);
        for seen in matches.iter().filter(|seen| seen.slot < rule.body.len()) {
            let trigger = |judge: &mut Self, bucket: &mut Bucket, binding| {
                let deadline = judge.trigger(bucket, binding, record);
                judge.set_alarm(key, deadline);
            };
            match rule.body.len() {
                1 => trigger(self, bucket, gathered(seen.binding.iter())),
                _ => self
                    .completions(bucket, seen)
                    .into_iter()
                    .for_each(|binding| trigger(self, bucket, binding)),
            }
        }
        for seen in matches {
            let lifetime = self.remember(bucket, seen);
            self.set_alarm(key, lifetime);
        }
    }
}

impl Bucket {
    /// Whether it had that.
    fn forget(&mut self, seen: &Seen) -> bool {
        self.seen.binary_search(seen).map(|at| self.seen.remove(at)).is_ok()
    }

    fn is_needed(&self) -> bool {
        !self.seen.is_empty() || !self.pending.is_empty()
    }
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, rule: usize, key: &Values) -> bool {
        self.0.get(&(rule, key.clone())).is_some()
    }

    /// Only the rules that span conversations, or only the others.
    pub fn step_rules(&mut self, scene: &mut Scene, route: Route, record: &Record, spanning: bool) {
        let Meaning { rules, bearings, .. } = scene.meaning;
        for &index in bearings[route.0].rules.iter().filter(|at| rules[**at].spans_conversations == spanning)
        {
            self.step(scene, index, route, record);
        }
    }

    fn step(&mut self, scene: &mut Scene, index: usize, route: Route, record: &Record) {
        Self::for_each_key(scene, index, route, record, |judge, key, same| {
            self.0.edit((index, key), |(_, key), bucket| {
                judge.observe(key, bucket, same, record);
                bucket.is_needed()
            });
            while let Some(seen) = judge.spent.pop() {
                self.0.edit((index, seen.key(judge.rule)), |_, bucket| {
                    bucket.forget(&seen);
                    bucket.is_needed()
                });
            }
        });
    }

    pub fn answer(&mut self, scene: &mut Scene, index: usize, route: Route, record: &Record) {
        Self::for_each_key(scene, index, route, record, |judge, key, same| {
            self.0.edit((index, key), |_, bucket| {
                judge.answer(bucket, same, record);
                bucket.is_needed()
            })
        });
    }

    pub fn foresee(&self, scene: &mut Scene, index: usize, route: Route, record: &Record) {
        Self::for_each_key(scene, index, route, record, |judge, key, same| {
            let mut bucket = self.0.get(&(index, key.clone())).cloned().unwrap_or_default();
            judge.observe(&key, &mut bucket, same, record)
        });
    }

    /// Visits the event's matches, those with one key together.
    #[inline]
    fn for_each_key(
        scene: &mut Scene,
        index: usize,
        (act, ends): Route,
        record: &Record,
        mut visit: impl FnMut(&mut Judge, Values, &[Seen]),
    ) {
        let rule = &scene.meaning.rules[index];
        let (mut judge, mut matches) = (Judge::new(scene, index), SmallVec::<[Seen; 1]>::new());
        let slots =
            rule.body.iter().map(std::slice::from_ref).chain(rule.head.iter().map(|own| &own.patterns[..]));
        for (slot, patterns) in slots.enumerate() {
            for (pattern, own) in patterns.iter().enumerate().filter(|(_, own)| own.act == act) {
                let binding = gathered(std::iter::repeat_n(&Datum::Absent, rule.variables.len()));
                matches.push(Seen { slot, binding, pattern, time: record.time, kin: Box::default() });
                if matches
                    .last_mut()
                    .and_then(|seen| judge.bind(own, ends, record, &mut seen.binding))
                    .is_none()
                {
                    matches.pop();
                }
            }
        }
        let key = |seen: &Seen| seen.key(rule);
        if matches.len() > 1 {
            Seen::relate(&mut matches, rule);
            matches.sort_by_key(key);
        }
        for same in matches.chunk_by(|left, right| key(left) == key(right)) {
            visit(&mut judge, key(&same[0]), same);
        }
    }

    pub fn ring(&mut self, scene: &mut Scene, filed: (usize, Values), now: i64) {
        let (index, rule) = (filed.0, &scene.meaning.rules[filed.0]);
        let mut judge = Judge::new(scene, index);
        self.0.edit(filed, |(_, key), bucket| {
            bucket.seen.retain(|seen| seen.lifetime(rule).is_none_or(|end| end >= now));
            bucket.pending.retain(|obligation| {
                let before = obligation.next_deadline(rule);
                judge.expire(obligation, Some(now));
                judge.set_alarm(key, obligation.next_deadline(rule).filter(|next| Some(*next) != before));
                judge.lasts(obligation, None)
            });
            bucket.is_needed()
        });
    }

    pub fn alarms<'m>(&'m self, meaning: &'m Meaning) -> impl Iterator<Item = (i64, Alarm)> + 'm {
        self.0.iter().flat_map(move |((index, key), bucket)| {
            let rule = &meaning.rules[*index];

            let times = bucket
                .pending
                .iter()
                .filter_map(|own| own.next_deadline(rule))
                .chain(bucket.seen.iter().filter_map(|seen| seen.lifetime(rule)));
            times.map(|time| (time, Alarm::Rule(*index, key.clone())))
        })
    }

    pub fn close(&self, scene: &mut Scene) {
        for ((index, _), bucket) in self.0.iter() {
            let mut judge = Judge::new(scene, *index);
            for mut obligation in bucket.pending.iter().cloned() {
                judge.expire(&mut obligation, None);
                judge.lasts(&obligation, None);
            }
        }
    }
}
