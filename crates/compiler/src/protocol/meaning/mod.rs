//! Lowers what a protocol says of its messages' meaning.

mod actions;
mod axioms;
mod comparisons;
mod conditions;
mod doubts;
mod rules;
mod shapes;
mod spellings;
mod theory;
mod wires;

use colloquy_model::diagnostic::unknown_name;
use colloquy_model::meaning::{Bearing, Calc, Condition, Meaning, folded, is_called};
use colloquy_model::protocol::RoleId;
use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;
pub use theory::Theory;

use super::{Entry, Lowering, PROTOCOL_CHECKS};
use crate::types::Ty;

const MEANING_CHECKS: [&str; 3] = ["permitted", "commitments_met", "reaches_goal"];

#[derive(Clone, Copy, PartialEq)]
enum Declared {
    Fact(usize),
    Commitment(usize),
}

struct Author<'l, 'c> {
    lowering: &'l mut Lowering<'c>,
    meaning: Meaning,
    theory: Theory,
    /// Facts and commitments, each with its number of arguments.
    names: IndexMap<String, (Declared, usize)>,
    /// The fields of each declared act, in order.
    signatures: IndexMap<usize, Vec<usize>>,
    shapes: Vec<shapes::Shape>,
    /// Each act and field, as often as it is declared.
    field_types: Vec<((usize, usize), Ty)>,
    /// How many of the variables in scope are fields of the action at hand.
    given: usize,
    /// The atoms of formulas that are one role's own.
    owned: Vec<(Node, Condition, RoleId)>,
    /// Of each fact and named commitment.
    argument_types: IndexMap<String, Vec<Ty>>,
    /// Of the rule or action in hand, as far as they are known.
    variable_types: IndexMap<usize, Ty>,
    /// While wires are lowered, the names that they have defined.
    wire_names: Option<IndexMap<String, Calc>>,
}

pub fn is_declaration(statement: &Node) -> bool {
    matches!(
        statement.kind(),
        Kind::Facts | Kind::Commitment | Kind::Action | Kind::Effect | Kind::Law | Kind::Expect | Kind::Wire
    )
}

fn intern(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.into());
        names.len() - 1
    })
}

impl Lowering<'_> {
    pub(super) fn meaning(&mut self, lineage: &[Node]) {
        let Some(node) = lineage.first() else { return };
        for parameter in node.listed(Kind::Params) {
            let value = parameter.inside(Kind::Initial).zip(self.type_of(&parameter.part(1)));
            let entry = value.and_then(|(value, ty)| Some(Entry::Constant(self.constant(&value, &ty)?, ty)));
            self.frame.names.extend(entry.map(|entry| (parameter.part(0).word().into(), entry)));
        }
        let roles = Vec::from_iter(self.made.protocol.roles.iter().map(|role| role.name.clone()));
        let singles = self.made.protocol.roles.iter().zip(0..).filter(|(role, _)| role.size.is_none());
        let aliases = singles
            .flat_map(|(role, id)| role.aliases.iter().map(move |alias| (alias.clone(), RoleId(id))))
            .filter(|(alias, _)| !roles.iter().any(|name| is_called(alias, name)))
            .collect();
        let (meaning, names, signatures) =
            (Meaning { roles, aliases, ..Meaning::default() }, IndexMap::new(), IndexMap::new());
        let mut author = Author {
            lowering: self,
            meaning,
            theory: Theory::default(),
            names,
            signatures,
            shapes: Vec::new(),
            field_types: Vec::new(),
            argument_types: IndexMap::new(),
            variable_types: IndexMap::new(),
            given: 0,
            owned: Vec::new(),
            wire_names: None,
        };
        author.declare_all(&Vec::from_iter(lineage.iter().map(|own| own.listed(Kind::Block))));
        let sole = author.signatures.iter().filter(|(_, fields)| fields.len() == 1);
        author.meaning.sole_fields =
            sole.map(|(act, fields)| (author.meaning.acts[*act].clone(), fields[0])).collect();
        author.meaning.optional_fields =
            (0..author.meaning.fields.len()).filter(|field| author.is_optional(*field)).collect();
        author.meaning.compounds = author.compounds();
        author.meaning.bearings =
            (0..author.meaning.acts.len()).map(|act| Bearing::on(&author.meaning, act)).collect();
        (self.made.meaning, self.made.theory) = (author.meaning, author.theory);
    }
}

