use colloquy_logic::Formula;
use colloquy_model::pt::{ArcKind, Condition, Net, PlaceId, Sum, TransitionId};
use fastrand::Rng;

pub fn one_of(rng: &mut Rng, options: &[&str]) -> String {
    options[rng.usize(..options.len())].to_owned()
}

/// A small net with every kind of arc. Half of them are built on state machines, which have invariants.
pub fn net(rng: &mut Rng) -> Net {
    let mut net = Net::default();
    if rng.bool() {
        for _ in 0..rng.usize(1..4) {
            let size = rng.usize(2..6);
            add_machine(&mut net, size, rng);
        }
        (0..rng.usize(..3)).for_each(|_| add_lock(&mut net, rng));
    }
    let first_free = net.places.len();
    for _ in 0..rng.usize(1..5) {
        let tokens = if rng.usize(..12) == 0 { rng.u32(200..2100) } else { rng.u32(..4) };
        let place = net.add_place(format!("p{}", net.places.len()), tokens);
        net.places[place.index()].capacity = (rng.usize(..3) == 0).then(|| tokens.max(1) + rng.u32(..3));
    }
    for _ in 0..rng.usize(usize::from(net.transitions.is_empty())..6) {
        net.add_transition(format!("t{}", net.transitions.len()));
    }
    use ArcKind::{Inhibit, Put, Read, Reset, Take};
    let kinds: &[ArcKind] =
        if rng.bool() { &[Take, Put] } else { &[Take, Take, Take, Put, Put, Put, Read, Inhibit, Reset] };
    for transition in &mut net.transitions {
        for _ in 0..rng.usize(..4) {
            let kind = kinds[rng.usize(..kinds.len())];
            let lowest = if matches!(kind, Read | Inhibit) || rng.usize(..12) == 0 { 0 } else { first_free };
            let place = rng.usize(lowest..net.places.len());
            let weight = if rng.bool() { 1 } else { rng.u32(1..4) * (1 + net.places[place].initial / 8) };
            transition.connect(kind, PlaceId::new(place), weight).unwrap();
        }
    }
    net
}

/// A ring of places with one token, and perhaps a shortcut.
pub fn add_machine(net: &mut Net, size: usize, rng: &mut Rng) {
    let marked = rng.usize(..size);
    let places: Vec<_> = (0..size)
        .map(|at| net.add_place(format!("p{}", net.places.len()), u32::from(at == marked)))
        .collect();
    for (from, to) in
        (0..size).map(|at| (at, (at + 1) % size)).chain([(rng.usize(..size), rng.usize(..size))])
    {
        let transition = net.add_transition(format!("t{}", net.transitions.len()));
        net.transitions[transition.index()].connect(ArcKind::Take, places[from], 1).unwrap();
        net.transitions[transition.index()].connect(ArcKind::Put, places[to], 1).unwrap();
    }
}

/// A place that is marked while none of some others is. The net must so far be of machines and locks.
fn add_lock(net: &mut Net, rng: &mut Rng) {
    let holders: Vec<_> = (0..rng.usize(1..4)).map(|_| PlaceId::new(rng.usize(..net.places.len()))).collect();
    let is_held = holders.iter().any(|holder| net[*holder].initial > 0);
    let lock = net.add_place(format!("p{}", net.places.len()), u32::from(!is_held));
    for transition in &mut net.transitions {
        let links = transition.links().iter().filter(|link| holders.contains(&link.place));
        let gain: i64 = links.map(|link| link.gain()).sum();
        if gain != 0 {
            let kind = if gain > 0 { ArcKind::Take } else { ArcKind::Put };
            transition.connect(kind, lock, gain.unsigned_abs() as u32).unwrap();
        }
    }
}

/// Puts a second net beside the first.
pub fn append(net: &mut Net, other: &Net) {
    let offset = net.places.len();
    net.places.extend(other.places.iter().cloned());
    for transition in &other.transitions {
        let copy = net.add_transition(format!("t{}", net.transitions.len()));
        for link in transition.links() {
            for (kind, weight) in link.arcs() {
                net.transitions[copy.index()]
                    .connect(kind, PlaceId::new(offset + link.place.index()), weight)
                    .unwrap();
            }
        }
    }
}

pub fn sum(net: &Net, rng: &mut Rng) -> Sum {
    let term = |_| (PlaceId::new(rng.usize(..net.places.len())), [1, 1, 2, -1][rng.usize(..4)]);
    Sum { terms: (0..2).map(term).collect(), constant: rng.i64(-3..1) }
}

pub fn condition(net: &Net, rng: &mut Rng) -> Condition {
    match rng.usize(..8) {
        0 => Condition::Deadlock,
        1..3 => Condition::Fireable(vec![TransitionId::new(rng.usize(..net.transitions.len()))]),
        3..5 => Condition::marked(PlaceId::new(rng.usize(..net.places.len()))),
        _ => Condition::NotNegative(sum(net, rng)),
    }
}

pub fn ctl(net: &Net, depth: usize, rng: &mut Rng) -> Formula<Condition> {
    if depth == 0 {
        return Formula::Atom(condition(net, rng));
    }
    let operators = ["!", "&&", "||", "->", "AX", "EX", "AF", "EF", "AG", "EG", "U", "B", "R", "W"];
    let operator = operators[rng.usize(..operators.len())];
    let arity = if operator == "!" || operator.starts_with(['A', 'E']) { 1 } else { 2 };
    let formula = Formula::apply(operator, (0..arity).map(|_| ctl(net, rng.usize(..depth), rng)).collect());
    if operator.len() == 1 && arity == 2 {
        Formula::apply(if rng.bool() { "A" } else { "E" }, vec![formula])
    } else {
        formula
    }
}
