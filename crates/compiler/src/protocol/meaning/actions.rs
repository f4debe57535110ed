//! Actions, their effects, and commitments.

use colloquy_model::meaning::{
    Action, Calc, Commitment, Condition, Datum, Effect, Extent, Fluent, Operation, Requirement, Rule,
};
use colloquy_model::protocol::RoleId;
use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;

use super::conditions::Binding;
use super::shapes::Access;
use super::{Author, Declared, intern};
use crate::protocol::heading;
use crate::types::Ty;

const MAX_COMBINATIONS: usize = 10_000;

fn names_of(nodes: &[Node]) -> Vec<String> {
    nodes.iter().map(|node| node.simple_name().unwrap_or_else(|| node.part(0).word().into())).collect()
}

impl Author<'_, '_> {
    fn extent(&mut self, ty: &Ty) -> Extent {
        let compiler = &mut self.lowering.compiler;
        match ty {
            Ty::Range(least, most) => Extent::Between(*least, *most),
            _ => compiler.domain(ty).map_or(Extent::Any, |all| {
                Extent::Among(all.iter().map(|value| Datum::of(value, &compiler.model)).collect())
            }),
        }
    }

    /// The acts below `in_flow` are those of the flow.
    pub(super) fn declare_action(&mut self, node: &Node, in_flow: usize) -> Option<usize> {
        let (message, mut action) = (node.part(0), Vec::new());
        let (from, to, act) =
            (self.role(&message.part(0))?, self.role(&message.part(1))?, self.act(&message.part(2)));
        let (written, is_free) = (message.listed(Kind::Args), act >= in_flow);
        if is_free
            && (from == to || [from, to].iter().any(|role| self.lowering.made.protocol[*role].size.is_some()))
        {
            return self
                .error(&message, "an action that is not in a flow goes from one single role to another");
        }
        if self.meaning.actions.iter().any(|other| (other.act, other.from, other.to) == (act, from, to)) {
            return self.error(&message.part(2), format!("`{}` is declared twice", message.part(2).word()));
        }
        match (is_free, self.meaning.routes.contains(&(act, [from, to]))) {
            (true, _) => self.meaning.routes.push((act, [from, to])),
            (false, false) => {
                return self.error(&message, "in the flow, this message goes between other roles");
            }
            (false, true) => {}
        }
        let mut assumed = Vec::new();
        for field in &written {
            let mut declared = None;
            let (domain, extent) = match field.kind() {
                Kind::Typed
                    if !is_free || field.inside(Kind::InCheck).is_some_and(|own| own.text() == "{}") =>
                {
                    let ty = self.lowering.type_of(&field.part(1))?;
                    (Vec::new(), if is_free { self.extent(&ty) } else { Extent::Any })
                }
                Kind::Typed => {
                    let (var, ty, values) = self.lowering.sampled(field)?;
                    let extent = self.extent(&ty);
                    declared = Some(ty);
                    assumed.extend(values);
                    let (variable, model) =
                        (&self.lowering.made.protocol[var], &self.lowering.compiler.model);
                    (variable.domain.iter().map(|value| Datum::of(value, model)).collect(), extent)
                }
                _ if !is_free && field.simple_name().is_some() => (Vec::new(), Extent::Any),
                _ => return self.error(field, "expected a field with its type, such as `price: 1..3`"),
            };
            let name = &names_of(std::slice::from_ref(field))[0];
            let index = intern(&mut self.meaning.fields, name);
            self.field_types.extend(declared.map(|ty| ((act, index), ty)));
            if !is_free && self.declared_fields(act).all(|own| own != index) {
                return self.error(
                    field,
                    format!("in the flow, `{}` has no field `{name}`", message.part(2).word()),
                );
            }
            self.check_shapes(field, (act, [Some(from), Some(to)]), index, Access::Needed);
            self.check_places(field, act, [from, to], index);
            action.push((index, domain, extent));
        }
        let name = &self.meaning.acts[act];
        if is_free && action.iter().any(|(_, domain, _)| domain.is_empty()) {
            self.lowering.assume("untried", format!("nobody sends `{name}`"));
        }
        if !assumed.is_empty() {
            self.lowering.assume("values", format!("in `{name}`, {}", assumed.join("; ")));
        }
        if action.iter().fold(1usize, |all, (_, domain, _)| all.saturating_mul(domain.len()))
            > MAX_COMBINATIONS
        {
            return self.error(
                &message,
                format!(
                    "its fields have more than {MAX_COMBINATIONS} combinations; narrow them with `in check`"
                ),
            );
        }
        let (fields, (domains, extents)): (Vec<_>, _) =
            action.into_iter().map(|(field, domain, extent)| (field, (domain, extent))).unzip();
        self.signatures.entry(act).or_insert(fields.clone());
        let (requires, effects, span) = (Vec::new(), Vec::new(), node.span());
        self.meaning.actions.push(Action {
            bound_names: 0,
            act,
            from,
            to,
            fields,
            domains,
            extents,
            requires,
            effects,
            is_free,
            span,
        });
        Some(self.meaning.actions.len() - 1)
    }

