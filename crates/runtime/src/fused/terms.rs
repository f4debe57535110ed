//! Symbolic values. A term is known in part, and is built or looked into only when the path needs that.

use colloquy_model::kernel::{NetId, Pc, RoutineId, Shape, Value};

use super::cells::Holdings;
use super::code::{Compute, Kind, Outline, Root, SHORT_LIST, SMALL_SET, Source, Test};
use super::machine::Stop;
use super::recorder::{Recorded, Recorder, Thing, ThingId};
use crate::shift::Handle;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node(usize);

#[derive(Default)]
pub struct Term {
    /// Where the machine finds it. Without one, it has not been built, and all its parts are known.
    source: Option<Source>,
    kind: Option<Kind>,
    length: Option<usize>,
    /// Those that have been asked for.
    parts: Vec<(usize, Node)>,
    thing: Option<ThingId>,
    /// A term that has proved equal, and stands for this one.
    same: Option<Node>,
}

impl Recorder<'_, '_> {
    fn add(&mut self, term: Term) -> Node {
        self.terms.push(term);
        Node(self.terms.len() - 1)
    }

    fn leader(&self, node: Node) -> Node {
        self.terms[node.0].same.map_or(node, |same| self.leader(same))
    }

    fn term(&self, node: Node) -> &Term {
        &self.terms[self.leader(node).0]
    }

    fn term_mut(&mut self, node: Node) -> &mut Term {
        let Node(leader) = self.leader(node);
        &mut self.terms[leader]
    }

    pub fn unknown(&mut self, source: Source) -> Node {
        self.add(Term { source: Some(source), ..Term::default() })
    }

    pub fn constant(&mut self, value: Value) -> Node {
        let (kind, length) = (Some(Outline::read(Outline::of(&value)).0), Some(value.parts().len()));
        self.add(Term { source: Some(Root::Const(value.into()).into()), kind, length, ..Term::default() })
    }

    pub fn value(&self, node: Node) -> Option<&Value> {
        if let Some(Source { root: Root::Const(value), .. }) = &self.term(node).source {
            Some(value)
        } else {
            None
        }
    }

    pub fn is_unbound(&self, node: Node) -> bool {
        self.value(node) == Some(&Value::Unbound)
    }

    pub fn is_unbuilt(&self, node: Node) -> bool {
        self.term(node).source.is_none()
    }

    pub fn known_kind(&self, node: Node) -> Option<Kind> {
        self.term(node).kind
    }

    /// A set or a map must have one element at most.
    pub fn compound(&mut self, kind: Kind, parts: Vec<Node>) -> Node {
        let Some(values) = parts.iter().map(|part| self.value(*part).cloned()).collect::<Option<_>>() else {
            let length = Some(parts.len());
            return self.add(Term {
                kind: Some(kind),
                length,
                parts: parts.into_iter().enumerate().collect(),
                ..Term::default()
            });
        };
        self.constant(kind.with(values))
    }

    /// The term must have such a part.
    pub fn part(&mut self, whole: Node, at: usize) -> Recorded<Node> {
        if let Some((_, known)) = self.term(whole).parts.iter().find(|(own, _)| *own == at) {
            return Ok(*known);
        }
        let part = match (self.value(whole), self.term(whole).source.clone()) {
            (Some(value), _) => self.constant(value.parts().get(at).ok_or(Stop::Plain)?.clone()),
            (None, source) => {
                let mut source = source.ok_or(Stop::Plain)?;
                source.path.push(at).ok_or(Stop::Plain)?;
                self.unknown(source)
            }
        };
        self.term_mut(whole).parts.push((at, part));
        Ok(part)
    }

    /// Its kind, and its number of parts unless it is a large collection.
    pub fn open(&mut self, node: Node) -> Recorded<(Kind, Option<usize>)> {
        if let Term { kind: Some(kind), length, .. } = self.term(node) {
            return Ok((*kind, *length));
        }
        let source = self.source(node)?;
        let (kind, length) = Outline::read(self.guard(Test::Outline(source))?);
        (self.term_mut(node).kind, self.term_mut(node).length) = (Some(kind), length);
        let known = match kind {
            Kind::Bool(holds) => self.constant(Value::Bool(holds)),
            _ if kind != Kind::Simple && length == Some(0) => self.compound(kind, Vec::new()),
            _ => {
                self.at_hand.extend((kind != Kind::Simple).then_some(node));
                return Ok((kind, length));
            }
        };
        self.term_mut(node).same = Some(known);
        Ok((kind, length))
    }

