//! Items that dropped values have left behind. To fill one again saves a call of the allocator each way, and an atomic
//! change of its count.

use triomphe::{Arc, ThinArc};

use super::{FEW, Items, Measures, Value};

/// All are empty, and filed by their room.
#[derive(Default)]
pub struct Spares([Vec<Items>; 2 * FEW]);

impl Spares {
    /// Of each size. A collection of garbage leaves some thousands.
    const MOST: usize = 4096;

    #[inline(always)]
    pub fn take(&mut self, room: usize) -> Items {
        self.0.get_mut(room).and_then(Vec::pop).unwrap_or_else(|| Items::with_room(0..room))
    }

    /// Drops the value, and keeps the items that nothing else has.
    #[inline(always)]
    pub fn recycle(&mut self, value: Value) {
        match value {
            Value::Tuple(items)
            | Value::List(items)
            | Value::Set(items)
            | Value::Map(items)
            | Value::Variant(_, items) => {
                if ThinArc::strong_count(&items.0) == 1 {
                    self.keep(items);
                }
            }
            Value::Ref(instance) => drop(instance),
            Value::Str(text) => drop(text),
            Value::Unbound
            | Value::Unit
            | Value::Bool(_)
            | Value::Int(_)
            | Value::Float(_)
            | Value::Duration(_) => {}
        }
    }

    fn keep(&mut self, mut items: Items) {
        let room = items.0.slice.len();
        let is_wanted = self.0.get(room).is_some_and(|spares| spares.len() < Self::MOST);
        let is_emptied = is_wanted
            && items.0.with_arc_mut(|shared| {
                let Some(own) = Arc::get_mut(shared) else { return false };
                *own.header_mut() = Measures::EMPTY;
                for slot in own.slice_mut() {
                    self.recycle(std::mem::take(slot));
                }
                true
            });
        if is_emptied {
            self.0[room].push(items);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::samples;
    use super::*;

    #[test]
    fn only_what_nothing_else_has_is_recycled() {
        let (shared, mut spares) = (Value::List(samples().into_iter().take(2).collect()), Spares::default());
        spares.recycle(shared.clone());
        spares.recycle(Value::tuple(vec![shared.clone(), Value::option(Some(Value::Unit))]));
        assert_eq!(shared.parts(), &samples()[..2]);
        assert_eq!(spares.0.each_ref().map(Vec::len)[..3], [0, 1, 1]);
        assert_eq!(spares.take(2), Items::from_iter([]));
    }
}
