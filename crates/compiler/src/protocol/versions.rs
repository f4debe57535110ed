//! Two versions of a protocol in one set of tables, so that the roles of one can meet those of the other.

use colloquy_model::diagnostic::{Diagnostic, FileId};
use colloquy_model::kernel::VariantId;
use colloquy_model::protocol::Role;
use colloquy_syntax::Kind;

use super::{Conversation, Lowering};
use crate::Compiler;
use crate::items::Item;

/// The main file is the new version.
const FILES: [FileId; 2] = [FileId(1), FileId(0)];

pub struct Versions {
    /// Its roles have no machines yet.
    pub shared: Conversation,
    /// Every role as the old version has it, and as the new one has it. A role that a version lacks has no machine.
    pub roles: [Vec<Role>; 2],
}

impl Compiler {
    /// A variant is read as the file's own variant of the same name.
    fn dialect(&self, file: FileId) -> Vec<(VariantId, VariantId)> {
        let own = |(variant, id): (&colloquy_model::kernel::Variant, u32)| {
            let (data, index) = match self.find_name(file, &variant.name).ok()?? {
                Item::Variant(data, index) => (data, index as u32),
                Item::Data(data) => (data, 0),
                _ => return None,
            };
            Some((VariantId(id), VariantId(self.items.data[data].variants.start + index)))
        };
        self.model.variants.iter().zip(0..).filter_map(own).filter(|(foreign, own)| foreign != own).collect()
    }

    /// Pairs protocols by name; if each file has only one, those two.
    pub fn versions(&mut self) -> Vec<Versions> {
        let ([old, new], mut all) = (FILES.map(|file| self.protocols_of(file)), Vec::new());
        let is_gone =
            |own: &&colloquy_syntax::Node| new.iter().all(|it| it.part(0).word() != own.part(0).word());
        for gone in old.iter().filter(is_gone).filter(|_| old.len() + new.len() > 2) {
            let message = "the new version has no protocol of this name, so it is not compared";
            self.diagnostics.push(Diagnostic::warning(gone.part(0).span(), message));
        }
        for node in &new {
            let same = |other: &&colloquy_syntax::Node| {
                other.part(0).word() == node.part(0).word() || old.len() + new.len() == 2
            };
            let Some(earlier) = old.iter().find(same) else { continue };
            let dialects = FILES.map(|file| self.dialect(file));
            let (mut lowering, mut roles) = (Lowering::new(self, node), [Vec::new(), Vec::new()]);
            (lowering.has_separate_ends, lowering.texts) = (true, vec![earlier.clone()]);
            for (version, node) in [(1, node), (0, earlier)] {
                let channels = lowering.made.protocol.channels;
                lowering.made.protocol.channels = Default::default();
                lowering.inherited(node);
                let protocol = &mut lowering.made.protocol;
                let differs = version == 0 && protocol.channels != channels;
                let doubts = [
                    differs
                        .then(|| format!("all mixes are checked on the new version's channels, {channels}")),
                    node.contains(Kind::Action)
                        .then(|| "only flows are compared, and not this protocol's actions".into()),
                ];
                let warning = |text: String| Diagnostic::warning(node.part(0).span(), text);
                lowering.compiler.diagnostics.extend(doubts.into_iter().flatten().map(warning));
                protocol.channels = if version == 0 { channels } else { protocol.channels };
                let (flow, cast) = (protocol.flow.take(), &lowering.frame.names);
                for (role, id) in protocol.roles.iter_mut().zip(0..) {
                    let is_declared =
                        cast.iter().any(|(_, entry)| entry.role().is_some_and(|own| own.0 == id));
                    let machine = role.machine.take().or(flow.clone()).filter(|_| is_declared);
                    roles[version].push(Role { machine, dialect: dialects[version].clone(), ..role.clone() });
                    role.may_crash = false;
                }
            }
            let missing = lowering.made.protocol.roles[roles[1].len()..].to_vec();
            roles[1].extend(missing);
            all.push(Versions { shared: lowering.made, roles });
        }
        all
    }
}
