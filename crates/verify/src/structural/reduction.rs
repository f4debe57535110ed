//! Makes a net smaller while it can reach the same values on the places that a goal looks at.
//!
//! Each step of the result is a sequence of the first net's, so its runs are that net's too.

use colloquy_logic::Ctl;
use colloquy_model::pt::{Condition, PlaceId, Sum, Tokens};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Budget;
use crate::pt::lean::{Goal, Lean, Touch};

/// The most steps that one agglomeration may add, and the longest sequence that a step may stand for.
const MOST_ADDED: usize = 4;
const LONGEST: usize = 1000;

pub struct Reduced {
    pub net: Lean,
    pub goal: Goal,
    origins: Vec<Vec<usize>>,
}

fn mark_places(goal: &Goal, is_seen: &mut [bool]) {
    if let Ctl::Atom(Condition::NotNegative(sum)) = goal {
        sum.terms.iter().for_each(|(place, _)| is_seen[place.index()] = true);
    }
    goal.parts().for_each(|part| mark_places(part, is_seen));
}

/// One step and then the other. Neither has an upper guard where the other has a gain.
fn joined(first: &[Touch], second: &[Touch]) -> Option<Vec<Touch>> {
    let mut both = first.to_vec();
    for touch in second {
        match both.binary_search_by_key(&touch.place, |own| own.place) {
            Err(at) => both.insert(at, *touch),
            Ok(at) => {
                let own = &mut both[at];
                (!touch.is_capped() || own.gain == 0).then_some(())?;
                own.least = own.least.max((i64::from(touch.least) - own.gain).max(0).try_into().ok()?);
                (own.most, own.gain) = (own.most.min(touch.most), own.gain + touch.gain);
            }
        }
    }
    both.retain(|own| own.is_guard() || own.gain != 0);
    Some(both)
}

impl Reduced {
    pub fn of(net: &Lean, goal: &Goal, budget: &Budget) -> Self {
        let mut own = Self {
            net: net.clone(),
            goal: net.over_places(goal),
            origins: (0..net.steps.len()).map(|step| vec![step]).collect(),
        };
        loop {
            let before = (own.net.initial.len(), own.net.steps.len());
            own.prune();
            let has_joined = own.agglomerate();
            if !has_joined && before == (own.net.initial.len(), own.net.steps.len()) || budget.poll().is_err()
            {
                return own;
            }
        }
    }

    pub fn original_run(&self, run: &[usize]) -> Vec<usize> {
        run.iter().flat_map(|step| self.origins[*step].iter().copied()).collect()
    }

    fn seen_places(&self) -> Vec<bool> {
        let mut is_seen = vec![false; self.net.initial.len()];
        mark_places(&self.goal, &mut is_seen);
        is_seen
    }

    /// The steps that may fire, given that a place rises only once something that raises it has.
    fn possible_steps(&self) -> Vec<bool> {
        let net = &self.net;
        let lacks = |own: &Touch| own.least > net.initial[own.place];
        let mut lacking =
            Vec::from_iter(net.steps.iter().map(|own| own.iter().filter(|touch| lacks(touch)).count()));
        let (mut has_risen, mut ready) = (
            vec![false; net.initial.len()],
            Vec::from_iter((0..lacking.len()).filter(|step| lacking[*step] == 0)),
        );
        while let Some(step) = ready.pop() {
            for touch in net.steps[step]
                .iter()
                .filter(|own| own.gain > 0 && !std::mem::replace(&mut has_risen[own.place], true))
            {
                for (other, _) in net.neighbours[touch.place].iter().filter(|(_, own)| lacks(own)) {
                    lacking[*other] -= 1;
                    ready.extend((lacking[*other] == 0).then_some(*other));
                }
            }
        }
        lacking.into_iter().map(|count| count == 0).collect()
    }

    /// Slicing: the steps that change a place that is seen, or help to enable one that does.
    fn relevant_steps(&self, is_seen: &[bool]) -> Vec<bool> {
        let (net, possible) = (&self.net, self.possible_steps());
        let (mut is_relevant, mut done) = (vec![false; net.steps.len()], FxHashSet::default());
        let mut wanted = Vec::from_iter(
            (0..is_seen.len()).filter(|place| is_seen[*place]).flat_map(|place| [(place, 1), (place, -1)]),
        );
        while let Some((place, sign)) = wanted.pop() {
            let is_new = done.insert((place, sign));
            for &(step, _) in net.neighbours[place]
                .iter()
                .filter(|(step, own)| is_new && possible[*step] && own.gain.signum() == sign)
            {
                // A place that limits from above needs those that lower it, and those need their tokens in turn.
                for own in net.steps[step].iter().take_while(|_| !is_relevant[step]) {
                    wanted.extend(
                        [(own.least > 0, 1), (own.is_capped(), -1)]
                            .into_iter()
                            .filter(|(is, _)| *is)
                            .map(|(_, sign)| (own.place, sign)),
                    );
                }
                is_relevant[step] = true;
            }
        }
        is_relevant
    }

