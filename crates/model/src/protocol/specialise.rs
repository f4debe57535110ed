//! Takes flags whose part is played out of a term, so that participants in the same situation have the same term.

use super::term::{FlagUse, Node, Slot, Store};
use super::uses::Use;
use super::{Term, Terms, VarId};
use crate::kernel::Value;

impl Terms<'_> {
    /// The term with the flag's tests decided, and with nothing that sets it in passing.
    fn without(&mut self, term: Term, slot: Slot, value: bool) -> Term {
        let uses = self.uses(term);
        if !uses.has(&Use::Tests(slot)) && !uses.has(&Use::Marks(slot)) {
            return term;
        }
        if let Some(known) = self.memos.specialised.get(&(term, slot, value)) {
            return *known;
        }
        let result = match &*self.node(term) {
            Node::Flag(_, FlagUse::Test(wanted)) if *wanted != value => Term::FAIL,
            Node::Flag(..) => Term::SKIP,
            node => {
                let parts: Vec<Term> =
                    node.children().into_iter().map(|part| self.without(part, slot, value)).collect();
                self.rebuilt(node, &parts)
            }
        };
        self.memos.specialised.insert((term, slot, value), result);
        result
    }

    /// A dropped member stays dropped and an alarm stays raised; and a flag that nobody reads need not be set.
    pub(super) fn specialise(&mut self, var: VarId, store: &Store, mut body: Term) -> Term {
        let (protocol, uses) = (self.protocol, self.uses(body));
        let is_latch = protocol[var].is_alarm
            || protocol.roles.iter().any(|role| role.size.is_some() && role.present == var);
        for (slot, value) in store.iter().filter(|_| is_latch) {
            body = self.without(body, *slot, *value == Value::Bool(true));
        }
        for used in uses.iter() {
            if let Use::Marks(slot) = *used
                && slot.var == var
                && !uses.contains(&Use::Reads(slot))
            {
                body = self.without(body, slot, false);
            }
        }
        body
    }
}
