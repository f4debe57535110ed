//! Finds terms that have no run, though nobody has yet reached the test that fails.
//!
//! Tidying stops at a participant's next possible event. This looks past events, and decides every test of a
//! flag that nothing before it can change.

use super::pass::enter;
use super::term::{FlagUse, Node, Store};
use super::uses::{Use, Uses};
use super::{Term, Terms};
use crate::kernel::Value;

#[derive(Clone, Copy, Default)]
struct Ways {
    to_end: bool,
    /// By a jump, or by going on for ever.
    elsewhere: bool,
}

impl Terms<'_> {
    /// `earlier` is what can have happened by the time that the term is reached.
    fn ways(&mut self, term: Term, store: &Store, earlier: &mut Vec<Uses>) -> Ways {
        let (node, depth) = (self.node(term), earlier.len());
        let ways = match &*node {
            Node::Fail => Ways::default(),
            Node::Jump(_) | Node::Forever(_) => Ways { to_end: false, elsewhere: true },
            Node::Call(_) => Ways { to_end: true, elsewhere: true },
            Node::Flag(slot, FlagUse::Test(wanted)) => {
                let changes =
                    |uses: &Uses| uses.contains(&Use::Writes(*slot)) || uses.has(&Use::Marks(*slot));
                let to_end = self.read(store, *slot) == Value::Bool(*wanted) || earlier.iter().any(changes);
                Ways { to_end, elsewhere: false }
            }
            Node::Seq(first, rest) => {
                let before = self.ways(*first, store, earlier);
                earlier.push(self.uses(*first));
                let after = if before.to_end { self.ways(*rest, store, earlier) } else { Ways::default() };
                Ways { elsewhere: before.elsewhere || after.elsewhere, ..after }
            }
            Node::Alt(options) => options.iter().fold(Ways::default(), |ways, option| {
                let own = self.ways(*option, store, earlier);
                Ways { to_end: ways.to_end || own.to_end, elsewhere: ways.elsewhere || own.elsewhere }
            }),
            Node::Par(_) | Node::Each(_) => {
                earlier.push(self.uses(term));
                let all: Vec<Ways> =
                    node.children().into_iter().map(|part| self.ways(part, store, earlier)).collect();
                Ways {
                    to_end: all.iter().all(|own| own.to_end),
                    elsewhere: all.iter().any(|own| own.elsewhere),
                }
            }
            Node::Star(body) => {
                earlier.push(self.uses(term));
                Ways { to_end: true, ..self.ways(*body, store, earlier) }
            }
            Node::Catch(_, body) => {
                let inside = self.ways(*body, store, earlier);
                Ways { to_end: inside.to_end || inside.elsewhere, ..inside }
            }
            Node::Scope(var, own, body) => self.ways(*body, &enter(store, *var, own).0, earlier),
            _ => Ways { to_end: true, elsewhere: false },
        };
        earlier.truncate(depth);
        ways
    }

    /// True only if the term has no run.
    pub(super) fn is_doomed(&mut self, term: Term) -> bool {
        if let Some(known) = self.memos.doomed.get(&term) {
            return *known;
        }
        let ways = self.ways(term, &Store::new(), &mut Vec::new());
        *self.memos.doomed.entry(term).or_insert(!ways.to_end && !ways.elsewhere)
    }
}
