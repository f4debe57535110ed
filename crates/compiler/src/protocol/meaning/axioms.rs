//! What `valid` and `satisfiable` must be told about atoms, which they would otherwise take to be unrelated.

use colloquy_logic::Formula;
use colloquy_model::meaning::{Calc, Condition, Datum, Fluent};
use colloquy_syntax::Node;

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

    pub(super) fn axioms(&mut self, written: &Node) -> Option<Vec<Formula<u32>>> {
        let (mut axioms, mut next) = (Vec::new(), 0);
        while let Some(atom) = self.theory.atoms.get(next as usize).cloned() {
            if let Some(cases) = self.cases(&atom) {
                let cases =
                    cases.into_iter().map(|case| self.lettered(written, case)).collect::<Option<_>>()?;
                axioms.push(Formula::Atom(next).implies(Formula::Or(cases)));
            }
            next += 1;
        }
        let atoms = || self.theory.atoms.iter().zip(0..);
        let pairs = atoms().flat_map(|one| atoms().map(move |other| (one, other)));
        let related = pairs.filter(|(one, other)| one.1 != other.1 && entails(one.0, other.0));
        axioms.extend(related.map(|(one, other)| Formula::Atom(one.1).implies(Formula::Atom(other.1))));
        Some(axioms.into_iter().map(|axiom| Formula::Globally(axiom.into())).collect())
    }
}
