//! Place/transition nets with weights, capacities, and read, inhibitor and reset arcs.
//!
//! Every arc tests the marking before the firing. A firing takes, then resets, then puts. A capacity is
//! tested after the firing, so a self-loop on a full place is allowed (the rule that gives INA's counts).

mod condition;
mod names;

pub use condition::{Condition, Sum};
pub use names::Names;

crate::index_type!(PlaceId);
crate::index_type!(TransitionId);

pub type Tokens = u32;
pub type Marking = Vec<Tokens>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Net {
    pub name: String,
    pub places: Vec<Place>,
    pub transitions: Vec<Transition>,
    /// Set if it has been unfolded from a coloured net.
    pub folding: Option<Folding>,
    pub aliases: Aliases,
}

/// What nodes are called where another page refers to them. These count as labels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aliases {
    pub places: Vec<(PlaceId, String)>,
    pub transitions: Vec<(TransitionId, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Folding {
    pub places: Vec<Family>,
    pub transitions: Vec<Family>,
    /// The names that would fit several nodes. Only the first has got it.
    pub contested: Vec<String>,
}

/// A node of a coloured net, and the nodes for its colours or its bindings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Family {
    pub name: String,
    pub label: Option<String>,
    pub members: std::ops::Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Unique among the places.
    pub name: String,
    /// What an editor shows, where that is not the name.
    pub label: Option<String>,
    pub initial: Tokens,
    pub capacity: Option<Tokens>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transition {
    /// Unique among the transitions.
    pub name: String,
    pub label: Option<String>,
    pub fairness: Fairness,
    /// One for each neighbouring place, in the order of the places.
    links: Vec<Link>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fairness {
    #[default]
    None,
    Weak,
    Strong,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArcKind {
    Take,
    Put,
    Read,
    Inhibit,
    Reset,
}

/// All the arcs between one transition and one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub place: PlaceId,
    pub take: Tokens,
    pub put: Tokens,
    pub read: Tokens,
    /// The transition is disabled once the place holds this many.
    pub inhibit: Option<Tokens>,
    pub reset: bool,
}

/// A count of tokens does not fit in [`Tokens`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooManyTokens(pub PlaceId);

impl Link {
    pub fn needs(&self) -> Tokens {
        self.take.max(self.read)
    }

    /// The change in the place's tokens, unless it is reset.
    pub fn gain(&self) -> i64 {
        i64::from(self.put) - i64::from(self.take)
    }

    /// What a place with at least `take` tokens holds after the firing.
    pub fn after(&self, before: Tokens) -> u64 {
        let left = if self.reset { 0 } else { before - self.take };
        u64::from(left) + u64::from(self.put)
    }

    pub fn arcs(&self) -> impl Iterator<Item = (ArcKind, Tokens)> + use<> {
        let weighted = |kind, weight| (weight > 0).then_some((kind, weight));
        [
            weighted(ArcKind::Take, self.take),
            weighted(ArcKind::Read, self.read),
            self.inhibit.map(|weight| (ArcKind::Inhibit, weight)),
            self.reset.then_some((ArcKind::Reset, 1)),
            weighted(ArcKind::Put, self.put),
        ]
        .into_iter()
        .flatten()
    }
}

impl Transition {
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// A nameless one with these arcs, after each link that resets has been changed to take so many instead.
    pub fn without_resets(&self, take: impl Fn(&Link) -> Tokens) -> Self {
        let plain =
            |own: &Link| if own.reset { Link { reset: false, take: take(own), ..*own } } else { *own };
        let links = self.links.iter().map(plain).filter(|own| own.arcs().next().is_some()).collect();
        Self { links, ..Self::default() }
    }

    /// Parallel ordinary arcs add up; of parallel tests, the stricter one stays.
    pub fn connect(&mut self, kind: ArcKind, place: PlaceId, weight: Tokens) -> Result<(), TooManyTokens> {
        let at = self.links.binary_search_by_key(&place, |link| link.place).unwrap_or_else(|at| {
            self.links.insert(at, Link { place, ..Link::default() });
            at
        });
        let link = &mut self.links[at];
        match kind {
            ArcKind::Take => link.take = link.take.checked_add(weight).ok_or(TooManyTokens(place))?,
            ArcKind::Put => link.put = link.put.checked_add(weight).ok_or(TooManyTokens(place))?,
            ArcKind::Read => link.read = link.read.max(weight),
            ArcKind::Inhibit => link.inhibit = Some(link.inhibit.map_or(weight, |old| old.min(weight))),
            ArcKind::Reset => link.reset = true,
        }
        Ok(())
    }
}

impl Net {
    pub fn add_place(&mut self, name: impl Into<String>, initial: Tokens) -> PlaceId {
        self.places.push(Place { name: name.into(), initial, ..Place::default() });
        PlaceId::new(self.places.len() - 1)
    }

    pub fn add_transition(&mut self, name: impl Into<String>) -> TransitionId {
        self.transitions.push(Transition { name: name.into(), ..Transition::default() });
        TransitionId::new(self.transitions.len() - 1)
    }

    pub fn place_ids(&self) -> impl Iterator<Item = PlaceId> + use<> {
        (0..self.places.len()).map(PlaceId::new)
    }

    pub fn transition_ids(&self) -> impl Iterator<Item = TransitionId> + use<> {
        (0..self.transitions.len()).map(TransitionId::new)
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.transitions.iter().flat_map(Transition::links)
    }

    pub fn initial_marking(&self) -> Marking {
        self.places.iter().map(|place| place.initial).collect()
    }

    /// A place that starts above its capacity. The engines assume that there is none.
    pub fn overloaded_place(&self) -> Option<&Place> {
        self.places.iter().find(|place| place.capacity.is_some_and(|capacity| place.initial > capacity))
    }

    /// Whether the arcs to one place, and its capacity, let their transition fire.
    pub fn allows(&self, link: &Link, tokens: Tokens) -> bool {
        tokens >= link.needs()
            && link.inhibit.is_none_or(|limit| tokens < limit)
            && self[link.place].capacity.is_none_or(|capacity| link.after(tokens) <= u64::from(capacity))
    }

    pub fn is_enabled(&self, transition: TransitionId, marking: &[Tokens]) -> bool {
        self[transition].links.iter().all(|link| self.allows(link, marking[link.place.index()]))
    }

    pub fn enabled<'a>(&'a self, marking: &'a [Tokens]) -> impl Iterator<Item = TransitionId> + 'a {
        self.transition_ids().filter(|transition| self.is_enabled(*transition, marking))
    }

    pub fn is_dead(&self, marking: &[Tokens]) -> bool {
        self.enabled(marking).next().is_none()
    }

    /// Fires an enabled transition.
    pub fn fire(&self, transition: TransitionId, marking: &mut [Tokens]) -> Result<(), TooManyTokens> {
        for link in &self[transition].links {
            let tokens = &mut marking[link.place.index()];
            *tokens = link.after(*tokens).try_into().map_err(|_| TooManyTokens(link.place))?;
        }
        Ok(())
    }
}

impl std::ops::Index<PlaceId> for Net {
    type Output = Place;

    fn index(&self, place: PlaceId) -> &Place {
        &self.places[place.index()]
    }
}

impl std::ops::Index<TransitionId> for Net {
    type Output = Transition;

    fn index(&self, transition: TransitionId) -> &Transition {
        &self.transitions[transition.index()]
    }
}