    /// Drops dead, irrelevant and duplicate steps; and constant, implicit and duplicate places.
    fn prune(&mut self) {
        let (is_seen, mut distinct) = (self.seen_places(), FxHashSet::default());
        let is_relevant = self.relevant_steps(&is_seen);
        let kept = (0..is_relevant.len())
            .filter(|step| is_relevant[*step] && distinct.insert(&self.net.steps[*step]));
        let (steps, origins) =
            kept.map(|step| (self.net.steps[step].clone(), self.origins[step].clone())).unzip();
        let (net, mut alike) = (Lean::new(self.net.initial.clone(), steps), FxHashMap::default());
        let is_needed = |place: &usize| {
            let (all, tokens) = (&net.neighbours[*place], net.initial[*place]);
            let [falls, rises] = [-1, 1].map(|sign| all.iter().any(|(_, own)| own.gain.signum() == sign));
            let can_fail =
                |own: &Touch| !own.allows(tokens) || falls && own.least > 0 || rises && own.is_capped();
            let likeness = (
                tokens,
                Vec::from_iter(all.iter().map(|(step, own)| (*step, own.least, own.most, own.gain))),
            );
            is_seen[*place]
                || all.iter().any(|(_, own)| can_fail(own)) && alike.insert(likeness, ()).is_none()
        };
        let places: Vec<usize> = (0..net.initial.len()).filter(is_needed).collect();
        let renumbered = |place: usize| places.binary_search(&place).ok();
        let step = |own: &Vec<Touch>| {
            own.iter().filter_map(|touch| Some(Touch { place: renumbered(touch.place)?, ..*touch })).collect()
        };
        self.goal = self.goal.map(&mut |atom| match atom {
            Condition::NotNegative(Sum { terms, constant }) => {
                let term = |(place, weight): &(PlaceId, i64)| {
                    (PlaceId::new(renumbered(place.index()).expect("it is seen")), *weight)
                };
                Condition::NotNegative(Sum { terms: terms.iter().map(term).collect(), constant: *constant })
            }
            _ => unreachable!("the goal is about places alone"),
        });
        (self.net, self.origins) = (
            Lean::new(
                places.iter().map(|place| net.initial[*place]).collect(),
                net.steps.iter().map(step).collect(),
            ),
            origins,
        );
    }

    /// The producers and consumers of a place whose token can be passed on at once, or be made only when it is needed.
    fn passage(&self, place: usize, is_hidden: &[bool]) -> Option<[Vec<usize>; 2]> {
        let net = &self.net;
        (is_hidden[place] && net.initial[place] == 0).then_some(())?;
        let is_plain = |own: &Touch| matches!((own.least, own.gain), (0, 1) | (1, -1));
        net.neighbours[place].iter().all(|(_, own)| is_plain(own)).then_some(())?;
        let side = |sign| {
            Vec::from_iter(
                net.neighbours[place].iter().filter(|(_, own)| own.gain == sign).map(|(step, _)| *step),
            )
        };
        let (producers, consumers) = (side(1), side(-1));
        let others = |steps: &[usize]| {
            Vec::from_iter(steps.iter().flat_map(|step| &net.steps[*step]).filter(|own| own.place != place))
        };
        let can_hurry = others(&consumers).iter().all(|own| is_hidden[own.place] && own.least == 0);
        let can_wait =
            others(&producers).iter().all(|own| is_hidden[own.place] && i64::from(own.least) == -own.gain);
        let is_small = producers.len() * consumers.len() <= producers.len() + consumers.len() + MOST_ADDED;
        ((can_hurry || can_wait) && is_small && !consumers.is_empty()).then_some([producers, consumers])
    }

    fn agglomerate(&mut self) -> bool {
        let net = &self.net;
        let is_capped = |place: usize| net.neighbours[place].iter().any(|(_, own)| own.most < Tokens::MAX);
        let is_hidden = Vec::from_iter(
            self.seen_places().into_iter().enumerate().map(|(place, is_seen)| !is_seen && !is_capped(place)),
        );
        let (mut is_replaced, mut made) = (vec![false; net.steps.len()], Vec::new());
        for place in 0..net.initial.len() {
            let is_free = |sides: &[Vec<usize>; 2]| {
                sides.iter().flatten().all(|step| !is_replaced[*step] && self.origins[*step].len() < LONGEST)
            };
            let Some([producers, consumers]) = self.passage(place, &is_hidden).filter(is_free) else {
                continue;
            };
            let pair = |(&first, &second): (&usize, &usize)| {
                Some((joined(&net.steps[first], &net.steps[second])?, self.original_run(&[first, second])))
            };
            let pairs =
                producers.iter().flat_map(|first| consumers.iter().map(move |second| (first, second)));
            if let Some(pairs) = pairs.map(pair).collect::<Option<Vec<_>>>() {
                made.extend(pairs);
                producers.iter().chain(&consumers).for_each(|step| is_replaced[*step] = true);
            }
        }
        let kept = (0..net.steps.len())
            .filter(|step| !is_replaced[*step])
            .map(|step| (net.steps[step].clone(), self.origins[step].clone()));
        let (steps, origins) = kept.chain(made).unzip();
        (self.net, self.origins) = (Lean::new(net.initial.clone(), steps), origins);
        is_replaced.contains(&true)
    }
}
