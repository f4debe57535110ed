//! The names that can be used before they are declared: items, members, acts, and all of a protocol's own.

use colloquy_syntax::{Kind, Node};

use crate::index::{Index, Sort, SymbolId};

fn sort_of_item(kind: Kind) -> Option<Sort> {
    Some(match kind {
        Kind::Use | Kind::Error => return None,
        Kind::Fn | Kind::Extern => Sort::Function,
        Kind::Const | Kind::Property => Sort::Constant,
        _ => Sort::Type,
    })
}

fn sort_of_member(node: &Node) -> Option<Sort> {
    Some(match node.kind() {
        Kind::Role => Sort::Role,
        Kind::Port | Kind::Method | Kind::Transition | Kind::Process | Kind::Plan | Kind::Refine => {
            Sort::Function
        }
        Kind::Place
        | Kind::Queue
        | Kind::Var
        | Kind::Fixed
        | Kind::Belief
        | Kind::Goal
        | Kind::Subgoal
        | Kind::Param => Sort::Member,
        Kind::GroupVar | Kind::PickGroup | Kind::Let | Kind::Typed | Kind::Variant | Kind::Commitment => {
            Sort::Member
        }
        Kind::Wire if node.child(Kind::Initial).is_some() => Sort::Member,
        Kind::Property | Kind::Expect | Kind::Law | Kind::Named => Sort::Constant,
        _ => return None,
    })
}

/// Whether the node's name is that of a message, which it brings into being.
fn declares_act(node: &Node) -> bool {
    matches!(node.kind(), Kind::Message | Kind::Performative)
        || node.kind() == Kind::Wire && node.child(Kind::Initial).is_none()
}

impl Index {
    /// A second declaration of a name in one place is of the same symbol.
    fn declare(&mut self, node: &Node, sort: Sort, known: Option<SymbolId>) -> Option<(String, SymbolId)> {
        let name = node.child(Kind::Name)?;
        let symbol = known.unwrap_or_else(|| self.add(name.word(), sort, node));
        self.declared.insert(name.span(), symbol);
        Some((name.word().into(), symbol))
    }

    fn declare_members(&mut self, owner: SymbolId, item: &Node) {
        let members = match item.kind() {
            Kind::Fn | Kind::Extern => Vec::new(),
            Kind::Protocol => item.descendants().collect(),
            _ => [item.listed(Kind::Params), item.listed(Kind::Members)].concat(),
        };
        for (member, sort) in members.iter().filter_map(|own| Some((own, sort_of_member(own)?))) {
            let known = member
                .child(Kind::Name)
                .and_then(|name| self.symbols[owner].members.get(name.word()).copied());
            let entry = self.declare(member, sort, known);
            self.symbols[owner].members.extend(entry);
        }
    }

    pub(crate) fn declare_all(&mut self) {
        for file in 0..self.modules.len() {
            let root = self.modules[file].root.clone();
            let items = root.children().filter_map(|own| Some((sort_of_item(own.kind())?, own)));
            let variants = root
                .all(Kind::Enum)
                .into_iter()
                .flat_map(|own| own.all(Kind::Variant))
                .map(|own| (Sort::Variant, own));
            for (sort, item) in items.chain(variants) {
                let Some((name, symbol)) = self.declare(&item, sort, None) else { continue };
                self.declare_members(symbol, &item);
                self.modules[file].items.insert(name, symbol);
            }
            for node in root.descendants().filter(declares_act) {
                let known = node.child(Kind::Name).and_then(|name| self.acts.get(name.word()).copied());
                let entry = self.declare(&node, Sort::Act, known);
                self.acts.extend(entry);
            }
        }
        // A member and those that it replaces are one.
        for owner in 0..self.symbols.len() {
            let lineage = Vec::from_iter(
                self.lineage(owner).into_iter().flat_map(|own| self.symbols[own].members.clone()),
            );
            for (name, symbol) in lineage {
                self.member(owner, &name).map(|first| self.same.union(first, symbol));
            }
        }
    }
}
