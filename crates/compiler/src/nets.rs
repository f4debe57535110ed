//! Builds the nets of classes and methods.
//!
//! An object is an instance of its class's net. A call is an instance of its method's net: the caller
//! creates it and waits, and takes the result from its return place. That is the papers' method net, and
//! a G-net's pair of switch places.

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{NetId, Place, PlaceId, PlaceKind, RoutineId};
use colloquy_syntax::{Kind, Node};

use crate::Compiler;
use crate::body::{Body, MethodNet};
use crate::classes::{Behaviour, Field, class_of};
use crate::items::Signature;

impl Compiler {
    pub fn add_place(&mut self, name: String, kind: PlaceKind, finite: bool, span: Span) -> PlaceId {
        self.model.places.push(Place { name, kind, finite, midway: false, span });
        PlaceId::new(self.model.places.len() - 1)
    }

    pub fn build_nets(&mut self) {
        let mut order = self.classes_in_order();
        // A first value may look into the directory.
        let platform = self.agents.is_loaded().then(|| self.library_class("Platform"));
        order.sort_by_key(|class| Some(*class) != platform);
        order.iter().for_each(|class| self.declare_operations(*class));
        for &class in &order {
            if let Some(parent) = self.header(class).parent.clone() {
                let (base, own) =
                    (&self.classes[class_of(&parent).unwrap_or(class)], self.classes[class].net);
                self.model[own].places = self.model[base.net].places.clone();
                let inherit = |(name, field): (&String, &Field)| {
                    (name.clone(), Field { ty: field.ty.substitute(parent.parts()), ..*field })
                };
                self.classes[class].fields = base.fields.iter().map(inherit).collect();
            }
            self.prepare_for_agents(class);
            if self.is_agent(class) {
                Body::agent_initialiser(self, class)
            } else {
                Body::initialiser(self, class)
            }
        }
        let can_stop = self.modules.iter().any(|module| module.root.contains(Kind::Stop));
        order.iter().for_each(|class| self.build_class(*class, can_stop));
        self.finish_agents();
        self.check_port_uses();
    }

    /// The prefix of a class's transitions and method nets. The system's go by their bare names.
    fn prefix(&self, class: usize) -> String {
        if self.classes[class].node.kind() == Kind::System {
            String::new()
        } else {
            format!("{}.", self.classes[class].name)
        }
    }

    fn build_class(&mut self, class: usize, can_stop: bool) {
        let (net, members) = (self.classes[class].net, self.classes[class].node.listed(Kind::Members));
        let parent = self.header(class).parent.as_ref().and_then(class_of);
        let mut behaviours = parent.map(|parent| self.classes[parent].behaviours.clone()).unwrap_or_default();
        self.model[net].rest = parent.and_then(|parent| self.model[self.classes[parent].net].rest);
        let prefix = self.prefix(class);
        let own = self.behaviours(&members, &prefix, |compiler, node, name| {
            Body::behaviour(compiler, class, node, name, can_stop)
        });
        behaviours.retain(|inherited| {
            inherited.name.is_none() || own.iter().all(|other| other.name != inherited.name)
        });
        behaviours.extend(own);
        self.attach(net, &behaviours);
        self.classes[class].behaviours = behaviours;

        for (index, rest) in members.iter().filter(|member| member.kind() == Kind::Rest).enumerate() {
            if index > 0 {
                self.error_with_help(
                    rest.span(),
                    "`rest when` is given twice",
                    "join the conditions with `||`".to_owned(),
                );
            }
            self.model[net].rest = Some(Body::rest_condition(self, class, &rest.part(0).part(0)));
        }
        for member in members.iter().filter(|member| matches!(member.kind(), Kind::Port | Kind::Method)) {
            let (Some(name), Some(block)) = (member.child(Kind::Name), member.child(Kind::Block)) else {
                continue;
            };
            let operation = self.classes[class].operations[name.word()].clone();
            match operation.routine.filter(|_| operation.is_port == (member.kind() == Kind::Port)) {
                Some(routine) if operation.is_port => {
                    Body::port(self, class, &block, &operation.signature, routine)
                }
                Some(routine) => {
                    _ = self.build_method(class, member, name.word(), &operation.signature, routine)
                }
                None => {}
            }
        }
        let operations = self.classes[class].operations.values();
        self.model[net]
            .routines
            .extend(operations.filter_map(|operation| Some((operation.selector, operation.routine?))));
        match self.classes[class].node.kind() {
            Kind::Agent => self.build_agent(class),
            Kind::Tier => Body::rule_ports(self, class),
            Kind::Semantics => Body::performative_port(self, class),
            _ => {}
        }
        Body::creator(self, class);
    }

