//! Classes, interfaces and systems as types: what they extend, and the ports and methods that they offer.

use std::rc::Rc;

use colloquy_model::kernel::{Net, NetId, PlaceId, RoutineId, Selector, TransitionId};
use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;

use crate::Compiler;
use crate::agents::library::{AGENTS, COMPLIANCE};
use crate::items::{Item, Lazy, Params, Signature, generics_of};
use crate::types::{Fit, Head, Ty};

pub struct Class {
    pub node: Node,
    pub name: String,
    pub generics: Vec<String>,
    pub net: NetId,
    /// Takes the parameters and returns a new object.
    pub create: RoutineId,
    /// Takes an object and the parameters, and fills this class's places and its parents'.
    pub initialise: RoutineId,
    header: Lazy<Rc<Header>>,
    /// The three tables include what is inherited, in terms of this class's generics.
    pub fields: IndexMap<String, Field>,
    pub operations: IndexMap<String, Operation>,
    pub behaviours: Vec<Behaviour>,
}

#[derive(Default)]
pub struct Header {
    pub params: Params,
    pub parent: Option<Ty>,
    /// An agent's parents, one for each that is written.
    pub bases: Vec<Ty>,
    pub interfaces: Vec<Ty>,
}

/// A place, a queue, a variable or a fixed value. A place's type is that of its tokens.
#[derive(Clone)]
pub struct Field {
    pub place: PlaceId,
    pub ty: Ty,
}

#[derive(Clone)]
pub struct Operation {
    pub is_port: bool,
    /// The class that declares it.
    pub owner: usize,
    pub selector: Selector,
    pub signature: Signature,
    /// `None` if it is abstract.
    pub routine: Option<RoutineId>,
}

/// A declared transition or a process, with all the steps and places that it became.
#[derive(Clone, Default)]
pub struct Behaviour {
    pub name: Option<String>,
    pub transitions: Vec<TransitionId>,
    pub places: Vec<PlaceId>,
    /// Where a process starts.
    pub start: Option<PlaceId>,
}

pub fn class_of(ty: &Ty) -> Option<usize> {
    if let Some(Head::Object(class)) = ty.head() { Some(class) } else { None }
}

impl Signature {
    pub fn substitute(&self, arguments: &[Ty]) -> Self {
        let params = self.params.iter().map(|(name, ty)| (name.clone(), ty.substitute(arguments))).collect();
        Self { params, result: self.result.substitute(arguments) }
    }
}

impl Compiler {
    pub fn add_net(&mut self, name: String, node: &Node) -> NetId {
        let is_method = matches!(node.kind(), Kind::Method | Kind::Unit);
        self.model.nets.push(Net { name, is_method, span: node.part(0).span(), ..Net::default() });
        NetId::new(self.model.nets.len() - 1)
    }

    pub fn declare_class(&mut self, node: &Node) -> usize {
        let name = node.part(0).word().to_owned();
        let class = Class {
            node: node.clone(),
            generics: generics_of(node),
            net: self.add_net(name.clone(), node),
            name,
            create: self.reserve_routine(node.span()),
            initialise: self.reserve_routine(node.span()),
            header: Lazy::Waiting,
            fields: IndexMap::new(),
            operations: IndexMap::new(),
            behaviours: Vec::new(),
        };
        self.classes.push(class);
        self.classes.len() - 1
    }

