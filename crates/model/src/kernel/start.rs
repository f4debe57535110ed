//! The one long step that puts a system's first tokens. What it puts is there at once.

use super::{Cell, Effect, Fault, Firing, Instance, Model, Need, PlaceId, Value};

const MAX_INITIAL_OBJECTS: u64 = 2_000_000;

/// Where the first tokens go. Objects are numbered from 0 as their `EXISTS` is marked.
pub trait Foundation {
    fn apply(&mut self, model: &Model, effect: Effect);

    /// Each copy on its own. It may leave out the tokens that lack the key.
    fn copies(&mut self, cell: &Cell, key: Option<&Value>) -> Vec<Value>;
}

pub fn found(model: &Model, store: &mut impl Foundation) -> Result<(), Fault> {
    let (mut firing, mut objects) = (Firing::of_routine(model, model.start, &model.root()), 0);
    firing.puts.push((model.root().cell(PlaceId::EXISTS), Value::Unit, 1));
    loop {
        let need = firing.run(model);
        for (cell, token, times) in firing.puts.drain(..) {
            store.apply(model, Effect::Put(cell, token, times));
        }
        let answer = match need {
            Need::Read { cell, .. } => store.copies(&cell, None).swap_remove(0),
            Need::Remaining { cell, key } => {
                Value::List(store.copies(&cell, key.as_ref()).into_iter().collect())
            }
            Need::Take { cell, key, .. } => {
                let tokens = store.copies(&cell, key.as_ref());
                let fits = |token: &&Value| {
                    let mut tried = firing.clone();
                    tried.give(model, token);
                    !matches!(tried.run(model), Need::Disabled)
                };
                let token = tokens.iter().find(|token| tokens.len() == 1 || fits(token));
                let token = token.expect("an initial value takes only what it has seen").clone();
                store.apply(model, Effect::Take(cell, token.clone(), 1));
                token
            }
            Need::Clear(cell) => {
                store.apply(model, Effect::Clear(cell));
                Value::Unit
            }
            Need::Fresh(offered) if objects < MAX_INITIAL_OBJECTS => {
                objects += 1;
                Value::Ref(Instance::initial(offered.net(), objects))
            }
            Need::Fresh(offered) => {
                let message = format!("the system starts with more than {objects} objects");
                return Err(Fault { message, span: model[offered.net()].span, exhausted: true });
            }
            Need::Fault(fault) => return Err(fault),
            Need::Done(_) => return Ok(()),
            _ => {
                let message = "an initial value cannot make a choice or wait".into();
                return Err(Fault { message, span: model[model.system].span, exhausted: false });
            }
        };
        firing.give(model, &answer);
        firing.refresh();
    }
}
