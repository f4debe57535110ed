//! Temporal formulas about a protocol: its laws and its properties.

use colloquy_logic::{Claim, Ctl, Dltl, Formula, Program};
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::meaning::{
    ActionKind, Calc, Condition, Datum, Effect, Meaning, Operation, Operator, Requirement,
};
use colloquy_model::protocol::RoleId;
use colloquy_syntax::{Kind, Node, connective};

use super::Author;
use super::axioms::is_within;
use super::shapes::Access;
use crate::protocol::{Entry, heading};

/// An automaton keeps its sets in machine words.
const MAX_LETTERS: usize = 128;
const MAX_PARTS: usize = 100_000;

#[derive(Clone, Debug, Default)]
pub struct Theory {
    /// What the formulas' atoms and their programs' letters stand for.
    pub atoms: Vec<Condition>,
    pub kinds: Vec<ActionKind>,
    /// Each law, and whether it has become part of the actions.
    pub laws: Vec<(Formula<u32>, bool)>,
    pub properties: Vec<(String, Claim, Formula<u32>)>,
    parts: usize,
}

fn letter<T: PartialEq>(known: &mut Vec<T>, item: T) -> Option<u32> {
    let position = known.iter().position(|other| *other == item).unwrap_or(known.len());
    known.extend((position == known.len()).then_some(item));
    (position < MAX_LETTERS).then_some(position as u32)
}

fn possibly(program: Program, goal: Formula<u32>) -> Formula<u32> {
    Formula::Along(Formula::Bool(true).into(), program, goal.into())
}

impl Author<'_, '_> {
    fn kind(&mut self, node: &Node, kind: ActionKind) -> Option<Program> {
        let found = letter(&mut self.theory.kinds, kind).map(Program::Kind);
        found.or_else(|| {
            self.error(node, format!("a protocol's formulas name at most {MAX_LETTERS} kinds of action"))
        })
    }

    /// For one role, the actions of the others are passed over.
    fn step(&mut self, node: &Node, kind: ActionKind, role: Option<RoleId>) -> Option<Program> {
        let own = self.kind(node, ActionKind { role: role.map(|role| (role, true)), ..kind })?;
        let Some(role) = role else { return Some(own) };
        let others = self.kind(node, ActionKind { role: Some((role, false)), ..ActionKind::default() })?;
        Some(Program::Then(vec![Program::Star(others.into()), own]))
    }

    fn program(&mut self, node: &Node, role: Option<RoleId>) -> Option<Program> {
        let Some(name) = node.child(Kind::Name) else {
            let mut parts: Vec<Program> =
                node.children().map(|part| self.program(&part, role)).collect::<Option<_>>()?;
            return Some(match node.word() {
                "*" => Program::Star(parts.pop()?.into()),
                "+" => Program::Or(parts),
                ";" => Program::Then(parts),
                _ => parts.pop()?,
            });
        };
        let mut kind = ActionKind::default();
        if name.word() != "_" {
            let known = self.signatures.keys().map(|act| self.meaning.acts[*act].as_str());
            let Some((&act, fields)) =
                self.signatures.iter().find(|(act, _)| self.meaning.acts[**act] == name.word())
            else {
                return self.error(&name, unknown_name("action", name.word(), known));
            };
            let (fields, written) = (fields.clone(), node.listed(Kind::Args));
            if !written.is_empty() && written.len() != fields.len() {
                return self.error(
                    node,
                    format!("`{}` takes {}", name.word(), crate::types::counted(fields.len(), "argument")),
                );
            }
            for (field, value) in fields.into_iter().zip(written).filter(|(_, value)| !value.is_keyword("_"))
            {
                self.check_shapes(&value, (act, [None; 2]), field, Access::Position);
                kind.values.push((field, Datum::of(&self.value(&value)?, &self.lowering.compiler.model)));
            }
            kind.act = Some(act);
        }
        self.step(node, kind, role)
    }

    /// In the product version, a role's atoms change only with its own actions. Any law may add to those of others.
    pub(super) fn check_ownership(&mut self) {
        for (node, condition, role) in std::mem::take(&mut self.owned) {
            let changes = |effect: &Effect| match &condition {
                Condition::Fact(fact) => {
                    matches!(effect.operation, Operation::Initiate | Operation::Terminate)
                        && effect.fluent.id == fact.id
                        || effect.operation == Operation::Discharge
                }
                _ => true,
            };
            let mut foreign =
                self.meaning.actions.iter().filter(|action| ![action.from, action.to].contains(&role));
            if let Some(action) = foreign.find(|action| action.effects.iter().any(changes)) {
                self.error::<()>(
                    &node,
                    format!("this is not the role's own: `{}` can change it", self.meaning.acts[action.act]),
                );
            }
        }
    }