    /// What the class is, if its objects are created by its name alone.
    pub fn kind_without_new(&self, class: usize) -> Option<&'static str> {
        match self.classes[class].node.kind() {
            Kind::Agent => Some("an agent"),
            Kind::Tier => Some("a tier"),
            Kind::Semantics => Some("a semantics"),
            _ => None,
        }
    }

    /// Reports nothing if there is none.
    pub fn class_called(&self, path: &Node) -> Option<usize> {
        if let Item::Class(class) = self.item_at(path)? { Some(class) } else { None }
    }

    /// The type of `self`.
    pub fn own_type(&self, class: usize) -> Ty {
        let generics = self.classes[class].generics.iter().enumerate();
        Ty::of(Head::Object(class), generics.map(|(index, name)| Ty::Param(index, name.as_str().into())))
    }

    pub fn header(&mut self, class: usize) -> Rc<Header> {
        self.checked_header(class).unwrap_or_default()
    }

    fn checked_header(&mut self, class: usize) -> Option<Rc<Header>> {
        if let Lazy::Done(header) = &self.classes[class].header {
            return Some(header.clone());
        }
        let (node, generics) = (self.classes[class].node.clone(), self.classes[class].generics.clone());
        let work = |compiler: &mut Self| {
            let mut base = |written: &Node, kind: Kind, what: &str| {
                let ty = compiler.type_of(written, &generics);
                match class_of(&ty).filter(|base| compiler.classes[*base].node.kind() == kind) {
                    // Asking for the base's header now finds a circle of parents, and cuts it.
                    Some(base) => return compiler.checked_header(base).map(|_| ty),
                    None if ty.has_error() => {}
                    None => compiler.error(written.span(), format!("`{}` is not {what}", written.text())),
                }
                None
            };
            let mut written = node.all(Kind::Extends).into_iter().map(|extends| extends.part(0));
            let (parent, bases) = match node.kind() {
                Kind::Agent => (
                    None,
                    written.map(|own| base(&own, Kind::Agent, "an agent").unwrap_or(Ty::Error)).collect(),
                ),
                Kind::Semantics => {
                    (written.next().and_then(|own| base(&own, Kind::Semantics, "a semantics")), Vec::new())
                }
                _ => (written.next().and_then(|own| base(&own, Kind::Class, "a class")), Vec::new()),
            };
            let interfaces = node.listed(Kind::Implements);
            let interfaces = interfaces
                .iter()
                .filter_map(|interface| base(interface, Kind::Interface, "an interface"))
                .collect();
            let parent = parent.or_else(|| match node.kind() {
                Kind::Semantics => Some(compiler.library_type("Semantics")),
                Kind::Tier => Some(compiler.library_type("Tier")),
                _ => None,
            });
            Rc::new(Header { params: compiler.params(&node, &generics), parent, bases, interfaces })
        };
        self.once(&node.part(0), |compiler| &mut compiler.classes[class].header, work)
    }

    /// An object type, then its parents, then their interfaces.
    pub fn ancestors(&mut self, ty: &Ty) -> Vec<Ty> {
        if let Some(agent) = class_of(ty).filter(|class| self.is_agent(*class)) {
            let lineage = self.lineage(agent).into_iter().map(|class| self.own_type(class));
            return lineage
                .collect::<Vec<_>>()
                .into_iter()
                .chain(self.ancestors(&self.library_type(self.mind())))
                .collect();
        }
        let (mut classes, mut interfaces, mut next) = (Vec::new(), Vec::new(), Some(ty.clone()));
        while let Some((class, ty)) = next.take().and_then(|ty| Some((class_of(&ty)?, ty))) {
            let header = self.header(class);
            interfaces.extend(header.interfaces.iter().map(|interface| interface.substitute(ty.parts())));
            next = header
                .parent
                .as_ref()
                .map(|parent| parent.substitute(ty.parts()))
                .filter(|parent| !parent.is_too_large());
            classes.push(ty);
        }
        [classes, interfaces].concat()
    }

    pub fn as_ancestor(&mut self, ty: &Ty, class: usize) -> Option<Ty> {
        self.ancestors(ty).into_iter().find(|ancestor| class_of(ancestor) == Some(class))
    }

    /// The class and those that extend or implement it.
    pub fn classes_below(&mut self, class: usize) -> Vec<usize> {
        (0..self.classes.len())
            .filter(|other| self.as_ancestor(&self.own_type(*other), class).is_some())
            .collect()
    }

    pub fn nets_below(&mut self, class: usize) -> Vec<NetId> {
        self.classes_below(class).into_iter().map(|below| self.classes[below].net).collect()
    }

    /// Parents and interfaces come before the classes that rest on them.
    pub fn classes_in_order(&mut self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.classes.len()).collect();
        order.sort_by_cached_key(|class| self.ancestors(&self.own_type(*class)).len());
        order
    }

    pub fn declare_operations(&mut self, class: usize) {
        let (header, node, generics) =
            (self.header(class), self.classes[class].node.clone(), self.classes[class].generics.clone());
        let lineage: Vec<Ty> = self.lineage(class)[1..].iter().map(|base| self.own_type(*base)).collect();
        for base in header.parent.iter().chain(&header.interfaces).chain(&lineage) {
            let mut offered =
                class_of(base).map(|base| self.classes[base].operations.clone()).unwrap_or_default();
            // An agent's classes are searched in their order, so each offers only what it declares itself.
            offered.retain(|_, operation| lineage.is_empty() || Some(operation.owner) == class_of(base));
            for (name, operation) in offered {
                let operation =
                    Operation { signature: operation.signature.substitute(base.parts()), ..operation };
                let inherited = self.classes[class].operations.get(&name).cloned();
                inherited
                    .iter()
                    .for_each(|inherited| self.check_override(&node.part(0), &name, inherited, &operation));
                if inherited.is_none_or(|inherited| !lineage.is_empty() && inherited.routine.is_none()) {
                    self.classes[class].operations.insert(name, operation);
                }
            }
        }
        let mut own = rustc_hash::FxHashSet::default();
        for member in node.listed(Kind::Members) {
            let has_body = member.child(Kind::Block).is_some();
            let is_operation = matches!(member.kind(), Kind::Port | Kind::Method);
            if node.kind() == Kind::Interface && member.kind() != Kind::Error && (has_body || !is_operation) {
                self.error(member.span(), "an interface lists only ports and methods, without bodies");
            }
            let Some(name) = member.child(Kind::Name).filter(|_| is_operation) else { continue };
            if !own.insert(name.word().to_owned()) {
                self.error(name.span(), format!("`{}` is declared twice", name.word()));
            }
            let (is_port, signature) = (member.kind() == Kind::Port, self.signature_of(&member, &generics));
            if let Some(result) = member.child(Kind::Returns).filter(|_| is_port) {
                self.error_with_help(
                    result.span(),
                    "a port has no result",
                    "add a parameter for it to bind".to_owned(),
                );
            }
            // The library's classes are grafted onto users' own, whose members may have the same names.
            let is_grafted = node.kind() == Kind::Class
                && [AGENTS, COMPLIANCE].contains(&self.sources[node.span().file.index()].name.as_str());
            let inherited =
                self.classes[class].operations.get(name.word()).map(|inherited| inherited.selector);
            let selector = inherited.unwrap_or_else(|| {
                self.selector(&format!("{}{}", if is_grafted { "`" } else { "" }, name.word()))
            });
            let operation = Operation {
                is_port,
                owner: class,
                selector,
                signature,
                routine: has_body.then(|| self.reserve_routine(member.span())),
            };
            if let Some(inherited) =
                self.classes[class].operations.insert(name.word().into(), operation.clone())
            {
                self.check_override(&name, name.word(), &operation, &inherited);
            }
        }
    }

    fn check_override(&mut self, at: &Node, name: &str, new: &Operation, old: &Operation) {
        let (params, wanted) = (&new.signature.params, &old.signature.params);
        let same = |(new, old): (&(String, Ty), &(String, Ty))| {
            new.1 == old.1 || new.1.has_error() || old.1.has_error()
        };
        let fits =
            new.is_port == old.is_port && params.len() == wanted.len() && params.iter().zip(wanted).all(same);
        if !fits || self.fit(&new.signature.result, &old.signature.result) != Fit::Always {
            let help = format!("it must be `{}`", self.show_operation(name, old));
            self.error_with_help(
                at.span(),
                format!("`{name}` does not match the declaration that it replaces"),
                help,
            );
        }
    }

    pub fn show_operation(&self, name: &str, Operation { is_port, signature, .. }: &Operation) -> String {
        let params: Vec<String> =
            signature.params.iter().map(|(name, ty)| format!("{name}: {}", self.show(ty))).collect();
        let result = if signature.result == Ty::Unit {
            String::new()
        } else {
            format!(" -> {}", self.show(&signature.result))
        };
        format!("{} {name}({}){result}", if *is_port { "port" } else { "method" }, params.join(", "))
    }

    /// Reports why objects of a class cannot be created, if they cannot.
    pub fn check_concrete(&mut self, at: &Node, class: usize) {
        let Class { name, operations, .. } = &self.classes[class];
        if let Some((missing, operation)) =
            operations.iter().find(|(_, operation)| operation.routine.is_none())
        {
            let help =
                format!("give `{}` a body, here or in a subclass", self.show_operation(missing, operation));
            self.error_with_help(at.span(), format!("`{name}` is abstract: `{missing}` has no body"), help);
        }
    }
}
