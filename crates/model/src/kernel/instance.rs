//! The identity of objects and method calls.
//!
//! An identifier is made of its owner, the code that created it and the lowest number that is free
//! there. Independent creations therefore commute, and a model that loops uses the same ones again.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};

use triomphe::Arc;

use super::{NetId, Pc, PlaceId, RoutineId};

#[derive(Clone, Debug)]
pub struct Instance(Arc<Identity>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    /// `None` for what exists from the start.
    origin: Option<(Instance, RoutineId, Pc)>,
    number: u64,
    net: NetId,
    hash: u64,
}

/// One instance's copy of a place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell {
    pub owner: Instance,
    pub place: PlaceId,
}

impl Identity {
    /// Out of line, so that comparing values can be inlined.
    #[inline(never)]
    fn is_alike(&self, other: &Self) -> bool {
        self == other
    }
}

impl Instance {
    fn new(net: NetId, origin: Option<(Instance, RoutineId, Pc)>, number: u64) -> Self {
        let hash = rustc_hash::FxBuildHasher.hash_one((net, &origin, number));
        Self(Arc::new(Identity { origin, number, net, hash }))
    }

    /// In a run, a number has an address in so many bits, and above them the instance's place in the order in which
    /// those of its net were created.
    pub const ADDRESS_BITS: u32 = 28;

    /// The system is number 0, and the objects that it starts with follow.
    pub fn initial(net: NetId, number: u64) -> Self {
        Self::new(net, None, number)
    }

    pub fn created(net: NetId, owner: &Instance, site: (RoutineId, Pc), number: u64) -> Self {
        Self::new(net, Some((owner.clone(), site.0, site.1)), number)
    }

    pub fn renumbered(&self, number: u64) -> Self {
        Self::new(self.0.net, self.0.origin.clone(), number)
    }

    /// The same instance, were the initial ones others.
    pub fn renamed(&self, rename: &impl Fn(&Self) -> Self) -> Self {
        match &self.0.origin {
            Some((owner, routine, pc)) => {
                Self::created(self.0.net, &owner.renamed(rename), (*routine, *pc), self.0.number)
            }
            None => rename(self),
        }
    }

    /// The initial instance to which it belongs.
    pub fn founder(&self) -> &Self {
        self.lineage().last().unwrap_or(self)
    }

    pub fn site(&self) -> Option<(RoutineId, Pc)> {
        self.0.origin.as_ref().map(|(_, routine, pc)| (*routine, *pc))
    }

    #[inline]
    pub fn net(&self) -> NetId {
        self.0.net
    }

    #[inline]
    pub fn number(&self) -> u64 {
        self.0.number
    }

    /// Those that exist from the start are never collected.
    #[inline]
    pub fn is_initial(&self) -> bool {
        self.0.origin.is_none()
    }

    /// This instance, its owner, and so on. A call is owned by its caller; an object, by an initial one.
    pub fn lineage(&self) -> impl Iterator<Item = &Instance> {
        std::iter::successors(Some(self), |instance| instance.0.origin.as_ref().map(|(owner, ..)| owner))
    }

    pub fn cell(&self, place: PlaceId) -> Cell {
        Cell { owner: self.clone(), place }
    }
}

impl PartialEq for Instance {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.hash == other.0.hash && self.0.is_alike(&other.0)
    }
}

impl Eq for Instance {}

impl Ord for Instance {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Instance {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Instance {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}
