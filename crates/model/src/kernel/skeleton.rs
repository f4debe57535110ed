//! The skeleton of one agent: a P/T net in which its planner can be analysed on its own (Xu and Shatz, section 4.1).
//!
//! Colours are dropped, so a guard counts only where fixed values decide it. What the agent does inside, such as
//! a processing unit and the methods that it calls, is left out. Each other agent is a single switch place.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

use super::{
    Builtin, Cell, CellRef, Expr, Instance, Marking, Model, Op, Pattern, Pc, PlaceKind, Reg, RoutineId,
    Selector, Target, TransitionId, Value,
};
use crate::pt::{self, ArcKind};

const MOST_POSITIONS: usize = 200_000;

pub struct Outline {
    pub name: String,
    pub agent: Instance,
    /// The objects that make up its planner, each with the prefix for its nodes.
    pub parts: IndexMap<Instance, String>,
    pub others: Vec<String>,
    /// The agent's ports that take a message from one of the others, and that send one to all of them.
    pub accept: Selector,
    pub transmit: Selector,
    /// As in the paper, every message is taken to be understood.
    pub refuse: Selector,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Node {
    Own(Cell),
    Switch(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Use {
    Take,
    Put,
    Read,
    Inhibit,
}

type Arcs = BTreeMap<(Node, Use), u32>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Frame {
    routine: RoutineId,
    pc: Pc,
    /// The values that are known.
    regs: BTreeMap<Reg, Value>,
}

/// One way through a transition's code.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path {
    frames: Vec<Frame>,
    arcs: Arcs,
    /// Whether something that is not known could have disabled it.
    is_doubtful: bool,
    /// Where it waits for a call.
    goes_on: Option<TransitionId>,
}

struct Reader<'a> {
    model: &'a Model,
    initial: &'a Marking,
    outline: &'a Outline,
    positions: usize,
}

impl Frame {
    fn value(&self, expr: &Expr) -> Option<Value> {
        match expr {
            Expr::Const(value) => Some(value.clone()),
            Expr::Reg(reg) | Expr::Open(reg) => self.regs.get(reg).cloned(),
            Expr::Checked(value, _) => self.value(value),
            // A counter would be followed for ever.
            Expr::Root | Expr::Apply(Builtin::Add | Builtin::Subtract | Builtin::Push, _) => None,
            Expr::Apply(builtin, operands) => builtin
                .apply(&operands.iter().map(|operand| self.value(operand)).collect::<Option<Vec<_>>>()?)
                .ok(),
        }
    }

    fn set(&mut self, reg: Reg, value: Option<Value>) {
        self.regs.remove(&reg);
        self.regs.extend(value.map(|value| (reg, value)));
    }

    /// `None` if it may or may not match.
    fn matches(&mut self, pattern: &Pattern, value: Option<Value>) -> Option<bool> {
        match pattern {
            Pattern::Any => return Some(true),
            Pattern::Bind(reg) => {
                self.set(*reg, value);
                return Some(true);
            }
            Pattern::Equal(wanted) => return Some(self.value(wanted)? == value?),
            _ => {}
        }
        pattern.for_each_leaf(&mut |leaf| {
            if let Pattern::Bind(reg) = leaf {
                self.regs.remove(reg);
            }
        });
        None
    }
}

impl Path {
    fn of(model: &Model, transition: TransitionId, instance: &Instance, arcs: Arcs) -> Self {
        let (routine, pc) = (model[transition].routine, model[transition].entry);
        let frame = Frame { routine, pc, regs: [(Reg(0), Value::Ref(instance.clone()))].into() };
        Self { frames: vec![frame], arcs, is_doubtful: false, goes_on: None }
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a path is inside a routine")
    }

    fn at(mut self, pc: Pc) -> Self {
        self.frame().pc = pc;
        self
    }

    fn with(mut self, node: Node, usage: Use, weight: u32) -> Self {
        let total = self.arcs.entry((node, usage)).or_default();
        *total = if matches!(usage, Use::Take | Use::Put) { *total + weight } else { 1 };
        self
    }

    fn knowing(mut self, reg: Reg, value: Option<Value>) -> Self {
        self.frame().set(reg, value);
        self
    }

