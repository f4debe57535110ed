//! Random cores and completions, against a direct reading of Fig. 2 in the paper on ParADE's tiers.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::systems::model;
use crate::tiers::exported;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Silent,
    Input(u8),
    Output(u8),
    Event(u8),
    Update(u8),
}

#[derive(Clone, Copy)]
enum Reaction {
    Silent,
    Event(u8, Option<u8>),
    Update(Option<u8>, u8),
}

/// A visible bit and a hidden one for each tier, the core's first.
type State = Vec<[u8; 2]>;
type Core = BTreeSet<(State, Act, State)>;

/// What it needs of the visible bits below, and its own state before and after.
struct Rule(Vec<Option<u8>>, [u8; 2], Reaction, [u8; 2]);

const BITS: [[u8; 2]; 4] = [[0, 0], [0, 1], [1, 0], [1, 1]];

fn compose(core: &Core, depth: usize, rules: &[Rule]) -> Core {
    let with = |state: &State, own| [&state[..], &[own]].concat();
    let in_place = |state: &State| -> Vec<&Rule> {
        let fits = |rule: &&Rule| {
            rule.0.iter().zip(state).all(|(wanted, own)| wanted.is_none_or(|bit| bit == own[0]))
        };
        rules.iter().filter(fits).collect()
    };
    let mut all = Core::new();
    for (from, act, to) in core {
        if matches!(act, Act::Silent | Act::Input(_) | Act::Output(_)) {
            all.extend(BITS.map(|own| (with(from, own), *act, with(to, own)))); // [I], [O], [AT]
        }
        for Rule(_, before, reaction, after) in in_place(to) {
            if let (Act::Event(raised), Reaction::Event(heard, passed)) = (act, reaction)
                && raised == heard
            {
                all.insert((with(from, *before), passed.map_or(Act::Silent, Act::Event), with(to, *after))); // [AE], [BE]
            }
        }
        for Rule(_, before, reaction, after) in in_place(from) {
            if let (Act::Update(taken), Reaction::Update(passed, given)) = (act, reaction)
                && Some(*taken) == *passed
            {
                all.insert((with(from, *before), Act::Update(*given), with(to, *after))); // [BU]
            }
        }
    }
    let states = (0..depth).fold(vec![State::new()], |all, _| {
        all.iter().flat_map(|state| BITS.map(|own| with(state, own))).collect()
    });
    for state in &states {
        for Rule(_, before, reaction, after) in in_place(state) {
            let act = match reaction {
                Reaction::Silent => Act::Silent,                      // [BT]
                Reaction::Update(None, given) => Act::Update(*given), // [AU]
                _ => continue,
            };
            all.insert((with(state, *before), act, with(state, *after)));
        }
    }
    all
}

fn reachable(core: &Core, depth: usize) -> Core {
    let mut states = BTreeSet::from([vec![[0, 0]; depth]]);
    loop {
        let arcs: Core = core.iter().filter(|(from, ..)| states.contains(from)).cloned().collect();
        let before = states.len();
        states.extend(arcs.iter().map(|(.., to)| to.clone()));
        if states.len() == before {
            return arcs;
        }
    }
}

fn change(level: usize, before: [u8; 2], after: [u8; 2]) -> String {
    format!("when p{level} == {} && x == {}; p{level} = {}; x = {}", before[0], before[1], after[0], after[1])
}

/// The last rule of each kind holds up what no other takes, which a tier would pass on.
fn tier(heading: &str, level: usize, incoming: &str, members: &[String]) -> String {
    let blocks = format!("on {incoming} _ {{ when false }}\non update _ {{ when false }}");
    format!("{heading} {{ visible var p{level} = 0; var x = 0\n{}\n{blocks} }}\n", members.join("\n"))
}

/// Gives the source of its tiers, and what they compose to.
fn random_stack(random: &mut Rng, name: &str, depth: usize) -> (String, Core) {
    let (mut core, mut members) = (Core::new(), Vec::new());
    for _ in 0..random.usize(6..16) {
        let (from, to, value) = (BITS[random.usize(..4)], BITS[random.usize(..4)], random.u8(..2));
        let body = change(0, from, to);
        let (act, member) = match random.u8(..5) {
            0 => (Act::Silent, format!("transition {{ {body} }}")),
            1 => (Act::Input(value), format!("on input {value} {{ {body} }}")),
            2 => (Act::Output(value), format!("transition {{ {body}; output {value} }}")),
            3 => (Act::Event(value), format!("transition {{ {body}; raise {value} }}")),
            _ => (Act::Update(value), format!("on update {value} {{ {body} }}")),
        };
        core.insert((vec![from], act, vec![to]));
        members.push(member);
    }
    let mut text = tier(&format!("core tier {name}0"), 0, "input", &members);
    for level in 1..depth {
        let (mut rules, mut members) = (Vec::new(), Vec::new());
        for _ in 0..random.usize(10..30) {
            let place: Vec<_> = (0..level).map(|_| random.bool().then(|| random.u8(..2))).collect();
            let (from, to, value) = (BITS[random.usize(..4)], BITS[random.usize(..4)], random.u8(..2));
            let passed = (random.u8(..4) > 0).then(|| random.u8(..2));
            let sees = place
                .iter()
                .enumerate()
                .filter_map(|(below, bit)| Some(format!("when p{below} == {}; ", (*bit)?)));
            let body = sees.collect::<String>() + &change(level, from, to);
            let end = |word| passed.map_or(String::new(), |passed| format!("; {word} {passed}"));
            let (reaction, member) = match random.u8(..5) {
                0 => (Reaction::Silent, format!("transition {{ {body} }}")),
                1 | 2 => {
                    (Reaction::Event(value, passed), format!("on event {value} {{ {body}{} }}", end("raise")))
                }
                _ => (
                    Reaction::Update(passed, value),
                    format!("on update {value} {{ {body}{} }}", end("lower")),
                ),
            };
            rules.push(Rule(place, from, reaction, to));
            members.push(member);
        }
        let below: Vec<String> = (0..level).map(|below| format!("{name}{below}")).collect();
        text += &tier(&format!("tier {name}{level} over {}", below.join(", ")), level, "event", &members);
        core = compose(&core, level, &rules);
    }
    (text, reachable(&core, depth))
}

