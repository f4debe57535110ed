//! Types: what they are, and how they are written.

mod relations;
mod values;

use std::rc::Rc;

use colloquy_model::kernel::Value;
use colloquy_syntax::{Kind, Node};

pub use relations::Fit;

use crate::Compiler;
use crate::agents::Role;
use crate::body::Body;
use crate::items::Item;

/// Aliases and inference can double a type again and again, so its size is limited.
const MAX_PARTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// Already reported.
    Error,
    /// Of what has no value: `return`, or an element of `[]`.
    Never,
    Unit,
    Bool,
    Int,
    Range(i64, i64),
    Float,
    Str,
    Duration,
    Term,
    /// A generic parameter of the enclosing declaration, by position and name.
    Param(usize, Rc<str>),
    Compound(Head, Rc<[Ty]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Tuple,
    List,
    Set,
    Map,
    Data(usize),
    Object(usize),
    /// A conversation, as one of its roles sees it.
    Talk(Role),
}

impl Ty {
    pub fn of(head: Head, parts: impl IntoIterator<Item = Ty>) -> Self {
        Self::Compound(head, parts.into_iter().collect())
    }

    pub fn tuple(mut fields: Vec<Ty>) -> Self {
        if fields.len() < 2 { fields.pop().unwrap_or(Self::Unit) } else { Self::of(Head::Tuple, fields) }
    }

    pub fn head(&self) -> Option<Head> {
        if let Self::Compound(head, _) = self { Some(*head) } else { None }
    }

    pub fn parts(&self) -> &[Ty] {
        if let Self::Compound(_, parts) = self { parts } else { &[] }
    }

    pub fn any(&self, test: &mut impl FnMut(&Ty) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    pub fn has_error(&self) -> bool {
        self.any(&mut |ty| *ty == Self::Error)
    }

    /// Whether its values may refer to objects, and so have no order.
    pub fn has_objects(&self) -> bool {
        self.any(&mut |ty| matches!(ty.head(), Some(Head::Object(_) | Head::Talk(_))))
    }

    pub fn is_too_large(&self) -> bool {
        let mut parts = 0;
        self.any(&mut |_| {
            parts += 1;
            parts > MAX_PARTS
        })
    }

    /// Whether there is nothing more to say about a value of this type.
    pub fn is_void(&self) -> bool {
        matches!(self, Self::Error | Self::Never)
    }

    /// `Int` for a range.
    pub fn widened(&self) -> Self {
        if matches!(self, Self::Range(..)) { Self::Int } else { self.clone() }
    }

    pub fn substitute(&self, arguments: &[Ty]) -> Self {
        match self {
            Self::Param(index, _) => arguments.get(*index).cloned().unwrap_or(Self::Error),
            Self::Compound(head, parts) if !parts.is_empty() => {
                Self::of(*head, parts.iter().map(|part| part.substitute(arguments)))
            }
            _ => self.clone(),
        }
    }

    /// The type of a collection's elements. A map's are pairs.
    pub fn element(&self) -> Option<Ty> {
        match self.head() {
            Some(Head::List | Head::Set | Head::Map) => Some(Self::tuple(self.parts().to_vec())),
            _ => self.is_void().then(|| self.clone()),
        }
    }
}

impl Compiler {
    pub fn show(&self, ty: &Ty) -> String {
        let (head, parts) = match ty {
            Ty::Error | Ty::Never => return "_".into(),
            Ty::Unit => return "()".into(),
            Ty::Range(low, high) => return format!("{low}..{high}"),
            Ty::Param(_, name) => return name.to_string(),
            Ty::Compound(head, parts) => {
                (head, parts.iter().map(|part| self.show(part)).collect::<Vec<_>>().join(", "))
            }
            simple => return format!("{simple:?}"),
        };
        let name = match head {
            Head::Tuple => return format!("({parts})"),
            Head::Data(data) => self.items.data[*data].name.clone(),
            Head::Object(class) => self.classes[*class].name.clone(),
            Head::Talk(role) => self.role_name(*role),
            collection => format!("{collection:?}"),
        };
        if parts.is_empty() { name } else { format!("{name}<{parts}>") }
    }

    pub fn limited(&mut self, node: &Node, ty: Ty) -> Ty {
        if ty.is_too_large() {
            self.error(node.span(), format!("this type has more than {MAX_PARTS} parts"));
            return Ty::Error;
        }
        ty
    }

    pub fn type_of(&mut self, node: &Node, generics: &[String]) -> Ty {
        let ty = match node.kind() {
            Kind::TupleType => {
                Ty::tuple(node.children().map(|field| self.type_of(&field, generics)).collect())
            }
            Kind::RangeType => self.range_type(node),
            Kind::RoleOf => self.role_of(node).map_or(Ty::Error, Role::talk),
            Kind::NamedType => {
                let (path, name) = (node.part(0), node.part(0).simple_name());
                let arguments = node
                    .children()
                    .skip(1)
                    .map(|argument| self.type_of(&argument, generics))
                    .collect::<Vec<_>>();
                match generics.iter().position(|generic| Some(generic) == name.as_ref()) {
                    Some(index) if arguments.is_empty() => Ty::Param(index, generics[index].as_str().into()),
                    _ => self
                        .resolve(&path, "type", |_| generics.to_vec())
                        .map_or(Ty::Error, |item| self.apply_type(node, item, arguments)),
                }
            }
            _ => Ty::Error,
        };
        self.limited(node, ty)
    }

    fn range_type(&mut self, node: &Node) -> Ty {
        match [0, 1].map(|end| Body::constant(self, &node.part(end), Some(&Ty::Int))) {
            [Some((Value::Int(low), _)), Some((Value::Int(high), _))] if low <= high => Ty::Range(low, high),
            [Some((Value::Int(low), _)), Some((Value::Int(high), _))] => {
                self.error(node.span(), format!("the range {low}..{high} is empty"));
                Ty::Error
            }
            _ => Ty::Error,
        }
    }

    /// The type that a declaration names, with these arguments.
    pub fn apply_type(&mut self, node: &Node, item: Item, arguments: Vec<Ty>) -> Ty {
        let generic = |head, arity| (Ty::of(head, arguments.clone()), arity);
        let (ty, arity) = match item {
            Item::Alias(alias) => (self.alias(alias), 0),
            Item::Data(data) => generic(Head::Data(data), self.items.data[data].generics.len()),
            Item::Class(class) => generic(Head::Object(class), self.classes[class].generics.len()),
            Item::BuiltInType("List") => generic(Head::List, 1),
            Item::BuiltInType("Set") => generic(Head::Set, 1),
            Item::BuiltInType("Map") => generic(Head::Map, 2),
            Item::BuiltInType(name) => {
                let simple = [Ty::Int, Ty::Bool, Ty::Float, Ty::Str, Ty::Duration]
                    .into_iter()
                    .find(|ty| self.show(ty) == name);
                (simple.unwrap_or(Ty::Term), 0)
            }
            _ => {
                self.error(node.span(), format!("`{}` is not a type", node.text()));
                return Ty::Error;
            }
        };
        if arguments.len() != arity {
            let name = node.text().split('<').next().unwrap_or_default().to_owned();
            self.error(
                node.span(),
                format!("`{name}` takes {} in `<...>`, not {}", counted(arity, "type"), arguments.len()),
            );
            return Ty::Error;
        }
        ty
    }
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
