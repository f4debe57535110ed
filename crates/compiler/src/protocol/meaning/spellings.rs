//! What the declared types of a field say about how to read it from a log.

use colloquy_model::kernel::Structure;
use colloquy_model::meaning::Rule;
use indexmap::IndexSet;

use super::Author;
use crate::items::OPTION;
use crate::types::{Head, Ty};

impl Author<'_, '_> {
    fn types_of(&self, field: usize) -> IndexSet<&Ty> {
        self.field_types.iter().filter(|((_, own), _)| *own == field).map(|(_, ty)| ty).collect()
    }

    pub(super) fn is_optional(&self, field: usize) -> bool {
        let types = self.types_of(field);
        !types.is_empty() && types.iter().all(|ty| ty.head() == Some(Head::Data(OPTION)))
    }

    /// Whether it may hold a list, a record or the like, without one type to read that by.
    fn is_vague(&self, field: usize) -> bool {
        let types = self.types_of(field);
        types.is_empty()
            || types.contains(&Ty::Term)
            || types.len() > 1 && types.iter().any(|ty| ty.head().is_some())
    }

    /// A value is respelt only if all that it can be compared with are.
    pub(super) fn compounds(&mut self) -> Vec<(usize, Structure)> {
        let of_rule = |rule: &Rule| {
            IndexSet::<_>::from_iter(rule.patterns().flat_map(|own| &own.fields).map(|own| own.0))
        };
        let mut groups = Vec::from_iter(self.meaning.rules.iter().map(of_rule));
        groups.push(self.meaning.actions.iter().flat_map(|own| own.fields.clone()).collect());
        let mut vague =
            IndexSet::<_>::from_iter((0..self.meaning.fields.len()).filter(|own| self.is_vague(*own)));
        while let Some(at) = groups.iter().position(|group| !group.is_disjoint(&vague)) {
            let has_parts = |field: &usize| self.types_of(*field).iter().any(|ty| ty.head().is_some());
            vague.extend(groups.swap_remove(at).into_iter().filter(has_parts));
        }
        let compound = |field: usize| {
            let ty = self.types_of(field)[0].clone();
            Some((field, self.lowering.compiler.structure(&ty).filter(Structure::has_parts)?))
        };
        IndexSet::<_>::from_iter(groups.into_iter().flatten()).into_iter().filter_map(compound).collect()
    }
}
