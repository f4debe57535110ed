//! `protocol B extends A`: the roles and the flow of `A`, with more meaning.

use colloquy_syntax::{Kind, Node};

use super::{Lowering, meaning};
use crate::items::Item;

impl Lowering<'_> {
    fn parent(&mut self, node: &Node) -> Option<Node> {
        let path = node.inside(Kind::Extends)?.children().next()?;
        match self.compiler.resolve(&path, "protocol", |_| Vec::new())? {
            Item::Protocol(index) => Some(self.compiler.items.protocols[index].clone()),
            _ => self.error(&path, format!("`{}` is not a protocol", path.text())),
        }
    }

    /// Lowers the flow of the first ancestor. Gives the protocols from that to this one, or none after an error.
    pub(super) fn inherited(&mut self, node: &Node) -> Vec<Node> {
        let mut lineage = vec![node.clone()];
        while lineage[0].child(Kind::Extends).is_some() && !lineage[0].contains(Kind::Error) {
            let child = lineage[0].clone();
            let is_own = |part: &Node| !meaning::is_declaration(part) && part.kind() != Kind::Property;
            let heading = [Kind::Params, Kind::Generics].into_iter().filter_map(|kind| child.child(kind));
            if let Some(stray) = heading.chain(child.listed(Kind::Block).into_iter().filter(is_own)).next() {
                let help = "it may add facts, actions, rules, wires and properties; to nest a flow, use `do`";
                self.fail::<()>(
                    &stray,
                    "a protocol that extends another has that one's roles and flow",
                    help,
                );
            }
            match self.parent(&child) {
                Some(parent) if lineage.iter().all(|other| other.span() != parent.span()) => {
                    lineage.insert(0, parent)
                }
                Some(_) => {
                    return self.error(&child.part(0), "this protocol extends itself").unwrap_or_default();
                }
                None => return Vec::new(),
            }
        }
        self.texts.extend_from_slice(&lineage[1..]);
        self.whole(&lineage[0]);
        let added = lineage[1..].iter().flat_map(|own| own.listed(Kind::Block));
        added.for_each(|statement| self.setting(&statement));
        lineage.retain(|_| !self.frame.node.contains(Kind::Error));
        lineage
    }
}