    fn terms(
        &mut self,
        node: &Node,
        parameters: Vec<String>,
        types: IndexMap<usize, Ty>,
    ) -> Option<Commitment> {
        let (debtor, creditor, guard) =
            (self.role(&node.part(0))?, self.role(&node.part(1))?, node.child(Kind::Guard));
        if [debtor, creditor].iter().any(|role| self.lowering.made.protocol[*role].size.is_some()) {
            return self.lowering.fail(
                node,
                "a commitment is between two single roles",
                "for the members of a set, write a rule such as `b -> _: order => b -> _: pay`",
            );
        }
        // Its parameters are numbered anew.
        let outer = (
            std::mem::replace(&mut self.variable_types, types),
            std::mem::replace(&mut self.given, parameters.len()),
        );
        let promise = self.condition(&node.part(2), &parameters);
        let condition = guard.as_ref().map(|guard| self.condition(&guard.part(0), &parameters));
        (self.variable_types, self.given) = outer;
        let deadlines =
            [Some(node), guard.as_ref()].map(|part| self.lowering.duration(&part?.inside(Kind::Deadline)?));
        let texts = [heading(&node.part(2)), guard.map_or(String::new(), |guard| heading(&guard.part(0)))];
        Some(Commitment {
            debtor,
            creditor,
            promise: promise?,
            condition: condition.map_or(Some(None), |own| own.map(Some))?,
            deadlines,
            parameters,
            texts,
        })
    }

    /// A commitment can speak only of those declared before it.
    pub(super) fn declare_commitment(&mut self, node: &Node) -> Option<()> {
        let (types, names) = (self.parameter_types(node), names_of(&node.listed(Kind::Params)));
        let commitment =
            self.terms(&node.child(Kind::Terms)?, names, types.iter().cloned().enumerate().collect())?;
        self.name(node, Declared::Commitment(self.meaning.commitments.len()), types);
        self.meaning.commitments.push(commitment);
        Some(())
    }