    /// All its parts, if there are few.
    pub fn parts(&mut self, node: Node) -> Recorded<Option<Vec<Node>>> {
        let length = self.open(node)?.1.filter(|length| *length <= 64);
        length.map(|length| (0..length).map(|at| self.part(node, at)).collect()).transpose()
    }

    pub fn number(&mut self, node: Node) -> Recorded<i64> {
        if let Some(Value::Int(number)) = self.value(node) {
            return Ok(*number);
        }
        let source = self.source(node)?;
        let number = self.guard(Test::Number(source))? as i64;
        self.term_mut(node).same = Some(self.constant(Value::Int(number)));
        Ok(number)
    }

    pub fn sources(&mut self, nodes: &[Node]) -> Recorded<Box<[Source]>> {
        nodes.iter().map(|node| self.source(*node)).collect()
    }

    /// Builds it, if need be.
    pub fn source(&mut self, node: Node) -> Recorded<Source> {
        let source = match self.term(node) {
            Term { source: Some(source), .. } => return Ok(source.clone()),
            Term { thing: Some(thing), .. } => {
                let (thing, handle) = (*thing, self.shift.held.len());
                self.compute(Compute::New(
                    self.things[thing].net,
                    self.things[thing].site.unwrap_or_default(),
                ))?;
                self.things[thing].handle = Some(handle);
                Root::Object(handle as u16).into()
            }
            _ => self.built(node)?,
        };
        self.term_mut(node).source = Some(source.clone());
        Ok(source)
    }

    fn built(&mut self, node: Node) -> Recorded<Source> {
        for at in 0..self.at_hand.len() {
            if self.evidently_equal(node, self.at_hand[at]) == Some(true)
                && let Some(source) = &self.term(self.at_hand[at]).source
            {
                return Ok(source.clone());
            }
        }
        let parts: Vec<Node> = self.term(node).parts.iter().map(|(_, part)| *part).collect();
        let (kind, operands) = (self.term(node).kind.ok_or(Stop::Plain)?, self.sources(&parts)?);
        let built = self.compute(Compute::Build(kind, operands))?;
        self.at_hand.push(node);
        self.source(built)
    }

    pub fn meet(
        &mut self,
        node: Node,
        net: NetId,
        handle: Option<Handle>,
        site: Option<(RoutineId, Pc)>,
    ) -> ThingId {
        let places = self.shift.world.layouts[net.index()].places.iter();
        let cells = places.map(|_| Holdings::new(site.is_some())).collect();
        self.things.push(Thing { net, node, handle, site, cells });
        let (thing, term) = (self.things.len() - 1, self.term_mut(node));
        (term.thing, term.kind, term.length) = (Some(thing), Some(Kind::Simple), Some(0));
        thing
    }

    pub fn new_thing(&mut self, net: NetId, site: (RoutineId, Pc)) -> ThingId {
        let node = self.add(Term::default());
        self.meet(node, net, None, Some(site))
    }

    /// The thing that a guard has locked.
    pub fn held(&mut self, node: Node, found: u64) -> ThingId {
        let handle = Some((found >> 32) as Handle);
        let Some(known) = self.things.iter().position(|thing| thing.handle == handle) else {
            return self.meet(node, NetId(found as u32), handle, None);
        };
        self.unite(node, self.things[known].node);
        known
    }

    pub fn thing(&mut self, node: Node) -> Recorded<ThingId> {
        if let Some(known) = self.term(node).thing {
            return Ok(known);
        }
        let source = self.source(node)?;
        let found = self.guard(Test::Hold(source))?;
        Ok(self.held(node, found))
    }

    /// The one of which more is known comes to stand for both.
    fn unite(&mut self, first: Node, second: Node) {
        let rank = |node: Node| {
            let term = self.term(node);
            (
                term.thing.is_some(),
                self.value(node).is_some(),
                term.source.is_some(),
                term.kind.is_some(),
                term.parts.len(),
            )
        };
        let (leader, follower) = if rank(second) > rank(first) { (second, first) } else { (first, second) };
        if self.leader(leader) != self.leader(follower) {
            self.term_mut(follower).same = Some(self.leader(leader));
        }
    }

