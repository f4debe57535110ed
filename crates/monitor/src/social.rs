//! Facts and commitments. A commitment is detached whenever its condition holds, however long it has held.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use colloquy_model::meaning::{
    Action, Calc, Condition, Datum, Effect, Fluent, Meaning, Mismatch, Operation, Record, Requirement,
};
use colloquy_model::protocol::RoleId;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::cast::Cast;
use crate::moment::moment;
use crate::observer::{Alarm, Scene, Subject, Values, Violation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Standing {
    Asked,
    Conditional,
    Owed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Open {
    id: usize,
    arguments: Values,
    debtor: u32,
    creditor: u32,
    standing: Standing,
    deadline: Option<i64>,
    /// Where it came to its standing.
    line: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Social {
    facts: BTreeSet<(usize, Values)>,
    /// Ascending.
    commitments: Vec<Open>,
    /// For each fact that is remembered only for a while, its arguments in the order of their coming.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    latest: BTreeMap<usize, VecDeque<Values>>,
}

type Taker<'t> = &'t mut dyn FnMut(&[Datum]) -> Result<bool, Mismatch>;

/// An action's fields, and then the names that its conditions are yet to bind.
fn with_room(action: &Action, values: &[Datum]) -> Values {
    values.iter().cloned().chain(std::iter::repeat_n(Datum::Absent, action.bound_names)).collect()
}

fn ground(fluent: &Fluent, variables: &[Datum]) -> Result<Values, Mismatch> {
    fluent.arguments.iter().map(|argument| argument.value(variables).map(Datum::as_sent)).collect()
}

fn covers(pattern: &[Datum], values: &[Datum]) -> bool {
    pattern.iter().zip(values).all(|(wanted, value)| *wanted == Datum::Absent || wanted == value)
}

/// ` with name = value, ...`, or nothing.
pub fn bindings<'v>(pairs: impl Iterator<Item = (&'v String, &'v Datum)>) -> String {
    let is_shown = |(name, value): &(&String, &Datum)| {
        !name.is_empty()
            && !matches!(value, Datum::Absent | Datum::Time(_))
            && **value != Datum::Text("".into())
    };
    // The text "2" is not the number 2, and must not look like it.
    let show = |(name, value): (&String, &Datum)| match value {
        Datum::Text(text) if text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok() => {
            format!("{name} = \"{text}\"")
        }
        _ => format!("{name} = {value}"),
    };
    let shown: Vec<String> = pairs.filter(is_shown).map(show).collect();
    if shown.is_empty() { String::new() } else { format!(" with {}", shown.join(", ")) }
}

impl Open {
    /// Whether it is what a `commit` would make. One that has passed to another debtor or creditor is not.
    fn is_as_made(&self, meaning: &Meaning, id: usize, arguments: &Values) -> bool {
        let declared = &meaning.commitments[id];
        (self.id, &self.arguments, self.debtor, self.creditor)
            == (id, arguments, declared.debtor.0, declared.creditor.0)
    }

    fn describe(&self, meaning: &Meaning, cast: &Cast) -> String {
        let (own, [debtor, creditor]) = (
            &meaning.commitments[self.id],
            [self.debtor, self.creditor].map(|role| cast.player(meaning, RoleId(role))),
        );
        let ([promise, condition], with) = (&own.texts, bindings(own.parameters.iter().zip(&self.arguments)));
        match self.standing {
            Standing::Asked => format!("{debtor} is asked by {creditor} for `{promise}`{with}"),
            Standing::Conditional => {
                format!("{debtor} will owe {creditor} `{promise}` if `{condition}`{with}")
            }
            Standing::Owed => format!("{debtor} owes {creditor} `{promise}`{with}"),
        }
    }

    fn breach(&self, scene: &mut Scene, line: u64, how: &str) {
        let (owed, own) = (self.describe(scene.meaning, scene.cast), &scene.meaning.commitments[self.id]);
        let blame = scene.cast.player(scene.meaning, RoleId(self.debtor));
        let expected = format!(
            "`{}`{} from {blame}",
            own.texts[0],
            bindings(own.parameters.iter().zip(&self.arguments))
        );
        scene.findings.violations.push(Violation::new(
            Subject::Commitment,
            line,
            blame,
            format!("{owed}, {how}"),
            expected,
        ));
    }

    fn enter(&mut self, standing: Standing, scene: &mut Scene, record: &Record) {
        let allowed = scene.meaning.commitments[self.id].deadlines[usize::from(standing != Standing::Owed)];
        (self.standing, self.line) = (standing, record.line);
        self.deadline = record.time.zip(allowed).map(|(now, allowed)| now.saturating_add(allowed));
        scene.findings.alarms.extend(self.deadline.map(|time| (time, Alarm::Commitments)));
    }
}

impl Social {
    pub(crate) fn initial(scene: &mut Scene, start: &Record) -> Self {
        let mut social = Self::default();
        social.apply(scene, &scene.meaning.initially, &[], None, start);
        social
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.facts.is_empty() && self.commitments.is_empty()
    }

    /// Whether it has more facts of this kind than that.
    pub fn has_more(&self, id: usize, most: usize) -> bool {
        self.matching(id, Values::new()).nth(most).is_some()
    }

    /// The facts of one kind that the arguments cover.
    fn matching(&self, id: usize, wanted: Values) -> impl Iterator<Item = &Values> {
        let known: Values = wanted.iter().take_while(|value| **value != Datum::Absent).cloned().collect();
        let near = self
            .facts
            .range((id, known.clone())..)
            .take_while(move |(other, own)| *other == id && own.starts_with(&known));
        near.map(|(_, own)| own).filter(move |own| covers(&wanted, own))
    }

    /// Offers each way in which the conditions all hold, until one is taken. Whether one was.
    fn solve(&self, all: &[&Condition], variables: &[Datum], take: Taker) -> Result<bool, Mismatch> {
        let Some((first, rest)) = all.split_first() else { return take(variables) };
        match first {
            Condition::All(parts) => self.solve(
                &parts.iter().chain(rest.iter().copied()).collect::<SmallVec<[_; 4]>>(),
                variables,
                take,
            ),
            Condition::Fact(fact) if variables.contains(&Datum::Absent) => {
                for own in self.matching(fact.id, ground(fact, variables)?) {
                    let mut bound = variables.to_vec();
                    let agrees = fact.arguments.iter().zip(own).all(|(argument, value)| match argument {
                        Calc::Variable(at) => [Datum::Absent, value.clone()]
                            .contains(&std::mem::replace(&mut bound[*at], value.clone())),
                        _ => true,
                    });
                    if agrees && self.solve(rest, &bound, take)? {
                        return Ok(true);
                    }
                    if bound == variables {
                        break;
                    }
                }
                Ok(false)
            }
            _ => Ok(self.holds(first, variables)? && self.solve(rest, variables, take)?),
        }
    }

    pub fn holds(&self, condition: &Condition, variables: &[Datum]) -> Result<bool, Mismatch> {
        Ok(match condition {
            Condition::Test(test) => test.holds(variables)?,
            Condition::Not(inner) => !self.holds(inner, variables)?,
            Condition::All(_) => self.solve(&[condition], variables, &mut |_| Ok(true))?,
            Condition::Any(parts) => {
                let mut outcome = Ok(false);
                for part in parts {
                    match self.holds(part, variables) {
                        Ok(true) => return Ok(true),
                        other => outcome = outcome.and(other),
                    }
                }
                outcome?
            }
            Condition::Fact(_) if variables.contains(&Datum::Absent) => {
                self.solve(&[condition], variables, &mut |_| Ok(true))?
            }
            Condition::Fact(fact) => self.matching(fact.id, ground(fact, variables)?).next().is_some(),
            Condition::Commitment(fluent, is_owed) => {
                let (wanted, least) = (
                    ground(fluent, variables)?,
                    if *is_owed { Standing::Owed } else { Standing::Conditional },
                );
                self.commitments.iter().any(|own| {
                    own.id == fluent.id && own.standing >= least && covers(&wanted, &own.arguments)
                })
            }
        })
    }

    fn unmet<'a>(&self, action: &'a Action, values: &[Datum]) -> Vec<&'a Requirement> {
        let variables = with_room(action, values);
        action
            .requires
            .iter()
            .filter(|own| !matches!(self.holds(&own.condition, &variables), Ok(true)))
            .collect()
    }

    /// A requirement that cannot be evaluated counts only if no other is false.
    pub fn refuses(&self, meaning: &Meaning, action: &Action, values: &[Datum]) -> Result<bool, Mismatch> {
        let (variables, mut outcome) = (with_room(action, values), Ok(false));
        for own in action.requires.iter().filter(|own| !Subject::of(own).is_advice(meaning)) {
            match self.holds(&own.condition, &variables) {
                Ok(true) => {}
                Ok(false) => return Ok(true),
                Err(mismatch) => outcome = Err(mismatch),
            }
        }
        outcome
    }

    /// Reports the first requirement that is not met, or else each preference. Gives the fields, if it has all.
    /// A search is told of the first for each check.
    pub(crate) fn judge(&self, scene: &mut Scene, action: &Action, record: &Record) -> Option<Values> {
        let meaning = scene.meaning;
        let (values, act) = (
            Values::from_iter(action.fields.iter().map(|field| record.fields[*field].clone())),
            &meaning.acts[action.act],
        );
        let is_unfit = |at: &usize| values[*at] == Datum::Absent || !action.extents[*at].has(&values[*at]);
        let explained =
            |own: &Requirement| match own.rule.and_then(|rule| meaning.rules[rule].reason.as_ref()) {
                Some(reason) => {
                    let with =
                        bindings(action.fields.iter().map(|field| &meaning.fields[*field]).zip(&values));
                    (Subject::of(own), format!("{reason}: `{act}`{with}"), format!("`{}`", own.text))
                }
                None => (
                    Subject::of(own),
                    format!("`{act}` requires `{}`", own.text),
                    format!("`{}` first", own.text),
                ),
            };
        let faults = match (0..values.len())
            .find(is_unfit)
            .map(|at| (&meaning.fields[action.fields[at]], &values[at]))
        {
            Some((field, Datum::Absent)) => {
                vec![(Subject::Permission, format!("`{act}` has no `{field}`"), format!("a field `{field}`"))]
            }
            Some((field, value)) => {
                vec![(
                    Subject::Permission,
                    format!("`{act}` cannot have {field} = {value}"),
                    format!("a `{field}` of its type"),
                )]
            }
            None => {
                let (unmet, mut firm) = (self.unmet(action, &values), Vec::<&Requirement>::new());
                for own in unmet.iter().filter(|own| !Subject::of(own).is_advice(meaning)) {
                    firm.extend(
                        firm.iter()
                            .all(|other| record.is_supposed() && other.rule != own.rule)
                            .then_some(own),
                    );
                }
                if firm.is_empty() { unmet } else { firm }.into_iter().map(explained).collect()
            }
        };
        let named = action.requires.iter().filter_map(|own| own.rule).map(Subject::Rule);
        scene.findings.triggered.extend(named.chain([Subject::Permission]));
        for (subject, message, expected) in faults {
            let blame = if record.from.is_empty() {
                scene.cast.player(meaning, action.from)
            } else {
                record.from.clone()
            };
            scene.findings.violations.push(Violation::new(subject, record.line, blame, message, expected));
        }
        (!values.contains(&Datum::Absent)).then_some(values)
    }

    /// An action that was not allowed still has its effects, so that one fault is reported once.
    pub(crate) fn act(&mut self, scene: &mut Scene, action: &Action, record: &Record) {
        if let Some(values) = self.judge(scene, action, record) {
            self.apply(scene, &action.effects, &with_room(action, &values), Some(action.from), record);
        }
    }

    fn unlist(&mut self, id: usize, arguments: &Values) {
        if let Some(latest) = self.latest.get_mut(&id) {
            latest.iter().rposition(|other| other == arguments).map(|at| latest.remove(at));
        }
    }

    /// A search forgets nothing.
    fn initiate(&mut self, meaning: &Meaning, (id, arguments): (usize, Values), record: &Record) {
        let most = meaning.memories.iter().find(|(own, _)| *own == id && !record.is_supposed());
        if !self.facts.insert((id, arguments.clone())) {
            self.unlist(id, &arguments);
        }
        if let Some((_, most)) = most {
            let latest = self.latest.entry(id).or_default();
            latest.push_back(arguments);
            if let Some(oldest) = (latest.len() > *most).then(|| latest.pop_front()).flatten() {
                self.facts.remove(&(id, oldest));
            }
        }
    }

    /// The effects of an action on one role's own view.
    pub fn learn(&mut self, meaning: &Meaning, action: &Action, values: &[Datum]) {
        let scene = &mut Scene { meaning, cast: &Cast::default(), findings: &mut Default::default() };
        self.apply(scene, &action.effects, &with_room(action, values), Some(action.from), &Record::default());
    }

    fn apply(
        &mut self,
        scene: &mut Scene,
        effects: &[Effect],
        values: &[Datum],
        sender: Option<RoleId>,
        record: &Record,
    ) {
        let mut due = Vec::new();
        for effect in effects {
            let mut note = |bound: &[Datum]| {
                due.push((effect.operation, effect.fluent.id, ground(&effect.fluent, bound)?));
                Ok(false)
            };
            if self.solve(&[&effect.when], values, &mut note).is_err() {
                scene.findings.mismatches.push(Subject::Permission);
            }
        }
        // What an action both ends and brings about holds afterwards.
        let made: SmallVec<[(usize, Values); 2]> =
            due.iter().filter(|own| own.0 == Operation::Commit).map(|own| (own.1, own.2.clone())).collect();
        due.sort_by_key(|(operation, id, _)| {
            !(*operation == Operation::Terminate
                || *operation == Operation::Cancel && made.iter().any(|own| own.0 == *id))
        });
        let is_by = |role: u32| sender.is_none_or(|sender| sender.0 == role);
        let meaning = scene.meaning;
        let makes_another = made.iter().any(|(id, arguments)| {
            let mut binding = self.commitments.iter().filter(|own| own.standing >= Standing::Conditional);
            !binding.any(|own| own.is_as_made(meaning, *id, arguments))
        });
        // One that is made again makes up for itself alone.
        let is_made_up_for = |own: &Open| {
            makes_another || made.iter().any(|(id, arguments)| own.is_as_made(meaning, *id, arguments))
        };
        for (operation, id, arguments) in due {
            let is_meant = |own: &Open| own.id == id && covers(&arguments, &own.arguments);
            match operation {
                Operation::Initiate => self.initiate(meaning, (id, arguments), record),
                Operation::Terminate => {
                    for own in Vec::from_iter(self.matching(id, arguments).cloned()) {
                        self.unlist(id, &own);
                        self.facts.remove(&(id, own));
                    }
                }
                Operation::Commit | Operation::Precommit => {
                    self.create(scene, operation, id, arguments, record)
                }
                Operation::Discharge => {
                    for own in self.commitments.iter().filter(|own| is_meant(own) && is_by(own.debtor)) {
                        let facts = meaning.commitments[id].promise.facts().unwrap_or_default();
                        self.facts.extend(
                            facts
                                .into_iter()
                                .filter_map(|fact| Some((fact.id, ground(fact, &own.arguments).ok()?))),
                        );
                    }
                }
                Operation::Cancel => {
                    for own in self.commitments.extract_if(.., |own| is_meant(own) && is_by(own.debtor)) {
                        (own.standing == Standing::Owed && !is_made_up_for(&own))
                            .then(|| own.breach(scene, record.line, "and cancels that"));
                    }
                }
                Operation::Release => self.commitments.retain(|own| !is_meant(own) || !is_by(own.creditor)),
                Operation::Assign(to) => self
                    .commitments
                    .iter_mut()
                    .filter(|own| is_meant(own) && is_by(own.creditor))
                    .for_each(|own| own.creditor = to.0),
                Operation::Delegate(to) => self
                    .commitments
                    .iter_mut()
                    .filter(|own| is_meant(own) && is_by(own.debtor))
                    .for_each(|own| own.debtor = to.0),
            }
        }
        self.settle(scene, record);
    }

    fn create(
        &mut self,
        scene: &mut Scene,
        operation: Operation,
        id: usize,
        arguments: Values,
        record: &Record,
    ) {
        let standing = if operation == Operation::Commit { Standing::Conditional } else { Standing::Asked };
        let is_same = |own: &Open| own.is_as_made(scene.meaning, id, &arguments);
        // One that waits for its condition starts to wait anew.
        let stays =
            |own: &Open| own.standing > standing || own.standing == standing && own.deadline.is_none();
        self.commitments.retain(|own| !is_same(own) || stays(own));
        if !self.commitments.iter().any(is_same) {
            let declared = &scene.meaning.commitments[id];
            let mut open = Open {
                id,
                arguments,
                debtor: declared.debtor.0,
                creditor: declared.creditor.0,
                standing,
                deadline: None,
                line: 0,
            };
            open.enter(standing, scene, record);
            self.commitments.push(open);
            scene.findings.triggered.push(Subject::Commitment);
        }
    }

    /// A commitment that is met at once has still been made, for those that wait for it.
    fn settle(&mut self, scene: &mut Scene, record: &Record) {
        let (declared, mut kept) = (&scene.meaning.commitments, Vec::new());
        for own in &self.commitments {
            let (mut own, terms) = (own.clone(), &declared[own.id]);
            let [is_met, is_due] = [Some(&terms.promise), terms.condition.as_ref()].map(|condition| {
                let holds = condition.map_or(Ok(true), |condition| self.holds(condition, &own.arguments));
                holds.map_err(|Mismatch| scene.findings.mismatches.push(Subject::Commitment)) == Ok(true)
            });
            if own.standing == Standing::Conditional && is_due {
                own.enter(Standing::Owed, scene, record);
            }
            kept.extend((!is_met).then_some(own));
        }
        kept.sort();
        kept.dedup();
        if std::mem::replace(&mut self.commitments, kept) != self.commitments {
            self.settle(scene, record);
        }
    }

    pub(crate) fn deadlines(&self) -> impl Iterator<Item = i64> {
        self.commitments.iter().filter_map(|own| own.deadline)
    }

    /// One that is not yet owed just expires.
    pub(crate) fn ring(&mut self, scene: &mut Scene, now: i64) {
        while let time @ Some(due) = self.deadlines().min().filter(|deadline| *deadline < now) {
            let mut line = 0;
            for own in self.commitments.extract_if(.., |own| own.deadline == time) {
                if own.standing == Standing::Owed {
                    own.breach(scene, own.line, &format!("and its time was up at {}", moment(due)));
                }
                line = own.line;
            }
            // Others may have waited for its end.
            self.settle(scene, &Record { line, time, ..Record::default() });
        }
    }

    fn owed(&self) -> impl Iterator<Item = &Open> {
        self.commitments.iter().filter(|own| own.standing == Standing::Owed)
    }

    /// The kind and the arguments of each that is owed, in the order in which `close` reports them.
    pub(crate) fn debts(&self) -> impl Iterator<Item = (usize, Values)> {
        self.owed().map(|own| (own.id, own.arguments.clone()))
    }

    pub(crate) fn close(&self, scene: &mut Scene, line: u64) {
        self.owed().for_each(|own| own.breach(scene, own.line, "and the conversation ends"));
        if let Some((_, text)) =
            scene.meaning.goal.as_ref().filter(|(goal, _)| !matches!(self.holds(goal, &[]), Ok(true)))
        {
            let (message, expected) =
                (format!("the conversation ends without `{text}`"), format!("`{text}`"));
            scene.findings.violations.push(Violation::new(Subject::Goal, line, "".into(), message, expected));
        }
    }

    /// The facts, and the open commitments.
    pub fn describe(&self, meaning: &Meaning) -> [Vec<String>; 2] {
        let fact = |(id, arguments): &(usize, Values)| match arguments
            .iter()
            .map(Datum::to_string)
            .collect::<Vec<_>>()
            .join(", ")
        {
            none if none.is_empty() => meaning.facts[*id].clone(),
            arguments => format!("{}({arguments})", meaning.facts[*id]),
        };
        [
            self.facts.iter().map(fact).collect(),
            self.commitments.iter().map(|own| own.describe(meaning, &Cast::default())).collect(),
        ]
    }
}
