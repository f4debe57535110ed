//! The two systems that `A refines B` compares. Each is compiled on its own, with one side as its subject.
//!
//! A side that names a member of the system is that member. Any other is created for the comparison: in place of the
//! other side if that is a member, so that it has the same partners, and otherwise after all members.

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::PlaceId;
use colloquy_syntax::{Kind, Node};

use crate::{Compiler, Options, Variation};

pub struct Subject {
    pub system: Span,
    /// The member that holds it. Without one, it gets a place of its own.
    pub member: Option<String>,
    /// What creates it, unless the member does.
    pub creation: Option<Node>,
}

/// The place of a subject that is no member. No member can have this name.
pub const OWN_PLACE: &str = "the subject";

impl Compiler {
    pub fn choose_subject(&mut self, options: Options) {
        let (Variation::Side { property, is_right }, Some(system)) =
            (options.variation, self.chosen_system(options))
        else {
            return;
        };
        let members = system.listed(Kind::Members);
        let mut all = members.iter().cloned().chain(self.modules[0].root.children());
        let found = all.find(|own| own.kind() == Kind::Property && own.part(0).word() == property);
        let Some(sides) = found.and_then(|found| found.inside(Kind::Initial)) else { return };
        let member = |side: usize| {
            let is_member = |name: &String| {
                members.iter().any(|own| own.kind() == Kind::Fixed && own.part(0).word() == name)
            };
            sides.part(side).unwrapped().simple_name().filter(is_member)
        };
        let side = usize::from(is_right);
        self.subject = Some(Subject {
            system: system.span(),
            member: member(side).or(member(1 - side)),
            creation: member(side).is_none().then(|| sides.part(side)),
        });
    }

    pub fn subject_place(&self, system: usize) -> Option<PlaceId> {
        let name = self.subject.as_ref()?.member.as_deref().unwrap_or(OWN_PLACE);
        Some(self.classes[system].fields.get(name)?.place)
    }
}