    fn doubtful(self) -> Self {
        Self { is_doubtful: true, ..self }
    }
}

impl Reader<'_> {
    fn cell(&self, path: &mut Path, cell: &CellRef) -> Option<Cell> {
        let Some(Value::Ref(owner)) = path.frame().regs.get(&cell.owner) else { return None };
        Some(owner.cell(cell.place))
    }

    fn is_node(&self, cell: &Cell) -> bool {
        self.outline.parts.contains_key(&cell.owner)
            && matches!(self.model[cell.place].kind, PlaceKind::Bag | PlaceKind::Queue)
    }

    fn arc(&self, mut path: Path, cell: &CellRef, usage: Use, times: &Expr) -> Result<Path, &'static str> {
        let Some(cell) = self.cell(&mut path, cell) else { return Ok(path) };
        if self.model[cell.place].midway && usage == Use::Put {
            let resumes = |id: &&TransitionId| {
                let first = &self.model[self.model[**id].routine].code[self.model[**id].entry as usize];
                matches!(first, Op::Take { cell: taken, .. } if taken.place == cell.place)
            };
            path.goes_on = self.model[cell.owner.net()].transitions.iter().find(resumes).copied();
        }
        match path.frame().value(times) {
            _ if !self.is_node(&cell) => Ok(path),
            Some(Value::Int(weight @ 1..=1000)) => Ok(path.with(Node::Own(cell), usage, weight as u32)),
            _ => Err("an arc of the planner has a weight that depends on colours"),
        }
    }

    /// A test of a single place becomes a read arc or an inhibitor arc.
    fn test(&mut self, path: Path, to: Reg, end: Pc) -> Result<Vec<Path>, &'static str> {
        let ways = self.ways(Path { arcs: Arcs::new(), is_doubtful: false, ..path.clone() })?;
        let outcome = |holds| path.clone().at(end).knowing(to, Some(Value::Bool(holds)));
        Ok(match &ways[..] {
            [] => vec![outcome(false)],
            [only] if !only.is_doubtful && only.arcs.len() < 2 => match only.arcs.keys().next() {
                Some((node, Use::Read)) => {
                    vec![
                        outcome(true).with(node.clone(), Use::Read, 1),
                        outcome(false).with(node.clone(), Use::Inhibit, 1),
                    ]
                }
                None | Some((_, Use::Put)) => vec![outcome(true)],
                Some(_) => vec![path.at(end).knowing(to, None)],
            },
            _ => vec![path.at(end).knowing(to, None)],
        })
    }

    fn call(&self, mut path: Path, target: Target, arguments: &[Expr], to: Reg) -> Vec<Path> {
        let values: Vec<Option<Value>> =
            arguments.iter().map(|argument| path.frame().value(argument)).collect();
        let (Outline { agent, parts, others, accept, transmit, refuse, .. }, switches) =
            (self.outline, (0..self.outline.others.len()).map(Node::Switch));
        path = path.knowing(to, None);
        let routine = match (target, values.first()) {
            (Target::Virtual(selector), Some(Some(Value::Ref(receiver)))) if receiver == agent => {
                return match selector {
                    _ if selector == *refuse => Vec::new(),
                    _ if selector == *accept => {
                        switches.map(|node| path.clone().with(node, Use::Take, 1)).collect()
                    }
                    _ if selector == *transmit && !others.is_empty() => {
                        vec![switches.fold(path, |path, node| path.with(node, Use::Put, 1))]
                    }
                    _ => vec![path.doubtful()],
                };
            }
            (Target::Virtual(selector), Some(Some(Value::Ref(receiver)))) if parts.contains_key(receiver) => {
                self.model[receiver.net()].routines[&selector]
            }
            (Target::Direct(routine), Some(Some(Value::Ref(receiver)))) if parts.contains_key(receiver) => {
                routine
            }
            _ => return vec![path.doubtful()],
        };
        let regs = (0..).map(Reg).zip(values).filter_map(|(reg, value)| Some((reg, value?))).collect();
        path.frames.push(Frame { routine, pc: 0, regs });
        vec![path]
    }

    fn operate(&mut self, mut path: Path, op: &Op) -> Result<Vec<Path>, &'static str> {
        path.frame().pc += 1;
        Ok(match op {
            Op::Jump(target) => vec![path.at(*target)],
            Op::Fork(targets) => targets.iter().map(|target| path.clone().at(*target)).collect(),
            Op::Match { pattern, value, otherwise } => {
                let value = path.frame().value(value);
                let matched = path.frame().matches(pattern, value);
                path.is_doubtful |= matched.is_none();
                let missed =
                    otherwise.filter(|_| matched != Some(true)).map(|target| path.clone().at(target));
                missed.into_iter().chain((matched != Some(false)).then_some(path)).collect()
            }
            Op::Take { cell, pattern, .. } | Op::Read { cell, pattern } => {
                path.is_doubtful |= path.frame().matches(pattern, None).is_none();
                match op {
                    Op::Take { times, .. } => vec![self.arc(path, cell, Use::Take, times)?],
                    _ => vec![self.arc(path, cell, Use::Read, &Expr::ONE)?],
                }
            }
            Op::Put { cell, times, .. } => vec![self.arc(path, cell, Use::Put, times)?],
            Op::Clear(cell) if self.cell(&mut path, cell).is_some_and(|cell| self.is_node(&cell)) => {
                return Err("the planner clears a place");
            }
            Op::Pick { pattern, .. } => {
                path.frame().matches(pattern, None);
                vec![path.doubtful()]
            }
            Op::Get { cell, to } => {
                let cell =
                    self.cell(&mut path, cell).filter(|cell| self.model[cell.place].kind == PlaceKind::Fixed);
                vec![path.knowing(*to, cell.and_then(|cell| self.initial.value(&cell).cloned()))]
            }
            Op::Test { to, end } => self.test(path, *to, *end)?,
            Op::Call { target, arguments, to } => self.call(path, *target, arguments, *to),
            Op::Return(_) => {
                path.frames.pop();
                vec![path]
            }
            Op::Append { to, .. } | Op::Count { to, .. } | Op::New { to, .. } | Op::Remaining { to, .. } => {
                vec![path.knowing(*to, None)]
            }
            Op::Fail(_) => Vec::new(),
            _ => vec![path],
        })
    }

    /// The paths that reach a `Done`.
    fn ways(&mut self, start: Path) -> Result<Vec<Path>, &'static str> {
        let (model, mut open, mut seen, mut done) =
            (self.model, vec![start], FxHashSet::default(), Vec::new());
        while let Some(mut path) = open.pop() {
            let frame = path.frame();
            let (routine, pc) = (&model[frame.routine], frame.pc as usize);
            frame.regs.retain(|reg, _| reg.0 == 0 || routine.live[pc].contains(reg));
            self.positions += 1;
            match &routine.code[pc] {
                _ if self.positions > MOST_POSITIONS => {
                    return Err("the planner's arcs depend on colours in too many ways");
                }
                _ if !seen.insert(path.clone()) => {}
                Op::Done => done.push(path),
                op => open.extend(self.operate(path, op)?.into_iter().rev()),
            }
        }
        Ok(done)
    }

    /// A transition that waits for a call is one with the steps that follow.
    fn arcs(
        &mut self,
        instance: &Instance,
        transition: TransitionId,
    ) -> Result<IndexSet<Arcs>, &'static str> {
        let (mut starts, mut next, mut found) =
            (IndexSet::from([(transition, Arcs::new())]), 0, IndexSet::new());
        while let Some((transition, arcs)) = starts.get_index(next).cloned() {
            for Path { arcs, goes_on, .. } in self.ways(Path::of(self.model, transition, instance, arcs))? {
                match goes_on {
                    Some(later) => _ = starts.insert((later, arcs)),
                    None => _ = found.insert(arcs),
                }
            }
            next += 1;
        }
        let is_possible = |arcs: &Arcs| {
            let needs = |node: &Node| {
                [Use::Take, Use::Read].iter().any(|usage| arcs.contains_key(&(node.clone(), *usage)))
            };
            !arcs.is_empty() && !arcs.keys().any(|(node, usage)| *usage == Use::Inhibit && needs(node))
        };
        Ok(found.into_iter().filter(is_possible).collect())
    }

    fn transitions(&mut self) -> Result<Vec<(String, Arcs)>, &'static str> {
        let (model, mut all) = (self.model, Vec::new());
        for (instance, prefix) in &self.outline.parts {
            for &id in model[instance.net()]
                .transitions
                .iter()
                .filter(|id| model[**id].declared && model[**id].entry == 0)
            {
                let (own, variants) =
                    (model[id].name.rsplit('.').next().unwrap_or_default(), self.arcs(instance, id)?);
                let is_alone = variants.len() == 1;
                let name = |number| {
                    if is_alone { format!("{prefix}_{own}") } else { format!("{prefix}_{own}_{number}") }
                };
                all.extend((1..).map(name).zip(variants));
            }
        }
        Ok(all)
    }

    fn tokens(&self, node: &Node) -> u32 {
        let Node::Own(cell) = node else { return 0 };
        self.initial.cells.get(cell).map_or(0, |contents| contents.count().try_into().unwrap_or(u32::MAX))
    }

    fn name(&self, fused: &[Node]) -> String {
        let own = |node: &Node| match node {
            Node::Own(cell) => self.model[cell.place].name.clone(),
            Node::Switch(_) => "gsp".into(),
        };
        let prefix = match &fused[0] {
            Node::Own(cell) => &self.outline.parts[&cell.owner],
            Node::Switch(other) => &self.outline.others[*other],
        };
        format!("{prefix}_{}", fused.iter().map(own).collect::<Vec<_>>().join("_"))
    }
}

