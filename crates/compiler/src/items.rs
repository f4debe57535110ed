//! Constants, type aliases, enums, records and functions.
//!
//! They may refer to each other in any order (a range needs a constant, which needs a function), so each
//! is worked out when it is first needed.

use std::ops::Range;
use std::rc::Rc;

use colloquy_model::diagnostic::{FileId, unknown_name};
use colloquy_model::kernel::{self, RoutineId, Value};
use colloquy_syntax::{Kind, Node, parse_formula};

use crate::body::Body;
use crate::types::Ty;
use crate::{Compiler, Source};

/// Declarations that wait for each other, one inside the next.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Const(usize),
    Alias(usize),
    Data(usize),
    /// An enum, and the position of the variant in it.
    Variant(usize, usize),
    Function(usize),
    Class(usize),
    Protocol(usize),
    BuiltInType(&'static str),
    BuiltInFunction(&'static str),
}

#[derive(Clone, Default)]
pub enum Lazy<T> {
    #[default]
    Waiting,
    Working,
    Done(T),
}

pub type Params = Vec<(String, Ty)>;

#[derive(Clone)]
pub struct Signature {
    pub params: Params,
    pub result: Ty,
}

#[derive(Default)]
pub struct Items {
    consts: Vec<Const>,
    aliases: Vec<(Node, Lazy<Ty>)>,
    pub data: Vec<Data>,
    pub functions: Vec<Function>,
    pub protocols: Vec<Node>,
    /// The sizes that `--set` gives to sets of agents, by role.
    pub sizes: Vec<(String, FileId)>,
}

struct Const {
    node: Node,
    setting: Option<FileId>,
    value: Lazy<Option<(Value, Ty)>>,
}

/// An enum, or a record: an enum with one variant.
pub struct Data {
    pub name: String,
    pub generics: Vec<String>,
    pub variants: Range<u32>,
    pub is_record: bool,
    nodes: Vec<Node>,
    fields: Lazy<Rc<Vec<Params>>>,
}

pub struct Function {
    pub node: Node,
    pub generics: Vec<String>,
    pub routine: RoutineId,
    signature: Lazy<Rc<Signature>>,
    /// The functions that its body calls, and whether it is free of errors.
    body: Lazy<(Vec<usize>, bool)>,
}

const TYPES: [&str; 9] = ["Int", "Bool", "Float", "Str", "Duration", "Term", "List", "Set", "Map"];
const FUNCTIONS: [&str; 6] = ["min", "max", "abs", "float", "floor", "str"];
pub const OPTION: usize = 0;

impl Item {
    pub fn built_in(name: &str) -> Option<Self> {
        let among = |names: &[&'static str]| names.iter().copied().find(|known| *known == name);
        match name {
            "Option" => Some(Self::Data(OPTION)),
            "None" => Some(Self::Variant(OPTION, 0)),
            "Some" => Some(Self::Variant(OPTION, 1)),
            _ => among(&TYPES).map(Self::BuiltInType).or(among(&FUNCTIONS).map(Self::BuiltInFunction)),
        }
    }

    pub fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
        TYPES.into_iter().chain(FUNCTIONS).chain(["Option", "None", "Some", "true", "false"])
    }
}

pub fn generics_of(node: &Node) -> Vec<String> {
    node.listed(Kind::Generics).iter().map(|name| name.word().to_owned()).collect()
}

impl Compiler {
    pub fn declare_option(&mut self) {
        let fields = Lazy::Done(Rc::new(vec![vec![], vec![("value".into(), Ty::Param(0, "T".into()))]]));
        let generics = vec!["T".into()];
        self.items.data.push(Data {
            name: "Option".into(),
            generics,
            variants: 0..2,
            is_record: false,
            nodes: vec![],
            fields,
        });
    }

    pub fn declare(&mut self, node: &Node) {
        let items = &mut self.items;
        let item = match node.kind() {
            Kind::Const => {
                items.consts.push(Const { node: node.clone(), setting: None, value: Lazy::Waiting });
                Item::Const(items.consts.len() - 1)
            }
            Kind::Alias => {
                items.aliases.push((node.clone(), Lazy::Waiting));
                Item::Alias(items.aliases.len() - 1)
            }
            Kind::Enum | Kind::Record => self.declare_data(node),
            Kind::Fn | Kind::Extern => {
                let (node, generics, routine) =
                    (node.clone(), generics_of(node), self.reserve_routine(node.span()));
                self.items.functions.push(Function {
                    node,
                    generics,
                    routine,
                    signature: Lazy::Waiting,
                    body: Lazy::Waiting,
                });
                Item::Function(self.items.functions.len() - 1)
            }
            Kind::Class | Kind::Agent | Kind::Interface | Kind::System | Kind::Semantics | Kind::Tier => {
                Item::Class(self.declare_class(node))
            }
            Kind::Protocol => {
                items.protocols.push(node.clone());
                Item::Protocol(items.protocols.len() - 1)
            }
            _ => return,
        };
        self.name_item(&node.part(0), item);
    }

    fn declare_data(&mut self, node: &Node) -> Item {
        let (data, is_record) = (self.items.data.len(), node.kind() == Kind::Record);
        let nodes: Vec<Node> = if is_record {
            vec![node.clone()]
        } else {
            node.children().filter(|child| child.kind() == Kind::Variant).collect()
        };
        let first = self.model.variants.len() as u32;
        for (index, variant) in nodes.iter().enumerate() {
            self.model
                .variants
                .push(kernel::Variant { name: variant.part(0).word().into(), family: data.to_string() });
            if !is_record {
                self.name_item(&variant.part(0), Item::Variant(data, index));
            }
        }
        let (name, variants) = (node.part(0).word().into(), first..self.model.variants.len() as u32);
        self.items.data.push(Data {
            name,
            generics: generics_of(node),
            variants,
            is_record,
            nodes,
            fields: Lazy::Waiting,
        });
        Item::Data(data)
    }

    pub fn apply_settings(&mut self, settings: &[(String, String)]) {
        for (name, text) in settings {
            let file = self.add_source(Source { name: format!("--set {name}"), text: text.clone() });
            match self.find_name(file, name) {
                Ok(Some(constant @ Item::Const(_))) => self.replace_constant(constant, file),
                _ if let Some(depth) = self.library_item(name).filter(|_| name == "ATTITUDE_DEPTH") => {
                    self.replace_constant(depth, file)
                }
                _ if self.has_set_role(name) => self.items.sizes.push((name.clone(), file)),
                _ => {
                    let names: Vec<Node> =
                        self.items.consts.iter().map(|constant| constant.node.part(0)).collect();
                    let span = colloquy_model::diagnostic::Span { file, start: 0, end: text.len() as u32 };
                    self.error(span, unknown_name("constant", name, names.iter().map(Node::word)));
                }
            }
        }
    }

    pub fn replace_constant(&mut self, constant: Item, value: FileId) {
        if let Item::Const(index) = constant {
            self.items.consts[index].setting = Some(value);
        }
    }

    /// Whether the function is one of those that the library has built in.
    pub fn is_intrinsic(&self, function: usize) -> bool {
        let node = &self.items.functions[function].node;
        node.kind() == Kind::Extern && self.is_library(node.span().file)
    }

    /// Works out even those declarations that nothing uses, for their errors.
    pub fn check_items(&mut self) {
        (0..self.items.consts.len()).for_each(|index| _ = self.constant(index));
        (0..self.items.aliases.len()).for_each(|index| _ = self.alias(index));
        (0..self.items.data.len()).for_each(|index| _ = self.fields(index));
        (0..self.items.functions.len()).for_each(|index| _ = self.function_body(index));
    }

    /// `None`, after an error, if the declaration needs itself.
    pub fn once<T: Clone>(
        &mut self,
        name: &Node,
        slot: impl Fn(&mut Self) -> &mut Lazy<T>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        match slot(self).clone() {
            Lazy::Done(known) => return Some(known),
            Lazy::Working => {
                self.error(name.span(), format!("`{}` is defined in terms of itself", name.word()))
            }
            Lazy::Waiting if self.depth >= MAX_DEPTH => {
                let message = format!("more than {MAX_DEPTH} declarations wait for each other here");
                self.error_with_help(
                    name.span(),
                    message,
                    "declare each before those that use it".to_owned(),
                );
            }
            Lazy::Waiting => {
                (*slot(self), self.depth) = (Lazy::Working, self.depth + 1);
                let result = work(self);
                (*slot(self), self.depth) = (Lazy::Done(result.clone()), self.depth - 1);
                return Some(result);
            }
        }
        None
    }

    pub fn constant(&mut self, index: usize) -> Option<(Value, Ty)> {
        let Const { node, setting, .. } = &self.items.consts[index];
        let (node, setting) = (node.clone(), *setting);
        let work = |compiler: &mut Self| {
            let declared = node.inside(Kind::Annotation).map(|annotation| compiler.type_of(&annotation, &[]));
            let (value, ty) = Body::constant(compiler, &node.inside(Kind::Initial)?, declared.as_ref())?;
            setting.map_or(Some((value, ty.clone())), |file| compiler.setting(file, &ty))
        };
        self.once(&node.part(0), |compiler| &mut compiler.items.consts[index].value, work)?
    }

    pub fn setting(&mut self, file: FileId, ty: &Ty) -> Option<(Value, Ty)> {
        let text = &self.sources[file.index()].text;
        if *ty == Ty::Str && !text.starts_with('"') {
            return Some((Value::text(text), Ty::Str));
        }
        let parsed = parse_formula(text, file);
        let is_sound = parsed.errors.is_empty();
        self.diagnostics.extend(parsed.errors);
        is_sound.then(|| Body::constant(self, &parsed.root.part(0), Some(ty)))?
    }

    pub fn alias(&mut self, index: usize) -> Ty {
        let node = self.items.aliases[index].0.clone();
        let work = |compiler: &mut Self| compiler.type_of(&node.part(1), &[]);
        self.once(&node.part(0), |compiler| &mut compiler.items.aliases[index].1, work).unwrap_or(Ty::Error)
    }

    /// For each variant.
    pub fn fields(&mut self, index: usize) -> Rc<Vec<Params>> {
        let data = &self.items.data[index];
        if let Lazy::Done(fields) = &data.fields {
            return fields.clone();
        }
        let (nodes, generics) = (data.nodes.clone(), data.generics.clone());
        let work = |compiler: &mut Self| {
            Rc::new(nodes.iter().map(|node| compiler.params(node, &generics)).collect())
        };
        let broken = |node: &Node| vec![(String::new(), Ty::Error); node.listed(Kind::Params).len()];
        let fields = nodes.first().and_then(|first| {
            self.once(&first.part(0), |compiler| &mut compiler.items.data[index].fields, work)
        });
        fields.unwrap_or_else(|| Rc::new(nodes.iter().map(broken).collect()))
    }

    pub fn params(&mut self, owner: &Node, generics: &[String]) -> Params {
        let mut params = Params::new();
        for param in owner.listed(Kind::Params) {
            let name = param.part(0);
            if name.kind() == Kind::Name && params.iter().any(|(other, _)| other == name.word()) {
                self.error(name.span(), format!("`{}` is declared twice", name.word()));
            }
            params.push((name.word().into(), self.type_of(&param.part(1), generics)));
        }
        params
    }

    pub fn signature_of(&mut self, node: &Node, generics: &[String]) -> Signature {
        let result = node.inside(Kind::Returns).map_or(Ty::Unit, |result| self.type_of(&result, generics));
        Signature { params: self.params(node, generics), result }
    }

    pub fn signature(&mut self, index: usize) -> Option<Rc<Signature>> {
        let Function { node, generics, .. } = &self.items.functions[index];
        let (node, generics) = (node.clone(), generics.clone());
        let work = |compiler: &mut Self| Rc::new(compiler.signature_of(&node, &generics));
        self.once(&node.part(0), |compiler| &mut compiler.items.functions[index].signature, work)
    }

    fn function_body(&mut self, index: usize) -> Option<(Vec<usize>, bool)> {
        if self.is_intrinsic(index) {
            return Some((Vec::new(), true));
        }
        let name = self.items.functions[index].node.part(0);
        self.once(
            &name,
            |compiler| &mut compiler.items.functions[index].body,
            |compiler| Body::function(compiler, index),
        )
    }

    /// Compiles the functions and all that they call. False if any has errors, and so must not be run.
    pub fn prepare(&mut self, mut functions: Vec<usize>) -> bool {
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(function) = functions.pop() {
            if seen.insert(function) {
                let Some((called, true)) = self.function_body(function) else { return false };
                functions.extend(called);
            }
        }
        true
    }
}
