//! Spawned protocols, and the keys that tell their conversations apart.

use colloquy_model::protocol::Flow;
use colloquy_syntax::{Kind, Node};

use super::{Entry, Lowering};
use crate::types::counted;

const MAX_SPAWNED: u32 = 100;

impl Lowering<'_> {
    /// That of the spawned conversation around with this name after its `per`, or else of the innermost.
    pub(super) fn key(&self, name: &str) -> i64 {
        let named = self.spawned.iter().rfind(|(own, _)| own == name);
        named.or(self.spawned.last()).map_or(0, |(_, key)| *key)
    }

    /// The keys of a spawn's conversations. Roles that are given apart get the same ones for the same call.
    fn keys(&mut self, call: &Node, count: u32) -> Vec<i64> {
        let outer = self.spawned.last().map_or(0, |(_, key)| *key);
        let spawn = (outer, call.text().split_whitespace().collect::<String>());
        let before = self
            .spawns
            .iter()
            .filter(|(own, machine)| *own == spawn && *machine == self.machine.map(|who| who.role))
            .count();
        self.spawns.push((spawn.clone(), self.machine.map(|who| who.role)));
        (0..count).map(|round| 1 + self.keys.insert_full((spawn.clone(), before, round)).0 as i64).collect()
    }

    /// With `per`, any number of conversations up to the stated one, each with a key of its own.
    pub(super) fn spawn(&mut self, node: &Node) -> Option<Flow> {
        let (site, call) = (self.site(node), node.part(0));
        let one =
            |lowering: &mut Self| lowering.detached(|lowering, flows| lowering.call(&call, flows).map(drop));
        let Some(key) = node.child(Kind::Name) else { return Some(Flow::Spawn(site, one(self)?.into())) };
        let keyed = self.keyed.iter().filter(|name| *name == key.word()).count();
        let (most, mut threads) = (self.count(&node.part(2), MAX_SPAWNED)?, Vec::new());
        self.assume(
            "concurrency",
            format!("`{}` is spawned at most {}", call.part(0).text(), counted(most as usize, "time")),
        );
        let keys = self.keys(&call, most);
        for number in &keys {
            self.spawned.push((key.word().into(), *number));
            self.frame.names.push((key.word().into(), Entry::Key(*number)));
            threads.push(
                one(self).map(|flow| Flow::Choice(site, vec![(String::new(), flow), Default::default()])),
            );
            self.frame.names.pop();
            self.spawned.pop();
        }
        self.made.protocol.keys.push(keys);
        if most > 0
            && self.keyed.iter().filter(|name| *name == key.word()).count() == keyed
            && threads.iter().all(Option::is_some)
        {
            return self.fail(
                &key,
                format!("no message here has `key {}`", key.word()),
                "that is what tells the conversations apart",
            );
        }
        let branches = threads.into_iter().collect::<Option<_>>()?;
        Some(Flow::Spawn(site, Flow::Par { site, branches, ordered: false }.into()))
    }
}
