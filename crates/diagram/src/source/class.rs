//! A class or a system as a high-level net. Each method is a net of its own in a frame, between its two switch places.

use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;

use super::flow::Flow;
use super::{Sketcher, heading, name, named, text};
use crate::{Graph, Head, Shape};

const CREATED: [Kind; 3] = [Kind::Class, Kind::Agent, Kind::Tier];
const MOST_STATEMENTS: usize = 4;

/// The nodes that names stand for.
type Scope = IndexMap<String, usize>;

struct Net<'n> {
    sketcher: &'n Sketcher<'n>,
    graph: Graph,
    scope: Scope,
    /// The declarations of the objects, which are drawn once something calls them.
    objects: IndexMap<String, Node>,
}

fn is_arc(statement: &Node) -> bool {
    matches!(statement.kind(), Kind::Take | Kind::Read | Kind::Put | Kind::Clear)
}

/// What an arc carries.
fn inscription(arc: &Node) -> String {
    let fields = Vec::from_iter(
        arc.listed(Kind::Args)
            .iter()
            .map(|own| if own.kind() == Kind::Typed { name(own) } else { text(own) }),
    );
    let tokens = if fields.len() > 1 { format!("({})", fields.join(", ")) } else { fields.concat() };
    arc.inside(Kind::Times)
        .map_or(tokens.clone(), |times| format!("{}`{tokens}", text(&times)).trim_end_matches('`').into())
}

/// The name of a place, a port or a method, used by itself or with arguments.
fn callee(expression: &Node) -> Option<String> {
    if expression.kind() == Kind::Call { expression.part(0).simple_name() } else { expression.simple_name() }
}

