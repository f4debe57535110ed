//! What the net readers and writers share: named nodes going in, legal unique names coming out.

use colloquy_model::diagnostic::unknown_name;
use colloquy_model::pt::{ArcKind, Net, PlaceId, Tokens, TransitionId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Problem, ReadNet, Result, fail};

#[derive(Default)]
pub struct Builder {
    pub net: Net,
    pub ignored: Vec<Problem>,
    arcs: usize,
    pub places: FxHashMap<String, PlaceId>,
    pub transitions: FxHashMap<String, TransitionId>,
}

impl Builder {
    /// The place of this name, which is added if it is new.
    pub fn place(&mut self, name: &str) -> PlaceId {
        *self.places.entry(name.into()).or_insert_with(|| self.net.add_place(name, 0))
    }

    pub fn transition(&mut self, name: &str) -> TransitionId {
        *self.transitions.entry(name.into()).or_insert_with(|| self.net.add_transition(name))
    }

    pub fn new_place(&mut self, name: &str, line: usize) -> Result<PlaceId> {
        if self.places.contains_key(name) {
            return fail(line, format!("place `{name}` is declared twice"));
        }
        Ok(self.place(name))
    }

    pub fn new_transition(&mut self, name: &str, line: usize) -> Result<TransitionId> {
        if self.transitions.contains_key(name) {
            return fail(line, format!("transition `{name}` is declared twice"));
        }
        Ok(self.transition(name))
    }

    pub fn known_place(&self, name: &str, line: usize) -> Result<PlaceId> {
        match self.places.get(name) {
            Some(place) => Ok(*place),
            None => fail(line, unknown_name("place", name, self.places.keys().map(String::as_str))),
        }
    }

    pub fn connect(
        &mut self,
        transition: TransitionId,
        (kind, place, weight): (ArcKind, PlaceId, Tokens),
        line: usize,
    ) -> Result<()> {
        self.arcs += 1;
        self.net.transitions[transition.index()]
            .connect(kind, place, weight)
            .or_else(|_| fail(line, format!("parallel arcs weigh more than {} together", Tokens::MAX)))
    }

    pub fn add_tokens(&mut self, place: PlaceId, tokens: Tokens, line: usize) -> Result<()> {
        let place = &mut self.net.places[place.index()];
        let Some(sum) = place.initial.checked_add(tokens) else {
            return fail(
                line,
                format!("place `{}` starts with more than {} tokens", place.name, Tokens::MAX),
            );
        };
        place.initial = sum;
        Ok(())
    }

    /// Sets the capacity of a place whose tokens are known.
    pub fn limit(&mut self, place: PlaceId, capacity: Tokens, line: usize) -> Result<()> {
        let place = &mut self.net.places[place.index()];
        if place.initial > capacity {
            let (name, tokens) = (&place.name, place.initial);
            return fail(
                line,
                format!("place `{name}` starts with {tokens} tokens, above its capacity {capacity}"),
            );
        }
        place.capacity = Some(capacity);
        Ok(())
    }

    pub fn finish(self) -> Result<ReadNet> {
        if self.net.places.is_empty() && self.net.transitions.is_empty() {
            return fail(1, "the file has no places and no transitions");
        }
        Ok(ReadNet { net: self.net, arcs: self.arcs, ignored: self.ignored, ..ReadNet::default() })
    }
}

/// Hands out names that are legal in a format and differ from each other.
#[derive(Default)]
pub struct Namer {
    taken: FxHashSet<String>,
}

impl Namer {
    pub fn fresh(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        let mut number = 1;
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }

    /// Names that are already legal go first, so that they are never the ones to change.
    pub fn rename<'a>(
        &mut self,
        names: impl Iterator<Item = &'a String> + Clone,
        legal: impl Fn(&str) -> String,
    ) -> Vec<String> {
        let kept: Vec<bool> =
            names.clone().map(|name| legal(name) == *name && self.taken.insert(name.clone())).collect();
        names
            .zip(kept)
            .map(|(name, kept)| if kept { name.clone() } else { self.fresh(legal(name)) })
            .collect()
    }
}

/// `name` with `_` for each character that is not allowed.
pub fn restrict(name: &str, allowed: impl Fn(char) -> bool) -> String {
    name.chars().map(|character| if allowed(character) { character } else { '_' }).collect()
}
