//! The part of a model that its system can ever use, and what a verdict on it therefore assumes.

use colloquy_model::kernel::{NetId, Op, PlaceKind, RoutineId, Target};
use colloquy_syntax::Kind;
use indexmap::IndexSet;

use crate::Compiler;

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub nets: Vec<NetId>,
    pub has_delays: bool,
    /// Each external function that is called, and what stands in for its result.
    pub externs: Vec<(String, String)>,
}

impl Compiler {
    /// Also works out whether the model makes garbage.
    pub fn usage(&mut self) -> Usage {
        let model = &self.model;
        // Each routine is paired with whether it can run after the start.
        let mut routines: IndexSet<(RoutineId, bool)> = IndexSet::from([(model.start, false)]);
        let (mut nets, mut selectors) = (IndexSet::from([model.system]), IndexSet::new());
        let (mut next, mut nets_seen, mut has_delays, mut makes_garbage) = (0, 0, false, false);
        while next < routines.len() || nets_seen < nets.len() {
            if let Some(net) = nets.get_index(nets_seen).map(|net| &model[*net]) {
                let own = net.transitions.iter().map(|transition| model[*transition].routine).chain(net.rest);
                let called = net
                    .routines
                    .iter()
                    .filter(|(selector, _)| selectors.contains(*selector))
                    .map(|(_, routine)| *routine);
                routines.extend(own.chain(called).map(|routine| (routine, true)));
                nets_seen += 1;
                continue;
            }
            let (routine, running) = routines[next];
            next += 1;
            for op in &model[routine].code {
                match op {
                    Op::New { net, .. } => {
                        nets.insert(*net);
                        makes_garbage |= running && !model[*net].is_method;
                    }
                    Op::Call { target: Target::Direct(callee), .. } => {
                        _ = routines.insert((*callee, running))
                    }
                    Op::Call { target: Target::Virtual(selector), .. } if selectors.insert(*selector) => {
                        routines.extend(
                            nets.iter().filter_map(|net| Some((*model[*net].routines.get(selector)?, true))),
                        );
                    }
                    Op::After(_) => has_delays = true,
                    _ => {}
                }
            }
        }
        let abandons_calls = |net: &NetId| {
            let bodies: IndexSet<_> =
                model[*net].transitions.iter().map(|transition| model[*transition].routine).collect();
            let ends = bodies.iter().any(|body| model[*body].code.contains(&Op::End));
            ends && model[*net].places.iter().any(|place| model[*place].kind == PlaceKind::Calling)
        };
        self.model.makes_garbage = makes_garbage || nets.iter().any(abandons_calls);
        let is_called = |function: &&crate::items::Function| {
            function.node.kind() == Kind::Extern && routines.contains(&(function.routine, true))
        };
        let externs = self.items.functions.iter().filter(is_called).map(|function| {
            let stated = function.node.inside(Kind::InCheck).or(function.node.inside(Kind::Returns));
            (function.node.part(0).word().to_owned(), stated.map_or("()".into(), |stated| stated.text()))
        });
        nets.sort();
        Usage { nets: nets.into_iter().collect(), has_delays, externs: externs.collect() }
    }
}