    /// Whether they are equal, if that needs no instruction.
    pub fn evidently_equal(&mut self, first: Node, second: Node) -> Option<bool> {
        let (first, second) = (self.leader(first), self.leader(second));
        let (left, right) = (self.term(first), self.term(second));
        let is_unseen = |term: &Term| term.thing.is_some() && term.source.is_none();
        if first == second {
            return Some(true);
        }
        if let Some((left, right)) = self.value(first).zip(self.value(second)) {
            return Some(left == right);
        }
        if is_unseen(left)
            || is_unseen(right)
            || left.thing.is_some() && right.thing.is_some()
            || self.unequal.contains(&(first, second))
        {
            return Some(false);
        }
        let (kind, small) = (left.kind?, if left.kind == Some(Kind::List) { SHORT_LIST } else { SMALL_SET });
        match (left.length, right.length) {
            _ if kind != right.kind? => Some(false),
            _ if kind == Kind::Simple => None,
            (Some(length), Some(other)) if length == other => {
                let mut all = Some(true);
                for at in 0..length {
                    let (left, right) = (self.part(first, at).ok()?, self.part(second, at).ok()?);
                    match self.evidently_equal(left, right) {
                        Some(false) => return Some(false),
                        found => all = all.and(found),
                    }
                }
                all
            }
            (Some(_), Some(_)) => Some(false),
            (length, other) => length.or(other).filter(|length| *length <= small).map(|_| false),
        }
    }

    pub fn equal(&mut self, first: Node, second: Node) -> Recorded<bool> {
        if let Some(known) = self.evidently_equal(first, second) {
            return Ok(known);
        }
        // Looking inside saves building a term, and what it shows is often of use later.
        let is_open =
            |term: &Term| term.source.is_none() || term.kind != Some(Kind::Simple) && term.length == Some(0);
        let inside = match is_open(self.term(first)) || is_open(self.term(second)) {
            true => self.parts(first)?.zip(self.parts(second)?),
            false => None,
        };
        let is_equal = match (self.evidently_equal(first, second), inside) {
            (Some(known), _) => known,
            (None, Some((left, right))) => left
                .into_iter()
                .zip(right)
                .try_fold(true, |all, (left, right)| Ok::<_, Stop>(all && self.equal(left, right)?))?,
            (None, None) => {
                let test = Test::Equal(self.source(first)?, self.source(second)?.into());
                self.guard(test)? == 1
            }
        };
        if is_equal {
            self.unite(first, second);
        } else {
            let (first, second) = (self.leader(first), self.leader(second));
            self.unequal.extend([(first, second), (second, first)]);
        }
        Ok(is_equal)
    }

    /// Unlike `open`, this forks the path only in two.
    pub fn is_empty_list(&mut self, node: Node) -> Recorded<bool> {
        let empty = self.compound(Kind::List, Vec::new());
        let test = Test::Equal(self.source(node)?, self.source(empty)?.into());
        let is_empty = self.guard(test)? == 1;
        if is_empty {
            self.unite(node, empty);
        }
        Ok(is_empty)
    }

    pub fn less(&mut self, first: Node, second: Node) -> Recorded<bool> {
        if let Some((first, second)) = self.value(first).zip(self.value(second)) {
            return Ok(first < second);
        }
        if self.leader(first) == self.leader(second) {
            return Ok(false);
        }
        let test = Test::Less(self.source(first)?, self.source(second)?.into());
        Ok(self.guard(test)? == 1)
    }

    pub fn admits(&mut self, shape: &Shape, node: Node) -> Recorded<bool> {
        Ok(match (shape, self.value(node), self.term(node)) {
            (Shape::Any, ..) => true,
            (_, Some(value), _) => shape.admits(value),
            (Shape::Instance(nets), _, Term { thing: Some(thing), .. }) => {
                nets.contains(&self.things[*thing].net)
            }
            (Shape::Variants(ids, fields), _, Term { kind: Some(Kind::Variant(id)), .. })
                if fields.is_empty() =>
            {
                ids.contains(&id.0)
            }
            _ => {
                let test = Test::Admits(self.source(node)?, shape.clone().into());
                self.guard(test)? == 1
            }
        })
    }
}
