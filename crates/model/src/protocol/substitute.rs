//! Names are replaced by their values as they are bound, so a term holds only what it will use.

use super::term::{Node, Pending, Slot};
use super::uses::Use;
use super::{Name, Operand, Participant, Term, Terms, VarId, Work};

/// So many calls deep, a recursion in which the participant has had no event is cut short.
pub(super) const MOST_SILENT_CALLS: usize = 200;

impl Pending {
    /// The flags from outside that the call may use.
    pub(super) fn outer_uses(&self, terms: &Terms) -> Vec<Use> {
        let first = terms.protocol[self.procedure].first_var;
        let is_flag = |var: &VarId| matches!(terms.protocol[*var].initial, crate::kernel::Value::Bool(_));
        let slot = |var| Slot { var, owner: self.actors[0], subject: self.actors[0] };
        let vars = (0..first.0).map(VarId).filter(|_| !self.actors.is_empty()).filter(is_flag);
        vars.map(|var| Use::Reads(slot(var))).collect()
    }
}

impl Terms<'_> {
    pub(super) fn substitute(&mut self, term: Term, owner: Participant, name: Name, value: &Operand) -> Term {
        if self.facts(term).actors & owner.bit() == 0 || !self.uses(term).has(&Use::Free(owner, name)) {
            return term;
        }
        let key = (term, owner, name, value.clone());
        if let Some(known) = self.memos.substituted.get(&key) {
            return *known;
        }
        let replace = |terms: &Self, operand: &mut Operand| {
            operand.edit(&mut |part| match part {
                Operand::Name(other) if *other == name => *part = value.clone(),
                _ => terms.fold(part),
            })
        };
        let result = match (*self.node(term)).clone() {
            Node::Action(mut action) => {
                Work::edit(&mut action.work, &mut |work| {
                    work.parts().1.into_iter().for_each(|operand| replace(self, operand))
                });
                self.intern(Node::Action(action))
            }
            Node::Assume(who, mut condition) => {
                replace(self, &mut condition);
                self.assume(who, condition)
            }
            Node::Call(mut call) => {
                let own = call.arguments.iter_mut().filter(|(who, ..)| *who == owner);
                own.for_each(|(.., operand)| replace(self, operand));
                self.intern(Node::Call(call))
            }
            Node::Seq(first, rest) if self.uses(first).has(&Use::Binds(owner, name)) => {
                let first = self.substitute(first, owner, name, value);
                self.seq(first, rest)
            }
            node => {
                let parts: Vec<Term> = node
                    .children()
                    .into_iter()
                    .map(|part| self.substitute(part, owner, name, value))
                    .collect();
                self.rebuilt(&node, &parts)
            }
        };
        self.memos.substituted.insert(key, result);
        result
    }

    /// The body of a call, with its arguments in place.
    pub(super) fn unfold(&mut self, term: Term, call: &Pending) -> Term {
        if let Some(known) = self.memos.unfolded.get(&term) {
            return *known;
        }
        // A lagging participant's arguments still hold the caller's names, which must not be captured.
        let uses = self.uses(term);
        let is_taken =
            |tag: &u32| uses.iter().any(|used| matches!(used, Use::Free(_, name) if name.tag == *tag));
        let tag = (1..).find(|tag| !is_taken(tag)).unwrap_or(1);
        let mut body = self.project_call(call, tag);
        for (who, var, operand) in &call.arguments {
            body = self.substitute(body, *who, Name { var: *var, tag }, operand);
        }
        self.memos.unfolded.insert(term, body);
        body
    }
}
