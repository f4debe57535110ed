//! What a name, or a name after a dot, refers to.

use colloquy_model::kernel::{Builtin, CellRef, Expr, PlaceKind, Reg, Value};
use colloquy_syntax::{Kind, Node};

use super::{Body, Mode, Typed};
use crate::Compiler;
use crate::classes::{Operation, class_of};
use crate::items::Item;
use crate::types::{Head, Ty};

pub enum Reference {
    Value(Typed),
    Local(usize),
    /// With the type of one token.
    Field(CellRef, PlaceKind, Ty),
    Operation(Bound),
    Item(Item),
    /// A built-in operation on this value.
    Library(Typed, Node),
}

/// A port or a method of some object.
pub struct Bound {
    pub receiver: Expr,
    pub class: usize,
    pub name: String,
    pub operation: Operation,
    /// Through `super`, the routine is known.
    pub is_direct: bool,
}

impl Body<'_> {
    pub(super) fn is_member(&self, name: &str) -> bool {
        let class = self.this.map(|(class, _)| &self.compiler.classes[class]);
        self.call_fields.contains_key(name)
            || class
                .is_some_and(|class| class.fields.contains_key(name) || class.operations.contains_key(name))
    }

    /// Whether a pattern takes the name as a value to compare with. Places and functions are not values.
    pub(super) fn is_value(&self, path: &Node, name: &str) -> bool {
        self.is_variable(name)
            || matches!(
                self.compiler.find_name(path.span().file, name),
                Err(_) | Ok(Some(Item::Const(_) | Item::Variant(..)))
            )
    }

    /// Whether it is a value that is nearer than the file's declarations.
    pub(super) fn is_variable(&self, name: &str) -> bool {
        let field = self
            .call_fields
            .get(name)
            .or(self.this.and_then(|(class, _)| self.compiler.classes[class].fields.get(name)));
        self.by_name.contains_key(name)
            || matches!(name, "true" | "false" | "self")
            || field.is_some_and(|field| {
                matches!(self.compiler.model[field.place].kind, PlaceKind::Var | PlaceKind::Fixed)
            })
            || self.shown_by(name).is_some()
    }

    pub(super) fn nearby_names(&self, compiler: &Compiler) -> Vec<String> {
        nearby_names(compiler, self.this, self.by_name.keys().chain(self.call_fields.keys()))
    }

    pub(super) fn reference(&mut self, node: &Node) -> Reference {
        match node.kind() {
            Kind::Path => self.path(node),
            Kind::Field if node.part(1).kind() == Kind::Name => self.field(node),
            Kind::Field => Reference::Value(self.failed()),
            _ => Reference::Value(self.expression(node)),
        }
    }

    fn path(&mut self, node: &Node) -> Reference {
        if let Some(name) = node.simple_name() {
            let this = self.this.map(|(class, reg)| Typed::in_reg(reg, self.compiler.own_type(class)));
            match this {
                _ if node.is_keyword("true") || node.is_keyword("false") => {
                    return Reference::Value(Typed::constant(Value::Bool(name == "true"), Ty::Bool));
                }
                _ if let Some(local) = self.by_name.get(&name) => return Reference::Local(*local),
                _ if let Some(own) = self.own_field(&name) => return own,
                _ if let Some(value) = self.visible_member(node, &name) => return Reference::Value(value),
                Some(this) if name == "self" => return Reference::Value(this),
                Some(this) if let Some(member) = self.member(&this, &name, false) => return member,
                _ if name == "deadlock" && self.sees_all => {
                    return Reference::Value(
                        self.error(node, "`deadlock` can only be combined with `!`, `&&`, `||` and `->`"),
                    );
                }
                _ => {}
            }
        }
        if let Some(error) = node.simple_name().and_then(|name| self.explain_absence(node, &name)) {
            return Reference::Value(error);
        }
        let (this, own) = (self.this, self.by_name.keys().chain(self.call_fields.keys()));
        let item = self.compiler.resolve(node, "name", |compiler| nearby_names(compiler, this, own));
        item.map_or_else(|| Reference::Value(self.failed()), Reference::Item)
    }

    /// An error for a name that is near at hand, but not in scope.
    fn explain_absence(&mut self, node: &Node, name: &str) -> Option<Typed> {
        if self.compiler.find_name(node.span().file, name) != Ok(None) {
            return None;
        }
        let members = self
            .this
            .filter(|_| self.mode == Mode::Setup)
            .map(|(class, _)| self.compiler.classes[class].node.listed(Kind::Members));
        let is_named = |member: &Node| {
            member.child(Kind::Name).is_some_and(|own| own.word() == name) && member.span() > node.span()
        };
        let help = match members.is_some_and(|members| members.iter().any(is_named)) {
            true => "it is declared later, and an initial value sees only earlier ones",
            false => self
                .forgotten
                .iter()
                .any(|gone| gone == name)
                .then_some("a condition binds nothing; use `read` or `take`")?,
        };
        Some(self.error_with_help(node, format!("`{name}` has no value here"), help.to_owned()))
    }

    /// A place or variable of the call or of `self`.
    pub(super) fn own_field(&self, name: &str) -> Option<Reference> {
        let of_object = || {
            self.this.and_then(|(class, this)| Some((this, self.compiler.classes[class].fields.get(name)?)))
        };
        let (owner, field) = self.call_fields.get(name).map(|field| (self.call, field)).or_else(of_object)?;
        Some(Reference::Field(
            CellRef { owner, place: field.place },
            self.compiler.model[field.place].kind,
            field.ty.clone(),
        ))
    }

    pub(super) fn member(&mut self, object: &Typed, name: &str, is_direct: bool) -> Option<Reference> {
        let class = class_of(&object.ty)?;
        let found = self.compiler.classes[class].operations.get(name)?;
        let operation = Operation { signature: found.signature.substitute(object.ty.parts()), ..*found };
        Some(Reference::Operation(Bound {
            receiver: object.expr.clone(),
            class,
            name: name.into(),
            operation,
            is_direct,
        }))
    }

    pub(super) fn in_register(&mut self, value: Expr) -> Reg {
        if let Expr::Reg(reg) = value { reg } else { self.store(value) }
    }

    fn field(&mut self, node: &Node) -> Reference {
        let (written, name) = (node.part(0), node.part(1));
        let is_super = written.is_keyword("super");
        let receiver = if is_super { self.parent(&written, name.word()) } else { self.expression(&written) };
        if let Some(Head::Talk(role)) = receiver.ty.head() {
            return Reference::Value(self.player(receiver.expr, role, &name));
        }
        if let Some(class) = class_of(&receiver.ty) {
            let may_look = self.sees_all || is_super || written.is_keyword("self");
            if let Some(reference) = self.of_agent_or_library(&receiver, class, &name, may_look) {
                return reference;
            }
            return self
                .member(&receiver, name.word(), is_super)
                .unwrap_or_else(|| self.object_field(receiver, class, &name, may_look));
        }
        let position = match receiver.ty.head() {
            _ if receiver.ty.is_void() => return Reference::Library(receiver, name),
            Some(Head::Tuple) => name
                .word()
                .parse()
                .ok()
                .and_then(|at: usize| Some((at, receiver.ty.parts().get(at)?.clone()))),
            _ => self
                .record_fields(&receiver.ty)
                .into_iter()
                .enumerate()
                .find(|(_, (field, _))| field == name.word())
                .map(|(at, (_, ty))| (at, ty)),
        };
        match position {
            Some((at, ty)) => Reference::Value(Typed {
                expr: Expr::apply(Builtin::Field(at as u32), vec![receiver.expr]),
                ty,
            }),
            None => Reference::Library(receiver, name),
        }
    }

    /// `None` if the member is reached as in any other object.
    fn of_agent_or_library(
        &mut self,
        object: &Typed,
        class: usize,
        name: &Node,
        may_look: bool,
    ) -> Option<Reference> {
        let own = &self.compiler.classes[class];
        let (is_agent, word) = (self.compiler.model[own.net].is_agent, name.word());
        let (message, help) = match own.operations.get(word) {
            Some(found)
                if self.compiler.is_internal(
                    word,
                    self.compiler.classes[found.owner].node.span().file,
                    name.span().file,
                ) =>
            {
                (format!("`{word}` is private to `std`"), None)
            }
            _ if !is_agent => return None,
            None if self.sees_all && word == "planner" && self.compiler.is_agent(class) => {
                let cell = CellRef {
                    owner: self.in_register(object.expr.clone()),
                    place: self.compiler.library_place("Mind", word),
                };
                let ty = self
                    .compiler
                    .planner_of(class)
                    .map_or(Ty::Error, |planner| self.compiler.own_type(planner));
                return Some(Reference::Field(cell, PlaceKind::Fixed, ty));
            }
            _ if may_look => return None,
            _ if word == "perceive" && !self.is_in_agent() => {
                return self.member(
                    &Typed { expr: object.expr.clone(), ty: self.compiler.library_type("Agent") },
                    word,
                    false,
                );
            }
            _ if !self.is_in_agent() && !self.compiler.is_agent(class) => return None,
            Some(_) if self.compiler.is_agent(class) => {
                (format!("`{word}` is a private utility of `{}`", own.name), Some("send it a message"))
            }
            _ => (format!("`{word}` cannot be reached inside another agent"), Some("send it a message")),
        };
        Some(Reference::Value(self.error_with_help(name, message, help.map(String::from))))
    }

    /// None unless the type is a record.
    pub(super) fn record_fields(&mut self, ty: &Ty) -> Vec<(String, Ty)> {
        match ty.head() {
            Some(Head::Data(data)) if self.compiler.items.data[data].is_record => self.compiler.fields(data)
                [0]
            .iter()
            .map(|(name, field)| (name.clone(), field.substitute(ty.parts())))
            .collect(),
            _ => Vec::new(),
        }
    }

    /// For an agent, the first class in its search that has the member.
    fn parent(&mut self, node: &Node, member: &str) -> Typed {
        let mut of = |class| {
            let ancestors = self.compiler.lineage(class).split_off(1);
            let declares = |base: &&usize| {
                self.compiler.classes[**base].operations.get(member).is_some_and(|own| own.owner == **base)
            };
            let base = ancestors
                .iter()
                .find(declares)
                .or(ancestors.first())
                .map(|base| self.compiler.own_type(*base));
            base.or(self.compiler.header(class).parent.clone())
        };
        match self.this.and_then(|(class, this)| Some((this, of(class)?))) {
            Some((this, parent)) => Typed::in_reg(this, parent),
            None => self.error(node, "`super` needs a class that extends another"),
        }
    }

    pub(super) fn object_field(
        &mut self,
        object: Typed,
        class: usize,
        name: &Node,
        may_look: bool,
    ) -> Reference {
        if may_look
            && !self.is_member(name.word())
            && self.mode == Mode::Setup
            && let Some(error) = self.explain_absence(name, name.word())
        {
            return Reference::Value(error);
        }
        let own = &self.compiler.classes[class];
        let (message, help) = match own.fields.get(name.word()).cloned() {
            Some(field) if may_look => {
                let cell = CellRef { owner: self.in_register(object.expr), place: field.place };
                return Reference::Field(
                    cell,
                    self.compiler.model[field.place].kind,
                    field.ty.substitute(object.ty.parts()),
                );
            }
            Some(_) => (
                format!("`{}` is private to `{}`", name.word(), own.name),
                Some("offer it through a port or a method".into()),
            ),
            None => {
                let known =
                    own.operations.keys().chain(own.fields.keys().filter(|_| may_look)).map(String::as_str);
                (
                    format!("`{}` has no member `{}`", own.name, name.word()),
                    self.compiler.suggestion(name.word(), known),
                )
            }
        };
        Reference::Value(self.error_with_help(name, message, help))
    }
}

fn nearby_names<'a>(
    compiler: &'a Compiler,
    this: Option<(usize, Reg)>,
    own: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    let members = this
        .into_iter()
        .map(|(class, _)| &compiler.classes[class])
        .flat_map(|class| class.fields.keys().chain(class.operations.keys()));
    own.chain(members).take(if compiler.diagnostics.len() < 200 { usize::MAX } else { 0 }).cloned().collect()
}