    fn atom(&mut self, node: &Node, role: Option<RoleId>) -> Option<Formula<u32>> {
        let condition = self.condition(node, &[])?;
        if let Condition::Test(test) = &condition {
            return test
                .holds(&[])
                .map(Formula::Bool)
                .ok()
                .or_else(|| self.error(node, "expected a condition"));
        }
        self.owned.extend(role.map(|role| (node.clone(), condition.clone(), role)));
        let atom = letter(&mut self.theory.atoms, condition).map(Formula::Atom);
        let atom = atom.or_else(|| {
            self.error(
                node,
                format!("a protocol's formulas name at most {MAX_LETTERS} facts and commitments"),
            )
        })?;
        if let Some(role) = role {
            let others =
                self.kind(node, ActionKind { role: Some((role, false)), ..ActionKind::default() })?;
            let stays =
                [atom.clone(), !atom.clone()].map(|own| own.clone().implies(!possibly(others.clone(), !own)));
            letter(&mut self.theory.laws, (Formula::Globally(Formula::And(stays.into()).into()), true));
        }
        Some(atom)
    }

    fn quantified(&mut self, node: &Node, role: Option<RoleId>) -> Option<Formula<u32>> {
        let collection = self.lowering.expression(&node.part(1), None)?;
        let (Some(values), Some(ty), Some(name)) =
            (collection.constant(), collection.ty.element(), node.part(0).simple_name())
        else {
            return self
                .error(node, "a quantifier binds one name to the values of a type or a constant collection");
        };
        let copy = |value: &colloquy_model::kernel::Value| {
            self.lowering.frame.names.push((name.clone(), Entry::Constant(value.clone(), ty.clone())));
            let body = self.formula(&node.part(2), role);
            self.lowering.frame.names.pop();
            body
        };
        let parts = values.parts().iter().map(copy).collect::<Option<_>>()?;
        Some(if node.word() == "forall" { Formula::And(parts) } else { Formula::Or(parts) })
    }

    fn formula(&mut self, node: &Node, role: Option<RoleId>) -> Option<Formula<u32>> {
        let node = &node.unwrapped();
        self.theory.parts += 1;
        match (node.kind(), connective(node)) {
            _ if self.theory.parts > MAX_PARTS => {
                self.error(node, format!("the formulas expand to more than {MAX_PARTS} parts"))
            }
            (Kind::Quantifier, _) => self.quantified(node, role),
            (Kind::Local, _) if role.is_some() => {
                self.error(node, "one role's formula cannot speak of another's")
            }
            (Kind::Local, _) => {
                self.role(&node.part(0)).and_then(|role| self.formula(&node.part(1), Some(role)))
            }
            (Kind::Modal, _) => {
                let (program, goal) =
                    (self.program(&node.part(0), role)?, self.formula(&node.part(1), role)?);
                Some(if node.word() == "<" { possibly(program, goal) } else { !possibly(program, !goal) })
            }
            (_, Some(_)) if node.child(Kind::Program).is_some() => {
                let (hold, program) =
                    (self.formula(&node.part(0), role)?, self.program(&node.part(1), role)?);
                Some(Formula::Along(hold.into(), program, self.formula(&node.part(2), role)?.into()))
            }
            (_, Some("AX" | "EX")) if role.is_some() => {
                self.error(node, "in a role's formula, the next step is `X`")
            }
            // After the role's next action, or after any step if it has no more, since its run then idles.
            (_, Some("X")) if let Some(own) = role => {
                let action =
                    self.kind(node, ActionKind { role: Some((own, true)), ..ActionKind::default() })?;
                let acts = possibly(action, Formula::Bool(true));
                let turn = Formula::Or(vec![acts.clone(), Formula::Globally((!acts.clone()).into())]);
                let next = Formula::Next(self.formula(&node.part(0), role)?.into());
                Some(Formula::Until((!acts).into(), Formula::And(vec![turn, next]).into()))
            }
            (_, Some(operator)) => {
                let operands: Vec<_> = node.children().map(|operand| self.formula(&operand, role)).collect();
                Some(Formula::apply(operator, operands.into_iter().collect::<Option<_>>()?))
            }
            _ => self.atom(node, role),
        }
    }