    /// Written out in two places, it is the same commitment.
    fn written_out(&mut self, node: &Node, variables: &[String]) -> Option<Fluent> {
        let mut parameters = Vec::new();
        node.descendants()
            .filter_map(|part| part.simple_name())
            .filter(|name| variables.contains(name))
            .for_each(|name| _ = intern(&mut parameters, &name));
        let passed =
            Vec::from_iter(parameters.iter().filter_map(|name| variables.iter().position(|own| own == name)));
        let types = passed
            .iter()
            .enumerate()
            .filter_map(|(at, own)| Some((at, self.variable_types.get(own)?.clone())))
            .collect();
        let arguments = passed.into_iter().map(Calc::Variable).collect();
        let (own, all) = (self.terms(node, parameters, types)?, &mut self.meaning.commitments);
        let is_same = |other: &Commitment| {
            (other.debtor, other.creditor, &other.promise, &other.condition)
                == (own.debtor, own.creditor, &own.promise, &own.condition)
                && other.parameters.len() == own.parameters.len()
        };
        let id = all.iter().position(is_same).unwrap_or(all.len());
        match all.get_mut(id) {
            None => all.push(own),
            Some(known) if known.deadlines == [None; 2] => known.deadlines = own.deadlines,
            Some(known) if own.deadlines == [None; 2] || own.deadlines == known.deadlines => {}
            Some(_) => return self.error(node, "this commitment has other deadlines elsewhere"),
        }
        Some(Fluent { id, arguments })
    }

    fn effects(&mut self, node: &Node, variables: &[String], sender: RoleId) -> Option<Vec<Effect>> {
        let operation = match node.word() {
            "initiates" => Operation::Initiate,
            "terminates" => Operation::Terminate,
            "commit" => Operation::Commit,
            "precommit" => Operation::Precommit,
            "discharge" => Operation::Discharge,
            "cancel" => Operation::Cancel,
            "release" => Operation::Release,
            "assign" => Operation::Assign(self.role(&node.child(Kind::Name)?)?),
            _ => Operation::Delegate(self.role(&node.child(Kind::Name)?)?),
        };
        let when = node
            .inside(Kind::Guard)
            .map_or(Some(Condition::TRUE), |guard| self.condition(&guard, variables))?;
        let creates = matches!(operation, Operation::Initiate | Operation::Commit | Operation::Precommit);
        let effect = |target: Node| {
            let (declared, fluent) = match target.kind() {
                Kind::Terms => self
                    .written_out(&target, variables)
                    .map(|fluent| (Declared::Commitment(fluent.id), fluent))?,
                _ => self.fluent(&target, variables, !creates)?,
            };
            let commitment = if let Declared::Commitment(id) = declared {
                Some(&self.meaning.commitments[id])
            } else {
                None
            };
            let fault = match (operation, commitment) {
                (Operation::Initiate | Operation::Terminate, own) => {
                    own.map(|_| "this is a commitment; use `commit`, `cancel` or `release`")
                }
                (_, None) => Some("this is a fact; use `initiates` or `terminates`"),
                (Operation::Commit, Some(own)) if own.debtor != sender => {
                    Some("only its debtor can make a commitment; to ask for it, use `precommit`")
                }
                (Operation::Discharge, Some(own)) if own.promise.facts().is_none() => {
                    Some("only a promise of facts can be discharged outright")
                }
                _ => None,
            };
            fault.map_or(Some(Effect { operation, fluent, when: when.clone() }), |fault| {
                self.error(&target, fault)
            })
        };
        node.children().filter(|part| !matches!(part.kind(), Kind::Name | Kind::Guard)).map(effect).collect()
    }

    /// The action's fields and the names that the condition binds, each as it stands at the start.
    fn scope(
        &mut self,
        index: usize,
        statement: &Node,
        condition: Option<Node>,
        fields: &[String],
    ) -> (Vec<String>, Vec<Binding>) {
        let bound = condition.map_or(Vec::new(), |condition| self.bound_in(statement, &condition, fields));
        self.variable_types.retain(|variable, _| *variable < fields.len());
        let action = &mut self.meaning.actions[index];
        action.bound_names = action.bound_names.max(bound.len());
        let names = [vec![Binding::Used; fields.len()], vec![Binding::Unbound; bound.len()]].concat();
        ([fields.to_vec(), bound].concat(), names)
    }

