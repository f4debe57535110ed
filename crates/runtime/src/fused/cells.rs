//! What a turn knows of a cell: the tokens that it has found there, less those it has taken, and those it has put.

use colloquy_model::kernel::{Builtin, PlaceId, PlaceKind, Value};

use super::code::{Compute, Fetch, Root, Test};
use super::machine::Stop;
use super::recorder::{Recorded, Recorder, ThingId};
use super::terms::Node;
use crate::object::CellId;

pub type Spot = (ThingId, CellId);

/// One copy of a token.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    /// It was there when the turn began.
    Old(Node),
    /// Its position among those that the turn has put.
    New(usize),
}

/// What was there when the turn began.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Unknown,
    Nothing,
    One(Node),
    Several,
}

pub struct Holdings {
    pub found: Found,
    pub is_cleared: bool,
    pub taken: Vec<Node>,
    pub added: Vec<Node>,
    /// Of several tokens: those with a key, or all.
    views: Vec<View>,
}

struct View {
    key: Option<Node>,
    offset: Option<Node>,
    /// Each with its copies, and the limit up to which they were counted.
    tokens: Vec<(Node, u64, u64)>,
}

/// Goes through the copies that a step could have.
pub struct Cursor {
    spot: Spot,
    key: Option<Node>,
    position: usize,
    /// How many old tokens there are, once they are all passed.
    olds: Option<usize>,
}

impl Holdings {
    pub fn new(is_fresh: bool) -> Self {
        let (taken, added, views) = Default::default();
        Self {
            found: if is_fresh { Found::Nothing } else { Found::Unknown },
            is_cleared: false,
            taken,
            added,
            views,
        }
    }

    /// Whether none of the old tokens can be left.
    pub fn is_renewed(&self) -> bool {
        self.is_cleared
            || self.found == Found::Nothing
            || matches!(self.found, Found::One(_)) && !self.taken.is_empty()
    }
}

impl Cursor {
    pub fn new(spot: Spot, key: Option<Node>) -> Self {
        Self { spot, key, position: 0, olds: None }
    }
}

impl Recorder<'_, '_> {
    pub fn spot(&mut self, owner: Node, place: PlaceId) -> Recorded<Spot> {
        let thing = self.thing(owner)?;
        Ok((thing, self.layout(thing).cell(place).ok_or(Stop::Plain)?))
    }

    pub fn kind(&self, (thing, cell): Spot) -> PlaceKind {
        self.layout(thing).places[cell].1
    }

    pub fn holdings(&mut self, (thing, cell): Spot) -> &mut Holdings {
        &mut self.things[thing].cells[cell]
    }

    pub fn token(&mut self, spot: Spot, token: Token) -> Node {
        match token {
            Token::Old(node) => node,
            Token::New(at) => self.holdings(spot).added[at],
        }
    }

    /// Finds out whether the cell had no token, one, or more.
    pub fn survey(&mut self, spot @ (thing, cell): Spot) -> Recorded<Found> {
        if self.holdings(spot).is_cleared {
            return Ok(Found::Nothing);
        }
        if self.holdings(spot).found == Found::Unknown {
            let handle = self.things[thing].handle.ok_or(Stop::Plain)?;
            // Only a call loses its variables.
            let is_sure = matches!(self.kind(spot), PlaceKind::Var | PlaceKind::Fixed)
                && !self.model[self.things[thing].net].is_method;
            self.holdings(spot).found =
                match if is_sure { 1 } else { self.guard(Test::Stocked(handle, cell))? } {
                    0 => Found::Nothing,
                    1 => Found::One(self.unknown(
                        Root::Token(handle as u16, cell.try_into().map_err(|_| Stop::Plain)?).into(),
                    )),
                    _ => Found::Several,
                };
        }
        Ok(self.holdings(spot).found)
    }

    pub fn note_seen(&mut self, spot: Spot, key: Option<Node>) {
        self.seen.extend((self.kind(spot) != PlaceKind::Fixed).then_some((spot, key)));
    }

