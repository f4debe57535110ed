//! What `valid` and `satisfiable` must be told about atoms, which they would otherwise take to be unrelated.

use std::collections::BTreeSet;

use colloquy_logic::Formula;
use colloquy_model::meaning::{Calc, Condition, Datum, Fluent};

use super::{Author, Declared};

const ANY: Calc = Calc::Constant(Datum::Absent);

/// Whether each instance of the first is one of the second.
pub(super) fn is_within(own: &Fluent, wide: &Fluent) -> bool {
    own.id == wide.id
        && own.arguments.iter().zip(&wide.arguments).all(|(own, wide)| own == wide || *wide == ANY)
}

/// As `paid(1)` does `paid(_)`, and `owed(K)` does `K`.
fn entails(one: &Condition, other: &Condition) -> bool {
    match (one, other) {
        (Condition::Fact(own), Condition::Fact(wide)) => is_within(own, wide),
        (Condition::Commitment(own, is_owed), Condition::Commitment(wide, must_be)) => {
            is_owed >= must_be && is_within(own, wide)
        }
        _ => false,
    }
}

fn subject(atom: &Condition) -> Option<(Declared, &[Calc])> {
    match atom {
        Condition::Fact(own) => Some((Declared::Fact(own.id), &own.arguments)),
        Condition::Commitment(own, _) => Some((Declared::Commitment(own.id), &own.arguments)),
        _ => None,
    }
}

impl Author<'_, '_> {
    /// What a `_` can be, if the atoms name all of that. Otherwise it may be a value of which nothing is said.
    fn named_values(&mut self, declared: Declared, position: usize) -> Option<Vec<Calc>> {
        let name = self.names.iter().find(|(_, (own, _))| *own == declared)?.0;
        let ty = self.argument_types[name].get(position)?.clone();
        let values = self.lowering.compiler.domain(&ty)?;
        let named = |value| {
            let value = Calc::Constant(Datum::of(&value, &self.lowering.compiler.model));
            let mut subjects = self.theory.atoms.iter().filter_map(subject);
            subjects.any(|(own, all)| own == declared && all.get(position) == Some(&value)).then_some(value)
        };
        values.into_iter().map(named).collect()
    }

    /// The atoms of which one holds if this does, as `paid(true)` and `paid(false)` for `paid(_)`.
    fn cases(&mut self, atom: &Condition) -> Option<Vec<Condition>> {
        let (declared, arguments) = subject(atom)?;
        let mut open = (0..arguments.len()).filter(|position| arguments[*position] == ANY);
        let (position, values) = open.find_map(|at| Some((at, self.named_values(declared, at)?)))?;
        let with = |value| {
            let mut case = atom.clone();
            if let Condition::Fact(own) | Condition::Commitment(own, _) = &mut case {
                own.arguments[position] = value;
            }
            case
        };
        Some(values.into_iter().map(with).collect())
    }

    fn entailed(&self, atom: &Condition) -> Vec<u32> {
        self.theory
            .atoms
            .iter()
            .zip(0..)
            .filter(|(other, _)| entails(atom, other))
            .map(|(_, at)| at)
            .collect()
    }

    /// Adds what each instance of the atom entails. `None` if one entails no more than is `known`.
    fn ways(&mut self, atom: &Condition, known: &[u32], found: &mut BTreeSet<Vec<u32>>) -> Option<()> {
        if let Some(cases) = self.cases(atom) {
            return cases.iter().try_for_each(|case| self.ways(case, known, found));
        }
        let more = Vec::from_iter(self.entailed(atom).into_iter().filter(|own| !known.contains(own)));
        (!more.is_empty()).then(|| _ = found.insert(more))
    }

    pub(super) fn axioms(&mut self) -> Vec<Formula<u32>> {
        let mut axioms = Vec::new();
        for (atom, own) in self.theory.atoms.clone().iter().zip(0..) {
            let (known, mut ways) = (self.entailed(atom), BTreeSet::new());
            let all = |way: Vec<u32>| Formula::And(way.into_iter().map(Formula::Atom).collect());
            let either =
                self.ways(atom, &known, &mut ways).map(|()| Formula::Or(ways.into_iter().map(all).collect()));
            let follows = known.into_iter().filter(|other| *other != own).map(Formula::Atom).chain(either);
            axioms.extend(follows.map(|then| Formula::Globally(Formula::Atom(own).implies(then).into())));
        }
        axioms
    }
}
