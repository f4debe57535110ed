//! Dynamic linear time temporal logic, and its Büchi automaton (Giordano and Martelli, TIME 2004).
//!
//! An until is indexed by a state of its program's automaton. Copies of one until can be at different states, so
//! acceptance is by breakpoints: a state is accepting if no until is owed, and then all that are open become owed.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::Formula;

/// A regular expression over kinds of action.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Program {
    /// An action whose set of kinds has this bit.
    Kind(u32),
    /// Any step, the idling of a run that has ended included.
    Step,
    Then(Vec<Program>),
    Or(Vec<Program>),
    Star(Box<Program>),
}

/// What is left of a program: parts to be done in turn (Antimirov's partial derivatives).
type Rest = Vec<Program>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Node {
    Literal(u32, bool),
    All(Vec<usize>),
    Any(Vec<usize>),
    /// If not `is_strong`, the negation of an until whose operands are the negations of these.
    Until {
        hold: usize,
        rest: Rest,
        goal: usize,
        is_strong: bool,
    },
}

/// A state of the automaton: each formula that must hold, and whether it is an until that is owed.
pub type Obligations = BTreeMap<usize, bool>;

/// One way to meet obligations: the atoms that must be true and false now, and what is left for the next position.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tableau {
    pub true_atoms: u128,
    pub false_atoms: u128,
    pub next: Obligations,
}

pub struct Dltl {
    nodes: IndexSet<Node>,
    pub start: Obligations,
    built: FxHashMap<(Obligations, Option<u128>, u128), Vec<Tableau>>,
}

const MOST_WAYS: usize = 20_000;

impl Program {
    fn is_nullable(&self) -> bool {
        match self {
            Self::Kind(_) | Self::Step => false,
            Self::Then(parts) => parts.iter().all(Self::is_nullable),
            Self::Or(parts) => parts.iter().any(Self::is_nullable),
            Self::Star(_) => true,
        }
    }

    fn after(&self, kinds: u128) -> Vec<Rest> {
        match self {
            Self::Kind(bit) if kinds >> bit & 1 == 0 => Vec::new(),
            Self::Kind(_) | Self::Step => vec![Vec::new()],
            Self::Then(parts) => rests_after(parts, kinds),
            Self::Or(parts) => parts.iter().flat_map(|part| part.after(kinds)).collect(),
            Self::Star(body) => {
                body.after(kinds).into_iter().map(|rest| [rest, vec![self.clone()]].concat()).collect()
            }
        }
    }
}

fn rests_after(parts: &[Program], kinds: u128) -> Vec<Rest> {
    let Some((first, later)) = parts.split_first() else { return Vec::new() };
    let inside = first.after(kinds).into_iter().map(|rest| [&rest, later].concat());
    inside.chain(if first.is_nullable() { rests_after(later, kinds) } else { Vec::new() }).collect()
}

fn both(left: &[Tableau], right: &[Tableau]) -> Option<Vec<Tableau>> {
    let mut ways = BTreeSet::new();
    for (one, other) in left.iter().flat_map(|one| right.iter().map(move |other| (one, other))) {
        let mut way = Tableau {
            true_atoms: one.true_atoms | other.true_atoms,
            false_atoms: one.false_atoms | other.false_atoms,
            next: one.next.clone(),
        };
        other.next.iter().for_each(|(node, is_owed)| *way.next.entry(*node).or_default() |= is_owed);
        ways.extend((way.true_atoms & way.false_atoms == 0).then_some(way));
        (ways.len() <= MOST_WAYS).then_some(())?;
    }
    Some(ways.into_iter().collect())
}

impl Dltl {
    /// The automaton of the runs that satisfy the formula, whose atoms are below 128. `None` if it has `A` or `E`.
    pub fn new(formula: &Formula<u32>) -> Option<Self> {
        let mut dltl =
            Self { nodes: IndexSet::new(), start: Obligations::new(), built: FxHashMap::default() };
        dltl.start = Obligations::from([(dltl.add(formula, true)?, false)]);
        Some(dltl)
    }

    pub fn is_accepting(state: &Obligations) -> bool {
        !state.values().any(|is_owed| *is_owed)
    }