    /// `valid` and `satisfiable` know only the free actions, and of the atoms only what they are told.
    fn for_logic_alone(&mut self, written: &Node, granted: Formula<u32>) -> Option<Formula<u32>> {
        let Meaning { acts, actions, .. } = &self.meaning;
        let is_free = |name: &Node| {
            name.word() == "_" || actions.iter().any(|own| own.is_free && acts[own.act] == name.word())
        };
        let steps = written.descendants().filter(|own| own.kind() == Kind::Program);
        if let Some(name) = steps.filter_map(|own| own.child(Kind::Name)).find(|own| !is_free(own)) {
            return self.error(
                &name,
                "`valid` and `satisfiable` are about free actions, and this is a message of the flow",
            );
        }
        Some(Formula::And([self.axioms(), vec![granted]].concat()))
    }

    pub(super) fn property(&mut self, name: &Node, written: &Node) -> Option<()> {
        let claims = [("valid", Claim::Valid), ("satisfiable", Claim::Satisfiable)];
        let claim = claims
            .into_iter()
            .find(|(word, _)| written.has_token(word))
            .map_or(Claim::Holds, |(_, claim)| claim);
        self.lowering.compiler.diagnostics.extend(colloquy_syntax::formula_warnings(written));
        let stated = self.theory.laws.len();
        let formula = match self.formula(&written.part(0), None)? {
            Formula::All(path)
                if claim == Claim::Holds && Ctl::from_formula(&Formula::All(path.clone())).is_none() =>
            {
                *path
            }
            formula => formula,
        };
        // What `at` takes for granted is no law for other properties.
        let granted = Formula::And(self.theory.laws.drain(stated..).map(|(law, _)| law).collect());
        let granted = if claim == Claim::Holds { granted } else { self.for_logic_alone(written, granted)? };
        let formula = match claim {
            Claim::Holds => formula,
            Claim::Valid => granted.implies(formula),
            Claim::Satisfiable => Formula::And(vec![granted, formula]),
        };
        if Dltl::new(&formula).is_none() && (claim != Claim::Holds || Ctl::from_formula(&formula).is_none()) {
            return self.error(written, "this is neither CTL nor DLTL: with a program, `valid` or `satisfiable`, leave out `A` and `E`");
        }
        self.theory.properties.push((name.word().into(), claim, formula));
        Some(())
    }

    fn propositional(&self, formula: &Formula<u32>) -> Option<Condition> {
        let all =
            |parts: &[Formula<u32>]| parts.iter().map(|part| self.propositional(part)).collect::<Option<_>>();
        Some(match formula {
            Formula::Bool(holds) => Condition::Test(Calc::Constant(Datum::Bool(*holds))),
            Formula::Atom(atom) => self.theory.atoms[*atom as usize].clone(),
            Formula::Not(inner) => Condition::Not(self.propositional(inner)?.into()),
            Formula::And(parts) => Condition::All(all(parts)?),
            Formula::Or(parts) => Condition::Any(all(parts)?),
            _ => return None,
        })
    }

    /// The effects that make a conjunction of literals hold.
    fn outcome(&self, formula: &Formula<u32>, when: &Condition) -> Option<Vec<Effect>> {
        let (atom, holds) = match formula {
            Formula::And(parts) => {
                return Some(
                    parts.iter().map(|part| self.outcome(part, when)).collect::<Option<Vec<_>>>()?.concat(),
                );
            }
            Formula::Not(inner) => (self.propositional(inner)?, false),
            _ => (self.propositional(formula)?, true),
        };
        let (operation, fluent) = match atom {
            Condition::Fact(fluent) => {
                (if holds { Operation::Initiate } else { Operation::Terminate }, fluent)
            }
            Condition::Commitment(fluent, false) if holds => (Operation::Commit, fluent),
            _ => return None,
        };
        let is_ground = !fluent.arguments.contains(&Calc::Constant(Datum::Absent));
        (is_ground || !holds).then(|| vec![Effect { operation, fluent, when: when.clone() }])
    }

