//! Where a protocol's wires lie in memory. Between two messages they drop out of the processor's caches, and to ask for
//! all of them at once is quicker than to follow their pointers one by one.

use colloquy_model::meaning::Calc;
use colloquy_model::meaning::wire::Wiring;
use indexmap::IndexSet;

const LINE_BYTES: usize = 64;
/// More than this would push each other out again.
const MOST_LINES: usize = 1024;

#[derive(Default)]
pub struct Footprint(IndexSet<usize>);

impl Footprint {
    pub fn of(wiring: &Wiring) -> Self {
        let mut footprint = Self::default();
        footprint.add(&wiring.probes[..]);
        for probe in &wiring.probes {
            footprint.add(&probe.path[..]);
            probe.path.iter().for_each(|step| footprint.add(step.as_str()));
        }
        for wire in wiring.layers.iter().flatten() {
            footprint.add(wire);
            let fields = wire.fields.iter().map(|(_, calc)| calc);
            wire.guard.iter().chain(fields).for_each(|calc| footprint.add_tree(calc));
        }
        footprint.0.truncate(MOST_LINES);
        footprint
    }

    fn add<T: ?Sized>(&mut self, value: &T) {
        let start = std::ptr::from_ref(value).addr();
        let offsets = 0..size_of_val(value);
        self.0.extend(offsets.map(|offset| (start + offset) / LINE_BYTES * LINE_BYTES));
    }

    fn add_tree(&mut self, calc: &Calc) {
        self.add(calc);
        match calc {
            Calc::Not(inner) => self.add_tree(inner),
            Calc::Apply(_, sides) => sides.iter().for_each(|side| self.add_tree(side)),
            Calc::Constant(_) | Calc::Variable(_) => {}
        }
    }

    pub fn prefetch(&self) {
        for address in &self.0 {
            branches::prefetch_read_data::<u8, 0>(std::ptr::without_provenance(*address));
        }
    }
}
