//! An `extern fn` may give any of its results, so what is merely asked must not call one: it would count as true if
//! some result made it so.

use colloquy_model::kernel::{Op, RoutineId, Target};
use colloquy_syntax::Kind;
use indexmap::{IndexMap, IndexSet};

use crate::Compiler;

impl Compiler {
    /// `conditions` are the routines of the properties.
    pub fn refuse_asked_externs(&mut self, conditions: &[RoutineId]) {
        let functions = self.items.functions.iter().enumerate();
        let externs: IndexMap<RoutineId, String> = functions
            .filter(|(at, own)| own.node.kind() == Kind::Extern && !self.is_intrinsic(*at))
            .filter(|(_, own)| own.node.child(Kind::Returns).is_some())
            .map(|(_, own)| (own.routine, own.node.part(0).text()))
            .collect();
        if externs.is_empty() {
            return;
        }
        let model = &self.model;
        let whole = |routine: RoutineId| (routine, 0..model[routine].code.len());
        let tests = model.routines.iter().enumerate().flat_map(|(routine, own)| {
            own.code.iter().enumerate().filter_map(move |(at, op)| match op {
                Op::Test { end, .. } => Some((RoutineId::new(routine), at..*end as usize)),
                _ => None,
            })
        });
        let rests = model.nets.iter().filter_map(|net| net.rest);
        let mut asked: IndexSet<_> =
            conditions.iter().copied().chain(rests).map(whole).chain(tests).collect();
        let (mut next, mut calls) = (0, IndexSet::new());
        while let Some((routine, range)) = asked.get_index(next).cloned() {
            for at in range {
                match &model[routine].code[at] {
                    Op::Call { target: Target::Direct(callee), .. }
                        if let Some(name) = externs.get(callee) =>
                    {
                        calls.insert((model[routine].spans[at], name.clone()));
                    }
                    Op::Call { target: Target::Direct(callee), .. } => _ = asked.insert(whole(*callee)),
                    Op::Call { target: Target::Virtual(selector), .. } => asked.extend(
                        model.nets.iter().filter_map(|net| Some(whole(*net.routines.get(selector)?))),
                    ),
                    _ => {}
                }
            }
            next += 1;
        }
        for (span, name) in calls {
            let message =
                format!("`{name}` is an `extern fn`, and is called here by a condition that is only asked");
            self.error_with_help(
                span,
                message,
                "call it in a step, and keep its result in a variable or a belief".to_owned(),
            );
        }
    }
}
