//! Acts, goals and beliefs as they are written, and the events that a plan or a refinement is for.

use colloquy_model::kernel::{Builtin, Expr, Op, Pattern, PlaceKind, VariantId};
use colloquy_syntax::{Kind, Node};

use super::number;
use crate::agents::library::heading;
use crate::agents::{Category, Role};
use crate::body::names::Reference;
use crate::body::patterns::Names;
use crate::body::{Body, Position, Typed};
use crate::types::{Head, Ty, counted};

/// The name and the fields, also of an expression.
pub(super) fn parts(phrase: &Node) -> (String, Vec<Node>) {
    (heading(phrase).unwrap_or_else(|| phrase.part(0).word().to_owned()), phrase.listed(Kind::Args))
}

impl Body<'_> {
    /// With no types, the fields may have any.
    pub(super) fn phrase_value(
        &mut self,
        category: Category,
        phrase: &Node,
        types: Option<Vec<Ty>>,
    ) -> (Expr, Vec<Ty>) {
        let (name, fields) = parts(phrase);
        let field = |(at, field): (usize, &Node)| {
            if types.as_ref().is_none_or(|types| types[at] == Ty::Term) {
                self.check_quoted(field);
            }
            let found = self.expression(field);
            let ty = types.as_ref().map_or(found.ty.clone(), |types| types[at].clone());
            (self.coerce(field, found, &ty), ty)
        };
        let (values, types): (Vec<Expr>, Vec<Ty>) = fields.iter().enumerate().map(field).unzip();
        (Expr::Apply(Builtin::Variant(self.compiler.word(category, &name, values.len())), values), types)
    }

    /// Anybody may send a message of this name, so its fields are tested for their types. Without parentheses, any
    /// fields match.
    pub(super) fn phrase_pattern(
        &mut self,
        category: Category,
        phrase: &Node,
        types: Option<Vec<Ty>>,
        names: Names,
    ) -> Pattern {
        let (name, fields) = parts(phrase);
        let types = types.unwrap_or_else(|| vec![Ty::Term; fields.len()]);
        let field = |(at, ty): (usize, &Ty)| match fields.get(at) {
            Some(field) if !ty.has_error() => {
                if *ty == Ty::Term {
                    self.check_quoted(field);
                }
                let inner = self.pattern(field, ty, names);
                self.narrowed(field, &Ty::Term, ty, inner)
            }
            Some(field) => self.pattern(field, ty, names),
            None => Pattern::Any,
        };
        let fields = types.iter().enumerate().map(field).collect();
        Pattern::Variant(self.compiler.word(category, &name, types.len()), fields)
    }

    /// The fields of an act in this role, or an error.
    pub(super) fn act_in_role(&mut self, role: Role, is_said: bool, phrase: &Node) -> Vec<Ty> {
        let (name, fields) = parts(phrase);
        if let Some(types) = self.compiler.act_types(&[role], is_said, &name, Some(fields.len())) {
            return types;
        }
        let message = match self.compiler.act_types(&[role], is_said, &name, None) {
            _ if !is_said && (name.as_str(), fields.len()) == ("not_understood", 0) => return Vec::new(),
            Some(types) => format!("`{name}` has {}, not {}", counted(types.len(), "field"), fields.len()),
            None => format!(
                "`{}` never {} `{name}`",
                self.compiler.role_name(role),
                if is_said { "sends" } else { "receives" }
            ),
        };
        let known: indexmap::IndexSet<&str> =
            self.compiler.utterances(role, is_said).map(|own| own.name.as_str()).collect();
        let help = (!known.is_empty() && !known.contains(name.as_str()))
            .then(|| format!("it has `{}`", Vec::from_iter(known).join("`, `")));
        vec![self.error_with_help(&phrase.part(0), message, help).ty; fields.len()]
    }

    /// The fields of an act outside any one conversation: as the class's roles have them, or as a unit states them.
    pub(super) fn act_anywhere(
        &mut self,
        class: usize,
        is_said: bool,
        name: &str,
        fields: Option<usize>,
    ) -> Option<Vec<Ty>> {
        let roles = self.compiler.roles_played(class);
        self.compiler.act_types(&roles, is_said, name, fields).or_else(|| {
            let units = self.compiler.members(class, Kind::Unit).into_iter().map(|unit| unit.node);
            let mut phrases =
                units.filter(|unit| (unit.word() == "outgoing") == is_said).map(|unit| unit.part(0));
            let phrase = phrases.find(|own| {
                own.part(0).word() == name && fields.is_none_or(|fields| fields == parts(own).1.len())
            })?;
            self.compiler.stated_types(&phrase)
        })
    }

    /// Reports a goal that no agent has, or has anything for.
    pub(super) fn check_goal(&mut self, phrase: &Node, is_posted: bool) {
        let ((name, fields), known) = (parts(phrase), self.compiler.known_goals(is_posted));
        if !known.contains(&(name.clone(), fields.len())) {
            let help = match known.iter().find(|(other, _)| *other == name) {
                Some((_, count)) => Some(format!("elsewhere it has {}", counted(*count, "field"))),
                None => self.compiler.suggestion(&name, known.iter().map(|(name, _)| name.as_str())),
            };
            let message = if is_posted { "there is no plan for" } else { "no agent ever has the goal" };
            self.error_with_help(&phrase.part(0), format!("{message} `{name}`"), help);
        }
    }

    pub(super) fn sender(&mut self, node: &Node, names: Names) -> Pattern {
        let ty = self.compiler.library_type("Agent");
        node.inside(Kind::Peer).map_or(Pattern::Any, |peer| self.pattern(&peer, &ty, names))
    }

    pub(super) fn message_with(
        &self,
        talk: Pattern,
        from: Pattern,
        to: Pattern,
        content: Pattern,
    ) -> Pattern {
        self.variant_with("Message", vec![talk, from, to, content])
    }

    /// The one role of the class that can be told the act, in the protocol if one is named.
    fn listening_role(&mut self, class: usize, cue: &Node, phrase: &Node) -> Option<Role> {
        let mut roles = self.compiler.roles_played(class);
        if let Some(path) = cue.child(Kind::Path) {
            let protocol = self.compiler.played(&path)?;
            roles.retain(|role| role.protocol == protocol);
        }
        let name = parts(phrase).0;
        let told: Vec<Role> = roles
            .iter()
            .copied()
            .filter(|role| self.compiler.utterances(*role, false).any(|own| own.name == name))
            .collect();
        let message = match (&told[..], &roles[..]) {
            ([only], _) | ([], [only]) => return Some(*only),
            ([], _) => format!("this agent plays no role that receives `{name}`"),
            _ => format!(
                "this agent has several roles that receive `{name}`; name the protocol, or give each role a class"
            ),
        };
        self.error(&phrase.part(0), message);
        None
    }

    fn message_cue(&mut self, (class, this): (usize, Expr), cue: &Node, phrase: &Node, event: Expr) {
        let (via, (name, fields)) = (cue.inside(Kind::Via), parts(phrase));
        let known =
            via.as_ref().filter(|via| via.simple_name().is_some_and(|name| self.by_name.contains_key(&name)));
        let known = known.map(|via| self.conversation(via));
        let role = match &known {
            Some(talk) => talk.as_ref().map(|(_, role)| *role),
            None if via.is_some() || cue.child(Kind::Path).is_some() => {
                self.listening_role(class, cue, phrase).or_else(|| {
                    self.failed();
                    None
                })
            }
            None => None,
        };
        let types = match role {
            Some(role) => Some(self.act_in_role(role, false, phrase)),
            None if self.has_errors => Some(vec![Ty::Error; fields.len()]),
            None => self.act_anywhere(class, false, &name, Some(fields.len())),
        };
        let (talk, content, from) = (
            self.temporary(),
            self.phrase_pattern(Category::Act, phrase, types, Names::Compare),
            self.sender(cue, Names::Compare),
        );
        let within =
            role.map_or(Pattern::Any, |_| Pattern::Variant(VariantId::SOME, vec![Pattern::Bind(talk)]));
        let message = self.message_with(within, from, Pattern::Any, content);
        self.demand(self.variant_with("message", vec![message]), event);
        if let Some(Some((known, _))) = known {
            return self.demand(Pattern::Equal(known), Expr::Reg(talk));
        }
        if let Some(role) = role {
            let protocol = self.library_field("Talk", "protocol", Expr::Reg(talk));
            self.demand(Pattern::Equal(number(role.protocol)), protocol);
            let players = self.players(Expr::Reg(talk), role);
            self.guard(Expr::Apply(Builtin::Contains, vec![players, this]), true, None);
        }
        if let Some(name) = via.and_then(|via| via.simple_name()) {
            self.bind(&name, Typed::in_reg(talk, role.map_or(Ty::Error, Role::talk)), false, None);
        }
    }

    /// The step goes on only if the event is of this kind, or without a cue, is none.
    pub(super) fn cue(&mut self, cue: Option<Node>, event: Expr) {
        let Some(((class, this), cue)) = self.this.zip(cue) else {
            return self.demand(self.variant_with("nothing", Vec::new()), event);
        };
        let (kind, what) = match cue.child(Kind::Phrase) {
            None if cue.has_token("percept") => ("percept", self.matching(&cue.part(0), &Ty::Term)),
            None if let Some(claim) = cue.child(Kind::That) => {
                let claim = self.matching(&claim, &Ty::Term);
                (
                    if cue.has_token("add") { "added" } else { "removed" },
                    self.variant_with("Held_", vec![claim]),
                )
            }
            None => return self.has_errors = true,
            Some(phrase) if cue.has_token("for") => {
                let (name, fields) = parts(&phrase);
                self.check_goal(&phrase, false);
                let types = self.compiler.goal_types(class, &name, Some(fields.len()));
                ("goal", self.phrase_pattern(Category::Goal, &phrase, types, Names::Compare))
            }
            Some(phrase) if cue.has_token("add") || cue.has_token("remove") => {
                let ty = self.belief(&phrase.part(0)).map_or(Ty::Error, |(_, ty)| ty);
                let (variant, token) = (
                    self.compiler.word(Category::Belief, &parts(&phrase).0, 1),
                    self.token_pattern(&phrase, &ty),
                );
                (
                    if cue.has_token("add") { "added" } else { "removed" },
                    Pattern::Variant(variant, vec![token]),
                )
            }
            Some(phrase) => return self.message_cue((class, Expr::Reg(this)), &cue, &phrase, event),
        };
        self.demand(self.variant_with(kind, vec![what]), event);
    }

    /// A condition whose beliefs and ports may bind new names, as in `waste(x, y) && x > 1`.
    pub(super) fn context(&mut self, node: &Node) {
        let node = node.unwrapped();
        if node.kind() == Kind::Binary && node.word() == "&&" {
            return node.children().for_each(|part| self.context(&part));
        }
        if node.kind() == Kind::Attitude && self.recalls(&node) {
            return;
        }
        let is_new =
            |field: &Node| field.kind() == Kind::Typed || !field.is_keyword("_") && self.has_new_name(field);
        if node.kind() != Kind::Call || !node.listed(Kind::Args).iter().any(is_new) {
            let holds = self.condition(&node);
            self.guard(holds, true, None);
            return;
        }
        match node.part(0).simple_name().and_then(|name| self.own_field(&name)) {
            Some(Reference::Field(cell, PlaceKind::Bag | PlaceKind::Queue, ty)) => {
                let pattern = self.token_pattern(&node, &ty);
                self.emit(Op::Read { cell, pattern });
            }
            _ => _ = self.expression_in(&node, Position::Statement),
        }
    }

    /// A conversation that is named, and the agent's role in it.
    pub(super) fn conversation(&mut self, name: &Node) -> Option<(Expr, Role)> {
        match self.expression(name) {
            Typed { expr, ty: Ty::Compound(Head::Talk(role), _) } => return Some((expr, role)),
            Typed { ty, .. } if ty.is_void() => self.failed(),
            Typed { ty, .. } => {
                self.error(name, format!("`{}` is a `{}`, not a conversation", name.text(), self.show(&ty)))
            }
        };
        None
    }

    /// The set of those who play a role in a conversation.
    pub(super) fn players(&mut self, talk: Expr, role: Role) -> Expr {
        Expr::Apply(Builtin::Index, vec![self.library_field("Talk", "cast", talk), number(role.role.index())])
    }
}