    /// The rule that stands for a named requirement. Several actions may share it.
    fn rule_for(&mut self, demand: &Node) -> Option<Option<usize>> {
        let (reason, is_advice) = (self.reason(demand)?, demand.word() == "prefers");
        let Some(name) = demand.inside(Kind::Named) else {
            return reason.map_or(Some(None), |_| {
                self.lowering.fail(
                    demand,
                    "only a named requirement has a reason",
                    "write `requires name: ...`",
                )
            });
        };
        let rules = &mut self.meaning.rules;
        let index = rules.iter().position(|rule| rule.name == name.word()).unwrap_or(rules.len());
        rules.extend((index == rules.len()).then(|| Rule {
            name: name.word().into(),
            is_advice,
            ..Rule::default()
        }));
        if rules[index].is_advice != is_advice || reason.is_some() && rules[index].reason.is_some() {
            return self.error(
                &name,
                format!("elsewhere, `{}` has its reason already, or the other keyword", name.word()),
            );
        }
        rules[index].reason = rules[index].reason.take().or(reason);
        Some(Some(index))
    }

    fn requirement(
        &mut self,
        index: usize,
        written: &Node,
        fields: &[String],
        rule: Option<usize>,
    ) -> Option<()> {
        if matches!(written.kind(), Kind::Guard | Kind::Terms) {
            return self.error(written, "`requires` takes conditions on facts and named commitments");
        }
        let (variables, mut names) = self.scope(index, written, Some(written.clone()), fields);
        let condition = self.condition(written, &variables)?;
        self.check_binding(written, &condition, &mut names)?;
        self.meaning.actions[index].requires.push(Requirement { condition, text: heading(written), rule });
        Some(())
    }

    fn define_effect(&mut self, index: usize, node: &Node, fields: &[String]) -> Option<()> {
        let (variables, mut names) = self.scope(index, node, node.inside(Kind::Guard), fields);
        let effects = self.effects(node, &variables, self.meaning.actions[index].from)?;
        let uses = effects.iter().flat_map(|own| own.fluent.arguments.clone()).map(Condition::Test);
        let whole =
            Condition::All(effects.first().map(|own| own.when.clone()).into_iter().chain(uses).collect());
        self.check_binding(node, &whole, &mut names)?;
        self.meaning.actions[index].effects.extend(effects);
        Some(())
    }

    pub(super) fn define_action(&mut self, node: &Node, index: usize) {
        let fields = names_of(&node.part(0).listed(Kind::Args));
        let Action { act, fields: own, .. } = &self.meaning.actions[index];
        let act = *act;
        self.given = fields.len();
        own.clone()
            .into_iter()
            .enumerate()
            .for_each(|(variable, field)| self.note_type(variable, act, field));
        node.part(0).inside(Kind::Guard).and_then(|guard| self.requirement(index, &guard, &fields, None));
        for statement in node.listed(Kind::Block) {
            if !matches!(statement.word(), "requires" | "prefers") {
                self.define_effect(index, &statement, &fields);
            } else if let Some(rule) = self.rule_for(&statement) {
                for written in
                    statement.children().filter(|part| !matches!(part.kind(), Kind::Named | Kind::Reason))
                {
                    self.requirement(index, &written, &fields, rule);
                }
            }
        }
        self.variable_types.clear();
        self.given = 0;
    }

    pub(super) fn start_or_goal(&mut self, node: &Node) -> Option<()> {
        if node.word() == "goal" {
            let parts = node.children().map(|part| self.condition(&part, &[])).collect::<Option<_>>()?;
            let text = node.children().map(|part| heading(&part)).collect::<Vec<_>>().join(" && ");
            return self
                .meaning
                .goal
                .replace((Condition::All(parts), text))
                .map_or(Some(()), |_| self.error(node, "a protocol has one `goal`"));
        }
        for part in node.children() {
            let (declared, fluent) = self.fluent(&part, &[], false)?;
            let operation =
                if matches!(declared, Declared::Fact(_)) { Operation::Initiate } else { Operation::Commit };
            self.meaning.initially.push(Effect { operation, fluent, when: Condition::TRUE });
        }
        Some(())
    }
}