impl Net<'_> {
    fn add(&mut self, shape: Shape, group: Option<usize>, member: &Node, rows: Vec<String>) -> usize {
        let node = self.sketcher.add(&mut self.graph, (shape, group), member, rows);
        self.graph.nodes[node].name = name(member);
        node
    }

    fn place(&mut self, member: &Node, group: Option<usize>) -> usize {
        let (sort, initial) = (member.inside(Kind::Annotation), member.inside(Kind::Initial));
        let plain = initial
            .as_ref()
            .map_or(Some(0), |own| own.text().parse().ok())
            .filter(|_| sort.is_none() && member.kind() == Kind::Place);
        if let Some(tokens) = plain {
            let node = self.add(Shape::Place, group, member, vec![name(member)]);
            self.graph.nodes[node].tokens = tokens;
            return node;
        }
        let title = if member.kind() == Kind::Place {
            name(member)
        } else {
            format!("{} {}", member.tokens().last().unwrap_or_default(), name(member))
        };
        let title = sort.map_or(title.clone(), |sort| format!("{title}: {}", text(&sort)));
        self.add(
            Shape::Oval,
            group,
            member,
            [Some(title), initial.map(|own| crate::shortened(&text(&own), 28))]
                .into_iter()
                .flatten()
                .collect(),
        )
    }

    fn object(&mut self, wanted: &str) -> Option<usize> {
        if let Some(member) = self.objects.shift_remove(wanted) {
            let rows = [
                name(&member),
                member
                    .children()
                    .nth(1)
                    .map_or(String::new(), |own| text(&own).trim_start_matches(['=', ' ']).into()),
            ];
            let node = self.add(Shape::Card, None, &member, rows.into());
            self.scope.insert(wanted.into(), node);
        }
        self.scope.get(wanted).copied().filter(|node| self.graph.nodes[*node].shape == Shape::Card)
    }

    /// One that is declared nowhere in sight is inherited.
    fn place_called(&mut self, arc: &Node, inner: &Scope) -> usize {
        let wanted = name(arc);
        inner.get(&wanted).or(self.scope.get(&wanted)).copied().unwrap_or_else(|| {
            let node = self.add(Shape::Oval, None, arc, vec![wanted.clone()]);
            self.graph.nodes[node].is_borrowed = true;
            *self.scope.entry(wanted).or_insert(node)
        })
    }

    /// Draws the arcs and the calls of a piece of code. `inner` has a method's own places, and its return place.
    fn arcs(&mut self, node: usize, code: &Node, inner: &Scope) {
        let find = |own: &Self, wanted: Option<String>| {
            wanted.and_then(|wanted| inner.get(&wanted).or(own.scope.get(&wanted)).copied())
        };
        let is_place =
            |own: &Self, other: usize| matches!(own.graph.nodes[other].shape, Shape::Place | Shape::Oval);
        let mut rest = Vec::from_iter(code.children());
        match code.kind() {
            Kind::Take | Kind::Read | Kind::Clear | Kind::Drain | Kind::Put => {
                match (self.place_called(code, inner), code.kind()) {
                    (place, Kind::Put) => self.graph.connect(node, place, Head::Arrow, &inscription(code)),
                    (place, Kind::Take) => self.graph.connect(place, node, Head::Arrow, &inscription(code)),
                    (place, Kind::Read) => self.graph.connect(place, node, Head::None, &inscription(code)),
                    (place, _) => self.graph.connect(place, node, Head::Reset, &inscription(code)),
                }
            }
            Kind::Not if let Some(other) = find(self, callee(&rest[0])) => {
                self.graph.connect(other, node, Head::Inhibitor, &inscription(&rest.remove(0)))
            }
            Kind::Assign if let Some(place) = find(self, rest[0].simple_name()) => {
                rest.remove(0);
                self.graph.connect(node, place, Head::Arrow, "")
            }
            Kind::Return if let Some(place) = inner.get("return") => {
                self.graph.connect(node, *place, Head::Arrow, &rest.first().map_or(String::new(), text))
            }
            Kind::Field if let Some(object) = rest[0].simple_name().and_then(|own| self.object(&own)) => {
                return self.graph.connect(node, object, Head::Use, &name(code));
            }
            Kind::Path if let Some(other) = find(self, code.simple_name()).filter(|other| *other != node) => {
                let is_joined = |own: &Self| {
                    own.graph
                        .edges
                        .values()
                        .any(|edge| [(edge.from, edge.to), (edge.to, edge.from)].contains(&(node, other)))
                };
                match is_place(self, other)
                    && self.graph.nodes[other].rows.first().is_none_or(|row| row != "call")
                {
                    true if is_joined(self) => {}
                    true => self.graph.connect(other, node, Head::None, ""),
                    false => self.graph.connect(node, other, Head::Use, ""),
                }
            }
            _ => {}
        }
        rest.iter().for_each(|part| self.arcs(node, part, inner));
    }

    /// It has its name, and below that what its arcs do not show.
    fn transition(&mut self, member: &Node, group: Option<usize>) -> usize {
        let title = heading(member);
        let shown = |statement: &Node| match statement.kind() {
            Kind::Return if group.is_some() => None,
            Kind::Not if statement.child(Kind::Block).is_none() && callee(&statement.part(0)).is_some() => {
                None
            }
            _ if is_arc(statement) => statement.child(Kind::Guard).map(|guard| text(&guard)),
            _ => Some(text(statement)),
        };
        let mut statements = Vec::from_iter(member.listed(Kind::Block).iter().filter_map(shown));
        if statements.len() > MOST_STATEMENTS {
            statements.splice(MOST_STATEMENTS - 1.., ["…".into()]);
        }
        let title = title
            .strip_prefix("unfair ")
            .unwrap_or(&title)
            .strip_prefix("transition ")
            .map_or(title.clone(), String::from);
        let node = self.add(Shape::Transition, group, member, [vec![title], statements].concat());
        self.graph.nodes[node].is_borrowed = member.kind() == Kind::Port;
        node
    }

    /// The node that stands for it. Its code is drawn later, once all names are known.
    fn member(&mut self, member: &Node, group: Option<usize>) -> Option<usize> {
        Some(match member.kind() {
            Kind::Place | Kind::Queue | Kind::Var => self.place(member, group),
            Kind::Transition | Kind::Port | Kind::Reaction => self.transition(member, group),
            Kind::Method | Kind::Process => {
                self.graph
                    .groups
                    .push((crate::shortened(&heading(member), 70), (self.sketcher.locate)(member.span())));
                let (group, is_method) = (Some(self.graph.groups.len() - 1), member.kind() == Kind::Method);
                let node =
                    self.add(Shape::Place, group, member, Vec::from_iter(is_method.then(|| "call".into())));
                (self.graph.nodes[node].tokens, self.graph.nodes[node].name) =
                    (u64::from(!is_method), String::new());
                node
            }
            _ => return None,
        })
    }

    fn body(&mut self, node: usize, member: &Node) {
        let Some(block) = member.child(Kind::Block) else { return };
        if !matches!(member.kind(), Kind::Method | Kind::Process) {
            return self.arcs(node, &block, &Scope::new());
        }
        if block.child(Kind::Transition).is_none() {
            let (exits, steps) = Flow::draw(self.sketcher, &mut self.graph, node, &block);
            self.sketcher.end(
                &mut self.graph,
                exits,
                (member, if member.kind() == Kind::Method { "return" } else { "end" }),
            );
            return steps.iter().for_each(|(node, code)| self.arcs(*node, code, &Scope::new()));
        }
        let group = self.graph.nodes[node].group;
        let parts = Vec::from_iter(block.children().filter_map(|own| Some((self.member(&own, group)?, own))));
        let mut inner = Scope::from_iter(
            parts
                .iter()
                .filter(|(_, own)| own.kind() != Kind::Transition)
                .map(|(node, own)| (name(own), *node)),
        );
        let has_places = !inner.is_empty();
        inner.insert("return".into(), self.add(Shape::Place, group, member, vec!["return".into()]));
        for (part, own) in &parts {
            own.child(Kind::Block).iter().for_each(|code| self.arcs(*part, code, &inner));
            if !has_places || own.child(Kind::Initial).is_some() {
                self.graph.connect(node, *part, Head::Use, "");
            }
        }
    }

    /// A system's objects, with those that they are given and the protocols that they play.
    fn cast(&mut self) {
        let is_object = |own: &Node| {
            own.contains(Kind::External)
                || own.descendants().any(|path| {
                    path.simple_name().is_some_and(|own| self.sketcher.declaration(&own, &CREATED).is_some())
                })
        };
        let cast = Vec::from_iter(
            self.objects
                .values()
                .filter(|own| is_object(own) || self.scope.contains_key(&name(own)))
                .cloned(),
        );
        cast.iter().for_each(|own| _ = self.object(&name(own)));
        for member in cast {
            let (node, names) = (
                self.scope[&name(&member)],
                Vec::from_iter(member.descendants().filter_map(|own| own.simple_name())),
            );
            for other in Vec::from_iter(names.iter().filter_map(|own| self.object(own))) {
                self.graph.connect(node, other, Head::Use, "");
            }
            let (mut roles, mut classes) = (
                Vec::from_iter(member.descendants().filter(|own| own.kind() == Kind::RoleOf)),
                indexmap::IndexSet::<String>::from_iter(names),
            );
            for at in 0.. {
                let Some(class) = classes.get_index(at) else { break };
                let Some(agent) = self.sketcher.declaration(class, &[Kind::Agent]) else { continue };
                roles.extend(agent.listed(Kind::Plays));
                classes.extend(agent.all(Kind::Extends).iter().map(named));
            }
            for role in roles {
                let (title, source) = (
                    format!("protocol {}", named(&role)),
                    self.sketcher.declaration(&named(&role), &[Kind::Protocol]),
                );
                let protocol = *self.scope.entry(title.clone()).or_insert_with(|| {
                    self.sketcher.add(
                        &mut self.graph,
                        (Shape::State, None),
                        source.as_ref().unwrap_or(&role),
                        [title],
                    )
                });
                self.graph.connect(node, protocol, Head::None, &name(&role));
            }
        }
    }
}