    fn behaviours(
        &mut self,
        members: &[Node],
        prefix: &str,
        mut build: impl FnMut(&mut Self, &Node, &str) -> Behaviour,
    ) -> Vec<Behaviour> {
        let (mut behaviours, mut names, mut unnamed) = (Vec::new(), rustc_hash::FxHashSet::default(), [0, 0]);
        for member in
            members.iter().filter(|member| matches!(member.kind(), Kind::Transition | Kind::Process))
        {
            let (written, is_process) = (member.child(Kind::Name), member.kind() == Kind::Process);
            let name = written.as_ref().map(|name| name.word().to_owned());
            let shown = name.clone().unwrap_or_else(|| {
                unnamed[usize::from(is_process)] += 1;
                format!(
                    "{}{}",
                    if is_process { "process" } else { "transition" },
                    unnamed[usize::from(is_process)]
                )
            });
            if !names.insert(shown.clone()) {
                self.error(written.as_ref().unwrap_or(member).span(), format!("`{shown}` is declared twice"));
            }
            behaviours.push(Behaviour { name, ..build(self, member, &format!("{prefix}{shown}")) });
        }
        behaviours
    }

    fn attach(&mut self, id: NetId, behaviours: &[Behaviour]) {
        for behaviour in behaviours {
            let named =
                behaviour.name.as_ref().filter(|_| behaviour.start.is_none()).map(|name| self.selector(name));
            let net = &mut self.model[id];
            net.named_transitions.extend(named.zip(behaviour.transitions.first().copied()));
            net.places.extend(&behaviour.places);
            net.transitions.extend(&behaviour.transitions);
        }
        if behaviours.iter().any(|behaviour| behaviour.start.is_none()) {
            self.model[id].places.push(PlaceId::ACTIVE);
        }
    }

    /// Also for a plan or a processing unit.
    pub fn build_method(
        &mut self,
        class: usize,
        node: &Node,
        name: &str,
        signature: &Signature,
        start: RoutineId,
    ) -> NetId {
        let name = format!("{}{name}", self.prefix(class));
        let mut method = MethodNet {
            class,
            node,
            net: self.add_net(name.clone(), node),
            signature,
            fields: Default::default(),
        };
        let members = node.listed(Kind::Block);
        let behaviours = if members.iter().any(|member| member.kind() == Kind::Transition) {
            let is_part = |member: &&Node| {
                matches!(
                    member.kind(),
                    Kind::Place | Kind::Queue | Kind::Var | Kind::Transition | Kind::Error
                ) || member.kind() == Kind::Turn
                    && node
                        .listed(Kind::Block)
                        .iter()
                        .all(|other| other.kind() == Kind::Turn || other.span() > member.span())
            };
            if let Some(stray) = members.iter().find(|member| !is_part(member)) {
                let help = "move this into a transition".to_owned();
                self.error_with_help(
                    stray.span(),
                    format!(
                        "a {} is either statements, or places and transitions",
                        if node.kind() == Kind::Plan { "plan" } else { "method" }
                    ),
                    help,
                );
            }
            method.fields = Body::start_of_net(self, &method, node, start);
            self.behaviours(&members, &format!("{name}."), |compiler, node, name| {
                Body::method_transition(compiler, &method, node, name)
            })
        } else {
            vec![Body::method(self, &method, node, &name, start)]
        };
        self.attach(method.net, &behaviours);
        method.net
    }
}