fn label(act: Act) -> String {
    match act {
        Act::Silent => String::new(),
        Act::Input(value) => format!("?{value}"),
        Act::Output(value) => format!("!{value}"),
        Act::Event(value) => format!("raise {value}"),
        Act::Update(value) => format!("lower {value}"),
    }
}

fn stacked(name: &str, depth: usize) -> String {
    (0..depth).map(|level| format!("{name}{level} + ")).collect::<String>() + "Anything({0, 1}, {0, 1})"
}

#[test]
fn random_tiers_compose_as_figure_2_says() {
    let mut arcs_compared = 0;
    for seed in 0..60 {
        let depth = 1 + seed as usize % 3;
        let (tiers, core) = random_stack(&mut Rng::with_seed(seed), "T", depth);
        let members: String = (0..depth).map(|level| format!("t{level} = T{level}; ")).collect();
        let text = format!("use std::tiers\n{tiers}system S {{ {members}s = {} }}", stacked("t", depth));
        let (states, arcs) = exported(&text);
        let state = |at: usize| -> State {
            (0..depth)
                .map(|level| {
                    [format!("t{level}.p{level}"), format!("t{level}.x")]
                        .map(|place| states[at][&place].parse().unwrap())
                })
                .collect()
        };
        let found: BTreeSet<_> =
            arcs.into_iter().map(|(from, label, to)| (state(from), label, state(to))).collect();
        assert_eq!(found, core.into_iter().map(|(from, act, to)| (from, label(act), to)).collect(), "{text}");
        assert_eq!((0..states.len()).map(state).collect::<BTreeSet<_>>().len(), states.len());
        arcs_compared += found.len();
    }
    assert!(arcs_compared > 1000, "{arcs_compared}");
}

/// Where these inputs and outputs can leave it.
fn after(core: &Core, states: &BTreeSet<State>, act: Option<Act>) -> BTreeSet<State> {
    let targets = |states: &BTreeSet<State>, fits: &dyn Fn(Act) -> bool| -> BTreeSet<State> {
        core.iter()
            .filter(|(from, own, _)| states.contains(from) && fits(*own))
            .map(|(.., to)| to.clone())
            .collect()
    };
    let mut reached = act.map_or(states.clone(), |act| targets(states, &|own| own == act));
    loop {
        let more = targets(&reached, &|own| !matches!(own, Act::Input(_) | Act::Output(_)));
        if more.is_subset(&reached) {
            return reached;
        }
        reached.extend(more);
    }
}

/// By the product of the two deterministic automata.
fn is_included(sides: [(&Core, usize); 2]) -> bool {
    let mut pairs = vec![sides.map(|(core, depth)| after(core, &[vec![[0, 0]; depth]].into(), None))];
    let mut next = 0;
    while let Some(pair) = pairs.get(next).cloned() {
        for act in [Act::Input(0), Act::Input(1), Act::Output(0), Act::Output(1)] {
            let reached = [0, 1].map(|side| after(sides[side].0, &pair[side], Some(act)));
            pairs.extend((!pairs.contains(&reached)).then_some(reached));
        }
        next += 1;
    }
    pairs.iter().all(|[left, right]| left.is_empty() || !right.is_empty())
}

#[test]
fn refinement_is_inclusion_of_traces() {
    let mut outcomes = [0, 0];
    for seed in 0..25 {
        let ((tiers, whole), (_, core)) = (
            random_stack(&mut Rng::with_seed(seed), "T", 2),
            random_stack(&mut Rng::with_seed(seed), "T", 1),
        );
        let (more, other) = random_stack(&mut Rng::with_seed(seed + 100), "U", 1);
        let (stack, bare, foreign) = (stacked("T", 2), stacked("T", 1), stacked("U", 1));
        let text = format!(
            "use std::tiers\n{tiers}{more}system S {{ property a: {stack} refines {bare}
               property b: {bare} refines {stack}; property c: {stack} refines {foreign} }}"
        );
        let expected =
            [true, is_included([(&core, 1), (&whole, 2)]), is_included([(&whole, 2), (&other, 1)])];
        let verdicts = model(&text).run(&["check", "m.cq", "--json"]).verdicts();
        assert_eq!(verdicts[2..], expected.map(|holds| if holds { "holds" } else { "violated" }), "{text}");
        expected[1..].iter().for_each(|holds| outcomes[usize::from(*holds)] += 1);
    }
    assert!(outcomes.iter().all(|count| *count >= 5), "{outcomes:?}");
}
