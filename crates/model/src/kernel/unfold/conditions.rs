//! Unfolds a condition or a quantity of a property.
//!
//! A count of tokens is followed as a sum of places, for as long as it is only added, scaled and compared.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::{Path, Unfolder};
use crate::kernel::frame::Frame;
use crate::kernel::{Builtin, Expr, Firing, Need, Op, Pattern, Pc, PlaceKind, Reg, RoutineId, Value};
use crate::pt::Sum;

const MOST_CASES: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Value(Value),
    Sum(Sum),
}

/// What follows in the markings where none of the sums is negative.
type Case<T = Term> = (Vec<Sum>, T);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Next<Fork = usize> {
    Fork(Fork),
    Result(Term),
}

/// A routine as a graph, which starts at fork 0. The cases of a fork exclude each other.
pub type Decisions = Vec<Vec<Case<Next>>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Branch {
    firing: Firing,
    /// The registers of the running routine that hold a sum in place of a value.
    sums: BTreeMap<Reg, Sum>,
}

impl Term {
    pub fn sum(&self) -> Option<Sum> {
        match self {
            Self::Sum(sum) => Some(sum.clone()),
            Self::Value(Value::Int(number)) => Some(Sum::constant(*number)),
            Self::Value(_) => None,
        }
    }
}

/// `left - right - margin`.
fn excess(left: &Sum, right: &Sum, margin: i64) -> Option<Sum> {
    left.clone().plus(-1, right)?.plus(-1, &Sum::constant(margin))
}

fn applied(builtin: Builtin, operands: &[Term]) -> Option<Vec<Case>> {
    let value = |own: &Term| if let Term::Value(value) = own { Some(value.clone()) } else { None };
    if let Some(values) = operands.iter().map(value).collect::<Option<Vec<_>>>() {
        return Some(vec![(Vec::new(), Term::Value(builtin.apply(&values).ok()?))]);
    }
    let always = |sum: Option<Sum>| Some(vec![(Vec::new(), Term::Sum(sum?))]);
    let case = |when: &[Sum], holds| (when.to_vec(), Term::Value(Value::Bool(holds)));
    match (builtin, &operands.iter().map(Term::sum).collect::<Option<Vec<_>>>()?[..]) {
        (Builtin::Negate, [only]) => always(Sum::default().plus(-1, only)),
        (Builtin::Add, [left, right]) => always(left.clone().plus(1, right)),
        (Builtin::Subtract, [left, right]) => always(left.clone().plus(-1, right)),
        (Builtin::Multiply, [factor, sum] | [sum, factor]) if factor.terms.is_empty() => {
            always(Sum::default().plus(factor.constant, sum))
        }
        (Builtin::Less | Builtin::AtMost, [left, right]) => {
            let margin = i64::from(builtin == Builtin::Less);
            Some(vec![
                case(&[excess(right, left, margin)?], true),
                case(&[excess(left, right, 1 - margin)?], false),
            ])
        }
        (Builtin::Equal, [left, right]) => Some(vec![
            case(&[excess(left, right, 0)?, excess(right, left, 0)?], true),
            case(&[excess(left, right, 1)?], false),
            case(&[excess(right, left, 1)?], false),
        ]),
        _ => None,
    }
}

impl Path {
    fn guards(&self, meanings: &[Sum]) -> Option<Vec<Sum>> {
        let mut all = Vec::new();
        for (&place, &(least, below)) in &self.ranges {
            if least > 0 {
                all.push(excess(&meanings[place], &Sum::constant(least.into()), 0)?);
            }
            if below < u32::MAX {
                all.push(excess(&Sum::constant(below.into()), &meanings[place], 1)?);
            }
        }
        all.retain(|own| !own.terms.is_empty() || own.constant < 0);
        Some(all)
    }
}

