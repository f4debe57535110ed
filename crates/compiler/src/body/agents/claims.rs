//! What follows `that`, as a value and as a pattern.
//!
//! Inside it, attitudes and connectives build a term, and the name of a belief, a goal or an act stands for itself.
//! Anything else is an expression as usual.

use colloquy_model::diagnostic::Diagnostic;
use colloquy_model::kernel::{Builtin, Expr, Pattern, Value, VariantId};
use colloquy_syntax::{Kind, Node};

use crate::agents::Category;
use crate::agents::library::heading;
use crate::body::Body;
use crate::body::names::Reference;
use crate::body::patterns::Names;
use crate::types::{Ty, counted};

/// A claim, one level deep.
enum Shape {
    Hole,
    /// Each part comes with what a name in it is most likely to be.
    Built(VariantId, Vec<(Node, Category)>),
    /// `from`, `content`, and perhaps `to`.
    Act(Node, Node, Option<Node>),
    /// The operands of `&&`, `||` or `->`.
    Chain(VariantId, Vec<Node>),
    Ordinary,
    Wrong,
}

pub(super) fn constructor(word: &str) -> (&'static str, Category) {
    match word {
        "believes" => ("Believes_", Category::Fact),
        "knows" => ("Knows_", Category::Fact),
        "suspects" => ("Suspects_", Category::Fact),
        "intends" => ("Intends_", Category::Goal),
        _ => ("Wants_", Category::Goal),
    }
}

/// Whether it is an operand of `->` other than the last.
fn is_premise(chain: &Node, at: usize) -> bool {
    chain.word() == "->" && at + 1 < chain.children().count()
}