/// Places with the same tokens and the same arcs are fused, as those of the goals, plans and knowledge are. An
/// inhibitor arc becomes a loop on a complement place, which is right while its place holds one token at most.
pub fn skeleton(model: &Model, initial: &Marking, outline: &Outline) -> Result<pt::Net, &'static str> {
    let mut reader = Reader { model, initial, outline, positions: 0 };
    let transitions = reader.transitions()?;
    let nodes: BTreeSet<&Node> =
        transitions.iter().flat_map(|(_, arcs)| arcs.keys().map(|(node, _)| node)).collect();
    let mut fused = IndexMap::<_, Vec<Node>>::new();
    for node in nodes {
        let weights = |(_, arcs): &(String, Arcs)| {
            [Use::Take, Use::Put, Use::Read, Use::Inhibit]
                .map(|usage| arcs.get(&(node.clone(), usage)).copied().unwrap_or(0))
        };
        let column: Vec<[u32; 4]> = transitions.iter().map(weights).collect();
        fused.entry((reader.tokens(node), column)).or_default().push(node.clone());
    }
    let mut net = pt::Net { name: outline.name.clone(), ..pt::Net::default() };
    net.transitions.resize_with(transitions.len(), pt::Transition::default);
    net.transitions
        .iter_mut()
        .zip(&transitions)
        .for_each(|(transition, (name, _))| transition.name = name.clone());
    let mut add = |name: String, initial: u32, weights: &mut dyn Iterator<Item = [u32; 2]>| {
        let place = pt::PlaceId::new(net.places.len());
        net.places.push(pt::Place { name, initial, ..pt::Place::default() });
        for (transition, weights) in net.transitions.iter_mut().zip(weights) {
            for (kind, weight) in
                [ArcKind::Take, ArcKind::Put].into_iter().zip(weights).filter(|(_, weight)| *weight > 0)
            {
                transition.connect(kind, place, weight).expect("a place is connected once");
            }
        }
    };
    for ((tokens, column), nodes) in fused {
        let looped =
            |&[take, put, read, _]: &[u32; 4]| [take, put].map(|weight| weight + read.saturating_sub(take));
        add(reader.name(&nodes), tokens, &mut column.iter().map(looped));
        if column.iter().any(|[.., inhibit]| *inhibit > 0) {
            let empty = 1u32.checked_sub(tokens).ok_or("a place with an inhibitor arc has several tokens")?;
            let mirrored = |&[take, put, _, inhibit]: &[u32; 4]| {
                let (gain, loss) = (put.saturating_sub(take), take.saturating_sub(put));
                [gain, loss].map(|weight| weight + inhibit.saturating_sub(gain))
            };
            add(format!("{}_complement", reader.name(&nodes)), empty, &mut column.iter().map(mirrored));
        }
    }
    Ok(net)
}