impl Author<'_, '_> {
    fn error<T>(&mut self, node: &Node, message: impl Into<String>) -> Option<T> {
        self.lowering.error(node, message)
    }

    fn role(&mut self, name: &Node) -> Option<RoleId> {
        let known =
            self.lowering.lookup(&name.simple_name().unwrap_or(name.word().into())).and_then(Entry::role);
        known.or_else(|| self.lowering.agent(name).map(|who| who.role))
    }

    /// A log's names are matched whatever their case, so two may not differ by that alone.
    fn act(&mut self, name: &Node) -> usize {
        let alike = self
            .meaning
            .acts
            .iter()
            .find(|known| *known != name.word() && folded(known) == folded(name.word()));
        if let Some(message) = alike.map(|known| format!("`{}` is spelt `{known}` elsewhere", name.word())) {
            self.error::<()>(name, message);
        }
        intern(&mut self.meaning.acts, name.word())
    }

    fn parameter_types(&mut self, node: &Node) -> Vec<Ty> {
        let params = self.lowering.compiler.params(node, &self.lowering.frame.generics.clone());
        params.into_iter().map(|(_, ty)| ty).collect()
    }

    fn name(&mut self, node: &Node, declared: Declared, types: Vec<Ty>) {
        let name = node.part(0);
        self.argument_types.insert(name.word().into(), types);
        if self.names.insert(name.word().into(), (declared, node.listed(Kind::Params).len())).is_some() {
            self.error::<()>(&name, format!("`{}` is declared twice", name.word()));
        }
    }

    fn declare_all(&mut self, layers: &[Vec<Node>]) {
        let statements = &layers.concat();
        let of = |kind| statements.iter().filter(move |statement| statement.kind() == kind);
        self.list_flow();
        let in_flow = self.meaning.acts.len();
        for fact in of(Kind::Facts).flat_map(Node::children) {
            let types = self.parameter_types(&fact);
            self.name(&fact, Declared::Fact(self.meaning.facts.len()), types);
            let most = fact.inside(Kind::Last).and_then(|most| self.lowering.count(&most, u32::MAX));
            self.meaning.memories.extend(most.map(|most| (self.meaning.facts.len(), most as usize)));
            self.meaning.facts.push(fact.part(0).word().into());
        }
        let actions: Vec<_> = of(Kind::Action).map(|action| self.declare_action(action, in_flow)).collect();
        of(Kind::Commitment).for_each(|commitment| _ = self.declare_commitment(commitment));
        of(Kind::Action)
            .zip(actions)
            .for_each(|(node, index)| _ = index.map(|index| self.define_action(node, index)));
        of(Kind::Effect).for_each(|statement| _ = self.start_or_goal(statement));
        self.wires(layers);
        of(Kind::Expect).for_each(|rule| _ = self.rule(rule));
        of(Kind::Law).for_each(|law| _ = self.law(law));
        let mut names: Vec<String> =
            PROTOCOL_CHECKS.into_iter().chain(MEANING_CHECKS).map(String::from).collect();
        names.extend(
            self.meaning.rules.iter().filter(|rule| rule.body.is_empty()).map(|rule| rule.name.clone()),
        );
        for node in
            of(Kind::Expect).chain(of(Kind::Property).filter(|own| own.child(Kind::Initial).is_some()))
        {
            let name = node.part(0);
            if names.len() > intern(&mut names, name.word()) {
                self.error::<()>(&name, format!("another check is called `{}`", name.word()));
            }
            node.child(Kind::Initial).map(|formula| self.property(&name, &formula));
        }
        self.check_ownership();
        for name in of(Kind::Property)
            .map(|own| own.part(0))
            .filter(|name| !names.iter().any(|known| known == name.word()))
        {
            self.error::<()>(&name, unknown_name("check", name.word(), names.iter().map(String::as_str)));
        }
    }
}
