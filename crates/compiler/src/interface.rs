//! What a host program, or another process, can exchange with a running system.

use colloquy_model::kernel::{
    Case, PlaceId, PlaceKind, RoutineId, Sort, SortId, Sorts, Structure, VariantId,
};
use colloquy_syntax::Kind;
use indexmap::IndexMap;

use crate::Compiler;
use crate::items::OPTION;
use crate::types::{Head, Ty};

/// A generic type can unfold for ever, so deeper ones count as `Term`.
const MAX_SORTS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Interface {
    pub sorts: Sorts,
    pub externs: Vec<Extern>,
    /// The system's own bags and queues, each with the sort of its tokens.
    pub places: Vec<(PlaceId, SortId)>,
}

#[derive(Clone)]
pub struct Extern {
    pub name: String,
    pub routine: RoutineId,
    pub params: Vec<SortId>,
    pub result: SortId,
}

pub type Sorted = IndexMap<Ty, Sort>;

/// What can be said of a type without the sorts of its parts.
pub fn outer_sort(ty: &Ty) -> Sort {
    match ty {
        Ty::Unit => Sort::Unit,
        Ty::Bool => Sort::Bool,
        Ty::Int => Sort::Int(i64::MIN, i64::MAX),
        Ty::Range(low, high) => Sort::Int(*low, *high),
        Ty::Float => Sort::Float,
        Ty::Str => Sort::Str,
        Ty::Duration => Sort::Duration,
        Ty::Compound(Head::List | Head::Set, _) => Sort::List(SortId::ANY),
        _ => Sort::Any,
    }
}

impl Compiler {
    pub fn case(&mut self, id: VariantId, fields: &[(String, Ty)]) -> Case {
        let mut field = |at: usize, (name, ty): &(String, Ty)| {
            (if name.is_empty() { (at + 1).to_string() } else { name.clone() }, self.sort(ty))
        };
        let fields = fields.iter().enumerate().map(|(at, own)| field(at, own)).collect();
        Case { id, name: self.model[id].name.clone(), fields }
    }

    fn cases(&mut self, data: usize, arguments: &[Ty]) -> Vec<Case> {
        let (all, ids) = (self.fields(data), self.items.data[data].variants.clone());
        let mut case = |(fields, id): (&Vec<(String, Ty)>, u32)| {
            let fields: Vec<_> =
                fields.iter().map(|(name, ty)| (name.clone(), ty.substitute(arguments))).collect();
            self.case(VariantId(id), &fields)
        };
        all.iter().zip(ids).map(&mut case).collect()
    }

    fn sort(&mut self, ty: &Ty) -> SortId {
        self.sorted.entry(Ty::Term).or_insert(Sort::Any);
        if let Some(known) = self.sorted.get_index_of(ty) {
            return SortId::new(known);
        }
        if self.sorted.len() > MAX_SORTS || ty.is_too_large() {
            return SortId::ANY;
        }
        // A recursive type finds this entry.
        let at = self.sorted.insert_full(ty.clone(), Sort::Any).0;
        let parts: Vec<SortId> = ty.parts().iter().map(|part| self.sort(part)).collect();
        self.sorted[at] = match (ty, ty.head()) {
            (_, None) => outer_sort(ty),
            (_, Some(Head::Tuple)) => Sort::Tuple(parts),
            (_, Some(Head::List)) => Sort::List(parts[0]),
            (_, Some(Head::Set)) => Sort::Set(parts[0]),
            (_, Some(Head::Map)) => Sort::Map(parts[0], parts[1]),
            (_, Some(Head::Data(OPTION))) => Sort::Option(parts[0]),
            (_, Some(Head::Data(data))) if self.items.data[data].is_record => {
                Sort::Record(self.cases(data, ty.parts()).remove(0))
            }
            (_, Some(Head::Data(data))) => Sort::Enum(self.cases(data, ty.parts())),
            (_, Some(Head::Object(class)))
                if self.agents.is_loaded() && class == self.library_class("Agent") =>
            {
                Sort::Agent
            }
            _ => Sort::Opaque,
        };
        SortId::new(at)
    }

    /// The sorts that have been made since this was last called.
    fn take_sorts(&mut self) -> Vec<(Sort, String)> {
        std::mem::take(&mut self.sorted).into_iter().map(|(ty, sort)| (sort, self.show(&ty))).collect()
    }

    /// `None` for a type without parts or variants.
    pub fn structure(&mut self, ty: &Ty) -> Option<Structure> {
        ty.head()?;
        let others = std::mem::take(&mut self.sorted);
        let root = self.sort(ty);
        let sorts = Sorts { all: self.take_sorts(), ..Sorts::default() };
        self.sorted = others;
        Some(Structure { sorts, root })
    }

    fn externs(&mut self) -> Vec<Extern> {
        let mut found = Vec::new();
        for index in 0..self.items.functions.len() {
            let (node, routine) =
                (self.items.functions[index].node.clone(), self.items.functions[index].routine);
            if node.kind() == Kind::Extern
                && !self.is_library(node.span().file)
                && let Some(signature) = self.signature(index)
            {
                let params = signature.params.iter().map(|(_, ty)| self.sort(ty)).collect();
                found.push(Extern {
                    name: node.part(0).word().into(),
                    routine,
                    params,
                    result: self.sort(&signature.result),
                });
            }
        }
        found
    }

    pub fn interface(&mut self, system: usize) -> Interface {
        self.sort(&Ty::Term);
        let mut cases = Vec::new();
        for data in 0..self.items.data.len() {
            cases.extend(self.cases(data, &vec![Ty::Term; self.items.data[data].generics.len()]));
        }
        let mut words: Vec<_> = self.agents.words.iter().map(|((_, _, fields), id)| (*id, *fields)).collect();
        words.sort();
        cases.extend(
            words.into_iter().map(|(id, fields)| self.case(id, &vec![(String::new(), Ty::Term); fields])),
        );
        let mut fields: Vec<_> = self.classes[system].fields.values().cloned().collect();
        fields.retain(|field| {
            let place = &self.model[field.place];
            matches!(place.kind, PlaceKind::Bag | PlaceKind::Queue) && !self.is_library(place.span.file)
        });
        let (places, externs) =
            (fields.iter().map(|field| (field.place, self.sort(&field.ty))).collect(), self.externs());
        let all = self.take_sorts();
        Interface {
            sorts: Sorts { all, cases: cases.into_iter().map(|case| (case.id, case)).collect() },
            externs,
            places,
        }
    }
}