    fn add(&mut self, formula: &Formula<u32>, positive: bool) -> Option<usize> {
        let (always, any_steps) = (Formula::Bool(true), Program::Star(Program::Step.into()));
        let (hold, program, goal) = match formula {
            Formula::Not(inner) => return self.add(inner, !positive),
            Formula::Bool(value) => {
                return self
                    .add(&if *value { Formula::And(Vec::new()) } else { Formula::Or(Vec::new()) }, positive);
            }
            Formula::Atom(atom) => return Some(self.nodes.insert_full(Node::Literal(*atom, positive)).0),
            Formula::And(parts) | Formula::Or(parts) => {
                let parts = parts.iter().map(|part| self.add(part, positive)).collect::<Option<_>>()?;
                let node = if matches!(formula, Formula::And(_)) == positive {
                    Node::All(parts)
                } else {
                    Node::Any(parts)
                };
                return Some(self.nodes.insert_full(node).0);
            }
            Formula::Globally(hold) => {
                return self.add(&Formula::Finally((!(**hold).clone()).into()), !positive);
            }
            Formula::All(_) | Formula::Exists(_) => return None,
            Formula::Next(goal) => (&always, &Program::Step, goal),
            Formula::Finally(goal) => (&always, &any_steps, goal),
            Formula::Until(hold, goal) => (&**hold, &any_steps, goal),
            Formula::Along(hold, program, goal) => (&**hold, program, goal),
        };
        let (hold, goal) = (self.add(hold, positive)?, self.add(goal, positive)?);
        Some(
            self.nodes
                .insert_full(Node::Until { hold, rest: vec![program.clone()], goal, is_strong: positive })
                .0,
        )
    }

    fn ways(
        &mut self,
        node: usize,
        is_owed: bool,
        valuation: Option<u128>,
        kinds: u128,
    ) -> Option<Vec<Tableau>> {
        let (free, of) =
            (vec![Tableau::default()], |dltl: &mut Self, part| dltl.ways(part, false, valuation, kinds));
        Some(match self.nodes[node].clone() {
            Node::Literal(atom, wanted) => match valuation {
                Some(valuation) => {
                    if (valuation >> atom & 1 == 1) == wanted {
                        free
                    } else {
                        Vec::new()
                    }
                }
                None => vec![Tableau {
                    true_atoms: u128::from(wanted) << atom,
                    false_atoms: u128::from(!wanted) << atom,
                    next: Obligations::new(),
                }],
            },
            Node::All(parts) => {
                parts.into_iter().try_fold(free, |ways, part| both(&ways, &of(self, part)?))?
            }
            Node::Any(parts) => {
                let ways = parts.into_iter().map(|part| of(self, part)).collect::<Option<Vec<_>>>()?.concat();
                if ways.contains(&free[0]) { free } else { ways }
            }
            Node::Until { hold, rest, goal, is_strong } => {
                let now = if rest.iter().all(Program::is_nullable) { Some(of(self, goal)?) } else { None };
                let later = rests_after(&rest, kinds)
                    .into_iter()
                    .map(|rest| self.nodes.insert_full(Node::Until { hold, rest, goal, is_strong }).0);
                let later: Vec<(usize, bool)> = later.map(|node| (node, is_owed && is_strong)).collect();
                let owing = |next: Obligations| Tableau { next, ..Tableau::default() };
                if is_strong {
                    let put_off: Vec<Tableau> = later.into_iter().map(|one| owing([one].into())).collect();
                    [now.unwrap_or_default(), both(&of(self, hold)?, &put_off)?].concat()
                } else {
                    let ends = if later.is_empty() { Vec::new() } else { of(self, hold)? };
                    both(&now.unwrap_or(free), &[ends, vec![owing(later.into_iter().collect())]].concat())?
                }
            }
        })
    }

    /// The ways on from a state by an action of these kinds. With no valuation, each way says what it needs of one.
    /// `None` if there are too many.
    pub fn step(&mut self, state: &Obligations, valuation: Option<u128>, kinds: u128) -> Option<&[Tableau]> {
        let key = (state.clone(), valuation, kinds);
        if !self.built.contains_key(&key) {
            let (owes_all, mut ways) = (Self::is_accepting(state), vec![Tableau::default()]);
            for (node, is_owed) in state {
                ways = both(&ways, &self.ways(*node, *is_owed || owes_all, valuation, kinds)?)?;
            }
            self.built.insert(key.clone(), ways);
        }
        Some(&self.built[&key])
    }
}