    /// Otherwise the law could only be assumed, and would rule out each run that has the message.
    fn expect_actions(&mut self, law: &Node, kind: &ActionKind) -> Option<()> {
        let Meaning { acts, actions, roles, routes, .. } = &self.meaning;
        let has_action = |(act, ends): &&(usize, [RoleId; 2])| {
            let mut own = actions.iter().filter(|own| (own.act, [own.from, own.to]) == (*act, *ends));
            own.any(|own| kind.values.iter().all(|(field, _)| own.fields.contains(field)))
        };
        let Some((act, ends)) = routes.iter().find(|own| kind.act == Some(own.0) && !has_action(own)) else {
            return Some(());
        };
        let [from, to] = ends.map(|role| &roles[role.index()]);
        let help =
            format!("declare `action {from} -> {to}: {}`, with the fields that the law names", acts[*act]);
        self.lowering.fail(law, "this law says what a message does, but that message has no action", help)
    }

    /// Makes `premise -> [action] literals` an effect, and `premise -> [action] false` a requirement.
    fn enact(&mut self, formula: &Formula<u32>, premise: &Condition, law: &Node) -> Option<()> {
        let (kind, result) = match formula {
            Formula::And(parts) => {
                return parts.iter().map(|part| self.enact(part, premise, law)).fold(Some(()), Option::and);
            }
            Formula::Or(parts) if let [unless, rest] = &parts[..] => {
                let premise =
                    Condition::All(vec![premise.clone(), Condition::Not(self.propositional(unless)?.into())]);
                return self.enact(rest, &premise, law);
            }
            Formula::Not(inner)
                if let Formula::Along(hold, Program::Kind(kind), goal) = &**inner
                    && **hold == Formula::Bool(true) =>
            {
                (self.theory.kinds[*kind as usize].clone(), !(**goal).clone())
            }
            _ => return None,
        };
        if result == Formula::Bool(false) || self.outcome(&result, premise).is_some() {
            self.expect_actions(law, &kind)?;
        }
        let mut found = None;
        for index in 0..self.meaning.actions.len() {
            let action = &self.meaning.actions[index];
            let test = |(field, value): &(usize, Datum)| {
                let variable = Calc::Variable(action.fields.iter().position(|own| own == field)?);
                Some(Condition::Test(Calc::apply(Operator::Equal, variable, Calc::Constant(value.clone()))))
            };
            if kind.act == Some(action.act) {
                let when = Condition::All(
                    kind.values.iter().map(test).chain([Some(premise.clone())]).collect::<Option<_>>()?,
                );
                match self.outcome(&result, &when) {
                    _ if result == Formula::Bool(false) => {
                        let ban = Requirement {
                            condition: Condition::Not(when.into()),
                            text: heading(law),
                            rule: None,
                        };
                        self.meaning.actions[index].requires.push(ban)
                    }
                    effects => self.meaning.actions[index].effects.extend(effects?),
                }
                found = Some(());
            }
        }
        found
    }

    fn enact_law(&mut self, formula: &Formula<u32>, law: &Node) -> Option<()> {
        match formula {
            Formula::Globally(inner) => self.enact(inner, &Condition::TRUE, law),
            Formula::And(parts) => {
                parts.iter().map(|part| self.enact_law(part, law)).fold(Some(()), Option::and)
            }
            _ => self.outcome(formula, &Condition::TRUE).map(|effects| self.start_with(effects, law)),
        }
    }

    fn start_with(&mut self, effects: Vec<Effect>, law: &Node) {
        let undoes = |end: &Effect, start: &Effect| {
            (end.operation, start.operation) == (Operation::Terminate, Operation::Initiate)
                && is_within(&start.fluent, &end.fluent)
        };
        for effect in effects {
            if self.meaning.initially.iter().any(|own| undoes(own, &effect) || undoes(&effect, own)) {
                let name = &self.meaning.facts[effect.fluent.id];
                self.error::<()>(law, format!("`{name}` is said both to hold at the start and not to"));
            }
            self.meaning.initially.push(effect);
        }
    }

    pub(super) fn law(&mut self, node: &Node) -> Option<()> {
        let formula = self.formula(&node.part(1), None)?;
        Dltl::new(&formula)
            .or_else(|| self.error(node, "a law is about every run; leave out `A` and `E`"))?;
        let is_enacted = self.enact_law(&formula, &node.part(1)).is_some();
        self.theory.laws.push((formula, is_enacted));
        Some(())
    }
}