    fn view(&mut self, spot: Spot, key: Option<Node>) -> Recorded<usize> {
        for at in 0..self.holdings(spot).views.len() {
            match (self.holdings(spot).views[at].key, key) {
                (None, None) => return Ok(at),
                (Some(own), Some(key)) if self.evidently_equal(own, key) == Some(true) => return Ok(at),
                _ => {}
            }
        }
        let (place, kind) = self.layout(spot.0).places[spot.1];
        let is_orderly = kind == PlaceKind::Queue || self.shift.settings.orderly.contains(&place);
        let offset = if is_orderly { None } else { Some(self.compute(Compute::Random)?) };
        self.holdings(spot).views.push(View { key, offset, tokens: Vec::new() });
        Ok(self.holdings(spot).views.len() - 1)
    }

    /// An old token, and whether it had at least so many copies. They are asked for in order.
    fn old(
        &mut self,
        Cursor { spot, key, position, .. }: &Cursor,
        copies: u64,
    ) -> Recorded<Option<(Node, bool)>> {
        match self.survey(*spot)? {
            Found::Several => {}
            Found::One(token) if *position == 0 => return Ok(Some((token, copies <= 1))),
            _ => return Ok(None),
        }
        let view = self.view(*spot, *key)?;
        let View { offset, ref tokens, .. } = self.holdings(*spot).views[view];
        let known = tokens.get(*position).copied();
        if known.is_none_or(|(_, found, most)| found == most && most < copies) {
            let (handle, most) = (self.things[spot.0].handle.ok_or(Stop::Plain)?, copies.max(2));
            let [key, offset] = [*key, offset].map(|node| node.map(|node| self.source(node)).transpose());
            let fetch = Fetch { handle, cell: spot.1, key: key?, position: *position, offset: offset?, most };
            let found = self.guard(Test::Fetch(fetch.into()))?;
            let (token, tokens) = (self.latest_result(), &mut self.holdings(*spot).views[view].tokens);
            match tokens.get_mut(*position) {
                Some(known) => *known = (known.0, found, most),
                None => tokens.push((token, found, most)),
            }
        }
        let (token, found, _) = self.holdings(*spot).views[view].tokens[*position];
        Ok((found > 0).then_some((token, found >= copies)))
    }

    /// The next copy that is left, if the step has taken `gone` already. With `again`, it may be of the same token.
    pub fn next(&mut self, cursor: &mut Cursor, gone: &[Token], again: bool) -> Recorded<Option<Token>> {
        let (spot, is_queue) = (cursor.spot, self.kind(cursor.spot) == PlaceKind::Queue);
        let olds =
            gone.iter().filter_map(|token| if let Token::Old(node) = token { Some(*node) } else { None });
        let taken: Vec<Node> = self.holdings(spot).taken.iter().copied().chain(olds).collect();
        while cursor.olds.is_none() {
            let Some((token, _)) = self.old(cursor, 1)? else {
                cursor.olds = Some(cursor.position);
                break;
            };
            let is_left = if is_queue {
                cursor.position >= taken.len()
            } else {
                let missing = taken.iter().try_fold(0, |count, other| {
                    Ok::<_, Stop>(count + u64::from(self.equal(token, *other)?))
                })?;
                self.old(cursor, missing + 1)?.is_some_and(|(_, is_enough)| is_enough)
            };
            cursor.position += usize::from(!is_left || !again);
            if is_left {
                return Ok(Some(Token::Old(token)));
            }
        }
        let (olds, added) = (cursor.olds.unwrap_or(0), self.holdings(spot).added.len());
        let found = (cursor.position - olds..added).find(|at| !gone.contains(&Token::New(*at)));
        cursor.position = olds + found.map_or(added, |at| at + 1);
        Ok(found.map(Token::New))
    }

    pub fn count(&mut self, spot: Spot) -> Recorded<Node> {
        self.note_seen(spot, None);
        let (found, holdings) = (self.survey(spot)?, self.holdings(spot));
        let change = holdings.added.len() as i64 - holdings.taken.len() as i64;
        let known = self.constant(Value::Int(change + i64::from(matches!(found, Found::One(_)))));
        if found != Found::Several {
            return Ok(known);
        }
        let before = self.compute(Compute::Count(self.things[spot.0].handle.ok_or(Stop::Plain)?, spot.1))?;
        self.apply(Builtin::Add, &[before, known])
    }
}
