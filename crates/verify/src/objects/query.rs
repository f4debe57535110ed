//! The questions about a high-level model, and what each allows a search to leave out.

use colloquy_logic::{Ctl, Question};
use colloquy_model::kernel::{self, Expr, Model, Op, Pattern, PlaceId, RoutineId, Selector};

use super::system::{Atom, Quantity};
use super::waiting::Waiting;

#[derive(Clone, Debug)]
pub enum Query {
    NoDeadlock,
    /// No step overflows, leaves a range, divides by zero or fails an assertion.
    NoErrors,
    /// The system never gets a token in `reported`, and nothing that the agents' port binds stays for ever.
    Duties {
        reported: PlaceId,
        port: Selector,
    },
    Property(Question<kernel::Atom, RoutineId>),
}

pub fn never(condition: Ctl<Atom>) -> Question<Atom, Quantity> {
    Question::Ctl(!Ctl::reachable(condition))
}

/// Whether it speaks only of what can be reached, and of what can then still be reached.
fn is_about_reaching<A: Clone>(formula: &Ctl<A>) -> bool {
    match formula {
        Ctl::ExistsUntil(hold, goal) if matches!(**hold, Ctl::Bool(true)) => {
            goal.is_propositional()
                || matches!(&**goal, Ctl::Not(inner) if inner.reachability_goal().is_some())
        }
        Ctl::Bool(_) | Ctl::Atom(_) | Ctl::Not(_) | Ctl::And(_) | Ctl::Or(_) => {
            formula.parts().all(is_about_reaching)
        }
        _ => false,
    }
}

/// Whether it can be true only for a state from which something is out of reach, as it may be by a left-out send.
fn needs_a_dead_end<A: Clone>(formula: &Ctl<A>, is_negated: bool) -> bool {
    match formula {
        Ctl::ExistsUntil(_, goal) => !is_negated && !goal.is_propositional(),
        Ctl::Not(inner) => needs_a_dead_end(inner, !is_negated),
        _ => formula.parts().any(|part| needs_a_dead_end(part, is_negated)),
    }
}

fn is_invariant<A: Clone>(formula: &Ctl<A>) -> bool {
    match formula {
        Ctl::Not(inner) if inner.reachability_goal().is_some() => true,
        Ctl::And(parts) => parts.iter().all(is_invariant),
        _ => formula.is_propositional(),
    }
}

fn names_an_instance(expr: &Expr) -> bool {
    match expr {
        Expr::Const(value) => value.has_refs(),
        Expr::Apply(_, operands) => operands.iter().any(names_an_instance),
        Expr::Checked(value, _) => names_an_instance(value),
        Expr::Reg(_) | Expr::Open(_) | Expr::Root => false,
    }
}

impl Query {
    pub(super) fn waiting(&self) -> Option<Waiting> {
        match self {
            Self::NoDeadlock => Some(Waiting::Parties),
            Self::Duties { port, .. } => Some(Waiting::Duties(*port)),
            _ => None,
        }
    }

    pub(super) fn question(&self) -> Question<Atom, Quantity> {
        let lower = |atom: &kernel::Atom| {
            if let kernel::Atom::Holds(routine) = atom { Atom::Holds(*routine) } else { Atom::Dead }
        };
        match self {
            Self::NoDeadlock => never(Ctl::Atom(Atom::Stranded(Waiting::Parties))),
            Self::NoErrors => never(Ctl::Atom(Atom::Faulted)),
            Self::Duties { reported, port } => never(Ctl::Or(
                [Atom::Marked(*reported), Atom::Stranded(Waiting::Duties(*port))].map(Ctl::Atom).into(),
            )),
            Self::Property(question) => question.map(lower, |routine| Quantity::Result(*routine)),
        }
    }

    pub(super) fn routines(&self) -> Vec<RoutineId> {
        if let Self::Property(question) = self { question.leaves(kernel::Atom::routine) } else { Vec::new() }
    }

    /// Whether it can tell one order of private steps from another.
    pub(super) fn counts_steps(&self) -> bool {
        match self {
            Self::Property(Question::Ctl(formula)) => !is_about_reaching(formula),
            // A state is dead only once every private step has been taken.
            Self::Property(question @ Question::Ltl(formula)) => {
                let mut sees_deadlock = false;
                question.map(|atom| sees_deadlock |= *atom == kernel::Atom::Dead, |_| ());
                formula.has_next() || sees_deadlock
            }
            _ => false,
        }
    }

    /// Whether it follows one agent through time, as a quantifier around a temporal operator does.
    pub(super) fn singles_out(&self, model: &Model) -> bool {
        let in_pattern = |pattern: &Pattern| {
            let mut found = false;
            pattern.for_each_leaf(&mut |leaf| {
                found |= matches!(leaf, Pattern::Equal(expr) if names_an_instance(expr))
            });
            found
        };
        self.routines().into_iter().flat_map(|routine| &model[routine].code).any(|op| match op {
            Op::Match { pattern, value, .. } | Op::Pick { pattern, from: value } => {
                in_pattern(pattern) || names_an_instance(value)
            }
            Op::Take { pattern, .. } | Op::Read { pattern, .. } => in_pattern(pattern),
            Op::Call { arguments, .. } => arguments.iter().any(names_an_instance),
            Op::Append { value, .. } | Op::Return(value) => names_an_instance(value),
            _ => false,
        })
    }

    /// Whether a verdict stands, or can be said to hold within the bound, when some sends have been left out.
    pub(super) fn survives_the_bound(&self, holds: bool) -> bool {
        match self {
            Self::Property(Question::Ctl(formula)) if holds => {
                is_about_reaching(formula) && !needs_a_dead_end(formula, false)
            }
            Self::Property(Question::Ctl(formula)) => is_invariant(formula),
            _ => true,
        }
    }
}