impl Unfolder<'_> {
    /// `None` if the routine may go wrong, or a net cannot say what it does. `meanings` has each place's tokens in the net's terms.
    pub(super) fn decisions(&mut self, routine: RoutineId, meanings: &[Sum]) -> Option<Decisions> {
        let first = Branch {
            firing: Firing::of_routine(self.model, routine, &self.model.root()),
            sums: BTreeMap::new(),
        };
        let (mut forks, mut decisions, mut count) = (IndexSet::from([first]), Vec::new(), 0);
        while let Some(fork) = forks.get_index(decisions.len()) {
            let mut cases = Vec::new();
            for (when, next) in self.advance(fork.clone(), meanings)? {
                cases.push(match self.up_to_a_fork(next, meanings)? {
                    Next::Fork(branch) => (when, Next::Fork(forks.insert_full(branch).0)),
                    Next::Result(term) => (when, Next::Result(term)),
                });
            }
            count += cases.len();
            decisions.push((count <= MOST_CASES).then_some(cases)?);
        }
        Some(decisions)
    }

    fn up_to_a_fork(&mut self, mut next: Next<Branch>, meanings: &[Sum]) -> Option<Next<Branch>> {
        while let Next::Fork(branch) = &mut next {
            let frame = &branch.firing.frame;
            branch.sums.retain(|reg, _| self.model[frame.routine].live[frame.pc as usize].contains(reg));
            self.work += 1;
            self.may_go_on().then_some(())?;
            match <[_; 1]>::try_from(self.advance(branch.clone(), meanings)?) {
                Ok([(when, only)]) if when.is_empty() => next = only,
                _ => {
                    // Ways that differ only in their past then meet again.
                    branch.firing.forget_dead(self.model);
                    branch.firing.refresh();
                    break;
                }
            }
        }
        Some(next)
    }

    fn terms(&self, expr: &Expr, frame: &Frame, sums: &BTreeMap<Reg, Sum>) -> Option<Vec<Case>> {
        let mut has_sum = false;
        expr.for_each_read(&mut |reg| has_sum |= sums.contains_key(&reg));
        let (builtin, operands) = match expr {
            _ if !has_sum => {
                return Some(vec![(Vec::new(), Term::Value(frame.evaluate(self.model, expr).ok()?))]);
            }
            Expr::Reg(reg) => return Some(vec![(Vec::new(), Term::Sum(sums[reg].clone()))]),
            Expr::Apply(builtin, operands) => (*builtin, operands),
            _ => return None,
        };
        let mut choices = vec![(Vec::new(), Vec::new())];
        for operand in operands {
            let own =
                self.terms(operand, frame, sums).filter(|own| own.len() * choices.len() <= MOST_CASES)?;
            let extended = |(when, terms): &(Vec<Sum>, Vec<Term>)| {
                Vec::from_iter(own.iter().map(|(more, term)| {
                    ([&when[..], more].concat(), [terms, std::slice::from_ref(term)].concat())
                }))
            };
            choices = choices.iter().flat_map(extended).collect();
        }
        let mut cases = Vec::new();
        for (when, terms) in choices {
            let own = applied(builtin, &terms)?.into_iter();
            cases.extend(own.map(|(more, term)| ([&when[..], &more].concat(), term)));
        }
        Some(cases)
    }

    /// Carries out one operation.
    fn advance(&mut self, mut branch: Branch, meanings: &[Sum]) -> Option<Vec<Case<Next<Branch>>>> {
        let (model, frame, has_sums) = (self.model, &branch.firing.frame, !branch.sums.is_empty());
        let only = match &model[frame.routine].code[frame.pc as usize] {
            Op::Count { cell, to } => {
                let mut places = self.tokens(&frame.cell(cell)).iter();
                branch.sums.insert(
                    *to,
                    places.try_fold(Sum::default(), |all, place| all.plus(1, &meanings[*place]))?,
                );
                branch.firing.frame.pc += 1;
                Next::Fork(branch)
            }
            Op::Return(value) if has_sums && branch.firing.is_outermost() => {
                let cases = self.terms(value, frame, &branch.sums)?.into_iter();
                return Some(cases.map(|(when, term)| (when, Next::Result(term))).collect());
            }
            Op::Match { pattern, value, otherwise } if has_sums => {
                let matched = |(when, term)| {
                    Some((when, Next::Fork(branch.clone().matched(pattern, term, *otherwise)?)))
                };
                return self.terms(value, frame, &branch.sums)?.into_iter().map(matched).collect();
            }
            op if has_sums && !matches!(op, Op::Jump(_) | Op::Get { .. }) => return None,
            _ => match branch.firing.operate(model).ok()? {
                None => Next::Fork(branch),
                Some(Need::Done(result)) => Next::Result(Term::Value(result)),
                // Of several tokens, the routine would see only the first.
                Some(Need::Read { cell, .. })
                    if !matches!(model[cell.place].kind, PlaceKind::Var | PlaceKind::Fixed) =>
                {
                    return None;
                }
                Some(need @ (Need::Read { .. } | Need::Test(_))) => {
                    let answered = |(path, answer): (Path, Result<Value, _>)| {
                        let mut next = branch.clone();
                        next.firing.accept(model, &answer.ok()?).ok()?.then_some(())?;
                        Some((path.guards(meanings)?, Next::Fork(next)))
                    };
                    let answers = self.answers(need, Path::default(), &branch.firing);
                    return answers
                        .into_iter()
                        .map(answered)
                        .collect::<Option<_>>()
                        .filter(|_| self.may_go_on());
                }
                Some(_) => return None,
            },
        };
        Some(vec![(Vec::new(), only)])
    }
}

impl Branch {
    fn matched(mut self, pattern: &Pattern, term: Term, otherwise: Option<Pc>) -> Option<Self> {
        let frame = &mut self.firing.frame;
        frame.pc += 1;
        match (pattern, term) {
            (Pattern::Bind(reg), Term::Sum(sum)) => _ = self.sums.insert(*reg, sum),
            (Pattern::Bind(reg), Term::Value(value)) => {
                frame.regs[reg.index()] = value;
                self.sums.remove(reg);
            }
            (Pattern::Equal(Expr::Const(wanted)), Term::Value(value)) if *wanted == value => {}
            (Pattern::Equal(Expr::Const(_)), Term::Value(_)) => frame.pc = otherwise?,
            _ => return None,
        }
        Some(self)
    }
}