impl Sketcher<'_> {
    fn net(&self, declaration: &Node) -> Graph {
        let (all, title) = (declaration.listed(Kind::Members), crate::shortened(&heading(declaration), 90));
        let objects = declaration
            .listed(Kind::Params)
            .into_iter()
            .chain(declaration.listed(Kind::Members))
            .filter(|own| matches!(own.kind(), Kind::Param | Kind::Fixed));
        let mut net = Net {
            sketcher: self,
            graph: Graph::new(title),
            scope: Scope::new(),
            objects: objects.map(|own| (name(&own), own)).collect(),
        };
        let drawn = Vec::from_iter(all.iter().filter_map(|member| Some((net.member(member, None)?, member))));
        net.scope.extend(
            drawn
                .iter()
                .filter(|(_, own)| own.kind() != Kind::Transition)
                .map(|(node, own)| (name(own), *node)),
        );
        drawn.into_iter().for_each(|(node, member)| net.body(node, member));
        if declaration.kind() == Kind::System {
            net.cast();
        }
        net.graph
    }

    pub fn classes(&self) -> Vec<Graph> {
        self.own(&[Kind::Class, Kind::Tier])
            .iter()
            .map(|own| self.net(own))
            .filter(|graph| !graph.nodes.is_empty())
            .collect()
    }

    /// With `only`, the one of that name.
    pub fn systems(&self, only: Option<&str>) -> Vec<Graph> {
        self.own(&[Kind::System])
            .iter()
            .filter(|own| only.is_none_or(|only| only == name(own)))
            .map(|own| self.net(own))
            .collect()
    }
}