impl Body<'_> {
    /// What kind of word the name is here, if it is one. A new name in a pattern is none unless its file can see that.
    fn word_in_claim(
        &mut self,
        node: &Node,
        name: &str,
        likely: Category,
        may_bind: bool,
    ) -> Option<Category> {
        let (file, fields) = (node.span().file, node.listed(Kind::Args).len());
        let mut meanings = self.compiler.meanings(name, file);
        meanings.retain(|(entry, _)| entry.fields.is_none_or(|count| count == fields));
        let first = |order: &[Category], is_seen: bool| {
            let has = |category: &Category| {
                meanings.iter().any(|(entry, seen)| entry.category == *category && (*seen || !is_seen))
            };
            order.iter().copied().find(has)
        };
        let (all, is_bare) =
            ([likely, Category::Fact, Category::Goal, Category::Act], node.kind() == Kind::Path);
        let is_item = self.compiler.find_name(file, name) != Ok(None);
        match first(&all[..2], true) {
            _ if is_bare && self.is_variable(name) => None,
            Some(category) => Some(category),
            None if is_item => None,
            None => first(&all, true).or(first(&all, is_bare && may_bind)),
        }
    }

    /// The variant or record that is called, if each of its fields can hold a claim.
    fn variant_of_terms(&mut self, node: &Node, count: usize) -> Option<VariantId> {
        let is_plain = node.kind() == Kind::Call
            && node.listed(Kind::Args).iter().all(|field| field.kind() != Kind::Labelled);
        let (data, index) = self.variant_of(&node.part(0)).filter(|_| is_plain)?;
        let fields = &self.compiler.fields(data)[index];
        (fields.len() == count && fields.iter().all(|(_, ty)| *ty == Ty::Term))
            .then(|| VariantId(self.compiler.items.data[data].variants.start + index as u32))
    }

    fn word_shape(&mut self, node: &Node, name: &str, likely: Category, may_bind: bool) -> Shape {
        let fields = node.listed(Kind::Args);
        if let Some(category) = self.word_in_claim(node, name, likely, may_bind) {
            if category == Category::Fact {
                self.compiler.mention_belief(node.span(), name, fields.len());
            }
            let variant = self.compiler.word(category, name, fields.len());
            return Shape::Built(variant, fields.into_iter().map(|field| (field, Category::Fact)).collect());
        }
        if let Some(variant) = self.variant_of_terms(node, fields.len()) {
            return Shape::Built(variant, fields.into_iter().map(|field| (field, Category::Fact)).collect());
        }
        let is_known = self.is_value(node, name)
            || self.is_member(name)
            || self.compiler.find_name(node.span().file, name) != Ok(None);
        if is_known || may_bind && node.kind() == Kind::Path {
            return Shape::Ordinary;
        }
        let counts =
            self.compiler.meanings(name, node.span().file).into_iter().find_map(|(entry, _)| entry.fields);
        let (message, help) = match counts {
            Some(count) => (format!("`{name}` has {}, not {}", counted(count, "field"), fields.len()), None),
            None => {
                (format!("there is no belief, goal, act or value `{name}`"), self.compiler.nearest_word(name))
            }
        };
        self.error_with_help(node, message, help);
        Shape::Wrong
    }

    fn shape_of(&mut self, node: &Node, likely: Category, may_bind: bool) -> Shape {
        let built = |body: &Self, name: &str, parts| Shape::Built(body.compiler.library_variant(name), parts);
        match (node.kind(), node.word()) {
            _ if node.is_keyword("_") => Shape::Hole,
            (Kind::Attitude, "sends") => Shape::Act(node.part(0), node.part(1), node.inside(Kind::Peer)),
            (Kind::Attitude, _) if let Some(peer) = node.child(Kind::Peer) => {
                self.error(&peer, "only `sends` has a receiver");
                Shape::Wrong
            }
            (Kind::Attitude, word) => {
                let (name, likely) = constructor(word);
                built(self, name, vec![(node.part(0), Category::Fact), (node.part(1), likely)])
            }
            (Kind::Unary, "!") => built(self, "Not_", vec![(node.part(0), likely)]),
            (Kind::Binary, operator @ ("&&" | "||" | "->")) => {
                let variant = self.compiler.library_variant(if operator == "&&" { "And_" } else { "Or_" });
                Shape::Chain(variant, node.children().collect())
            }
            (Kind::Call, _)
                if node.part(0).is_keyword("done")
                    && let [act] = &node.listed(Kind::Args)[..] =>
            {
                built(self, "Done_", vec![(act.clone(), Category::Goal)])
            }
            _ => heading(node).map_or(Shape::Ordinary, |name| self.word_shape(node, &name, likely, may_bind)),
        }
    }

    pub(in crate::body) fn claim(&mut self, node: &Node, likely: Category) -> Expr {
        let node = node.unwrapped();
        match self.shape_of(&node, likely, false) {
            Shape::Hole => self.variant("Anything_", Vec::new()),
            Shape::Built(variant, parts) => {
                let parts = parts.iter().map(|(part, likely)| self.claim(part, *likely)).collect();
                self.applied(Builtin::Variant(variant), parts, Ty::Term).expr
            }
            Shape::Act(from, content, to) => {
                let (from, content) =
                    (self.claim(&from, Category::Fact), self.claim(&content, Category::Act));
                let to =
                    to.map_or(self.variant("Anything_", Vec::new()), |to| self.claim(&to, Category::Fact));
                self.variant("Sends_", vec![from, content, to, Expr::Const(Value::option(None))])
            }
            Shape::Chain(variant, operands) => {
                let mut whole = None;
                for (at, operand) in operands.iter().enumerate() {
                    let part = self.claim(operand, likely);
                    let part = if is_premise(&node, at) { self.variant("Not_", vec![part]) } else { part };
                    let joined = whole.map_or(part.clone(), |left| {
                        Expr::apply(Builtin::Variant(variant), vec![left, part])
                    });
                    whole = Some(self.settled(joined));
                }
                whole.unwrap_or(Expr::UNIT)
            }
            Shape::Ordinary => self.expression(&node).expr,
            Shape::Wrong => self.failed().expr,
        }
    }

    pub(in crate::body) fn claim_pattern(&mut self, node: &Node, likely: Category, names: Names) -> Pattern {
        let node = node.unwrapped();
        match self.shape_of(&node, likely, true) {
            Shape::Hole | Shape::Wrong => Pattern::Any,
            Shape::Built(variant, parts) => Pattern::Variant(
                variant,
                parts.iter().map(|(part, likely)| self.claim_pattern(part, *likely, names)).collect(),
            ),
            Shape::Act(from, content, to) => {
                let from = self.claim_pattern(&from, Category::Fact, names);
                let content = self.claim_pattern(&content, Category::Act, names);
                let to = to.map_or(Pattern::Any, |to| self.claim_pattern(&to, Category::Fact, names));
                self.variant_with("Sends_", vec![from, content, to, Pattern::Any])
            }
            Shape::Chain(_, operands) if operands.len() > 2 => {
                self.error(&node, "in a pattern, a connective has two operands; add parentheses");
                Pattern::Any
            }
            Shape::Chain(variant, operands) => {
                let each = |(at, operand): (usize, &Node)| {
                    let part = self.claim_pattern(operand, likely, names);
                    if is_premise(&node, at) { self.variant_with("Not_", vec![part]) } else { part }
                };
                Pattern::Variant(variant, operands.iter().enumerate().map(each).collect())
            }
            Shape::Ordinary => self.pattern(&node, &Ty::Term, names),
        }
    }

    /// Warns of a belief that stands in a message without `that`, where it is a number, a condition or a new name.
    pub(super) fn check_quoted(&mut self, field: &Node) {
        let belief = heading(field).filter(|name| self.compiler.has_attitudes() && !self.is_variable(name));
        if let Some(Reference::Field(cell, ..)) = belief.and_then(|name| self.own_field(&name))
            && self.compiler.agents.beliefs.contains(&cell.place)
        {
            let warning = Diagnostic::warning(field.span(), "this is not the claim that the belief makes");
            self.compiler
                .diagnostics
                .push(warning.help(format!("to mention it, write `that {}`", field.text())));
        }
    }

    /// Whether it has a name that a pattern would bind.
    pub(in crate::body) fn claim_binds(&mut self, node: &Node) -> bool {
        let node = node.unwrapped();
        match (node.kind(), heading(&node)) {
            (Kind::Typed, _) => true,
            (Kind::Path, Some(name)) => {
                !node.is_keyword("_")
                    && !self.is_value(&node, &name)
                    && self.word_in_claim(&node, &name, Category::Fact, true).is_none()
            }
            (Kind::Call, _) => node.listed(Kind::Args).iter().any(|field| self.claim_binds(field)),
            (Kind::Field | Kind::Index, _) => false,
            _ => node.children().any(|part| self.claim_binds(&part)),
        }
    }
}
