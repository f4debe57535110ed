//! Expressions over a message's values, and conditions on facts and commitments.

use colloquy_model::diagnostic::unknown_name;
use colloquy_model::kernel::Value;
use colloquy_model::meaning::{Calc, Condition, Datum, Effect, Fluent, Operation, Operator};
use colloquy_syntax::{Kind, Node};
use indexmap::IndexSet;

use super::{Author, Declared};
use crate::types::Ty;

const BINDING_HELP: &str = "a fact binds its new names for what follows it after `&&` or `->`, and for the effect of its `when`; `_` is any value";

/// How a name stands at some point of a condition.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Unbound,
    Unused,
    Used,
}

/// A log may have `60s` and `1min`, but a sum of durations has one spelling.
fn spelt(value: Calc, ty: &Ty) -> Calc {
    if *ty == Ty::Duration {
        Calc::apply(Operator::Add, value, Calc::Constant(Datum::Time(0)))
    } else {
        value
    }
}

fn may_bind(condition: &Condition) -> bool {
    match condition {
        Condition::Fact(fact) => fact.arguments.iter().any(|own| matches!(own, Calc::Variable(_))),
        Condition::All(parts) => parts.iter().any(may_bind),
        _ => false,
    }
}

impl Author<'_, '_> {
    pub(super) fn datum(&self, value: &Value) -> Datum {
        if let Value::Duration(time) = value {
            Datum::Time(*time)
        } else {
            Datum::of(value, &self.lowering.compiler.model)
        }
    }

    pub(super) fn value(&mut self, node: &Node) -> Option<Value> {
        let found = self.lowering.expression(node, None)?.constant().cloned();
        found.or_else(|| self.error(node, "this must be a constant"))
    }

    /// What `in` looks among.
    fn members(&mut self, node: &Node) -> Option<Vec<Value>> {
        match &self.value(node)? {
            all @ (Value::List(_) | Value::Set(_)) => Some(all.parts().to_vec()),
            all @ Value::Map(_) => Some(all.parts().iter().map(|pair| pair.parts()[0].clone()).collect()),
            _ => self.error(node, "for a message's values, `in` takes a list, a set, a map or a range"),
        }
    }

    /// `variables` are the names in scope.
    pub(super) fn calc(&mut self, node: &Node, variables: &[String]) -> Option<Calc> {
        let (node, position) = (&node.unwrapped(), |node: &Node| {
            variables.iter().rposition(|own| Some(own) == node.simple_name().as_ref())
        });
        if node.descendants().all(|part| position(&part).is_none() && !self.is_wired(&part)) {
            let value = self.value(node)?;
            self.doubt_quotients(node);
            return Some(Calc::Constant(self.datum(&value)));
        }
        match (node.kind(), node.word()) {
            (Kind::Path | Kind::Field | Kind::Index | Kind::Call, _) if self.wire_names.is_some() => {
                self.wired(node)
            }
            (Kind::Path, _) => position(node).map(Calc::Variable),
            (Kind::Unary, "!") => Some(Calc::Not(self.calc(&node.part(0), variables)?.into())),
            (Kind::Unary, _) => Some(Calc::apply(
                Operator::Multiply,
                Calc::Constant(Datum::Int(-1)),
                self.calc(&node.part(0), variables)?,
            )),
            (Kind::Binary, "in") => {
                let (wanted, listed) = (self.calc(&node.part(0), variables)?, self.members(&node.part(1))?);
                let listed = Some(listed)
                    .filter(|all| all.len() <= 1000)
                    .or_else(|| self.error(node, "this has more than 1000 values; compare with its ends"))?;
                let tests = listed.iter().map(|value| {
                    Calc::apply(Operator::Equal, wanted.clone(), Calc::Constant(self.datum(value)))
                });
                Some(tests.fold(Calc::Constant(Datum::Bool(false)), |any, test| {
                    Calc::apply(Operator::Or, any, test)
                }))
            }
            (Kind::Binary, first) if first != ".." && first != "->" => {
                let start = self.calc(&node.part(0), variables)?;
                node.tokens().zip(node.children().skip(1)).try_fold(start, |left, (operator, written)| {
                    let right = self.calc(&written, variables)?;
                    self.check_comparison(node, operator, [(&node.part(0), &left), (&written, &right)])?;
                    Some(match operator {
                        ">" => Calc::apply(Operator::Less, right, left),
                        ">=" => Calc::apply(Operator::AtMost, right, left),
                        "!=" => Calc::Not(Calc::apply(Operator::Equal, left, right).into()),
                        _ => Calc::apply(OPERATORS.iter().find(|(own, _)| *own == operator)?.1, left, right),
                    })
                })
            }
            _ => self.error(
                node,
                "a message's values can only be compared, and joined by arithmetic, `!`, `&&`, `||` and `in`",
            ),
        }
    }

    /// An action's name stands for the fact that it has happened.
    fn declared(&mut self, name: &str) -> Option<(Declared, usize)> {
        let (id, meaning) = (self.meaning.facts.len(), &mut self.meaning);
        let mut actions =
            meaning.actions.iter_mut().filter(|action| meaning.acts[action.act] == name).peekable();
        if let Some((act, fields)) = actions
            .peek()
            .map(|action| (action.act, action.fields.clone()))
            .filter(|_| !self.names.contains_key(name))
        {
            let is_duration = |field: &usize| self.field_types.contains(&((act, *field), Ty::Duration));
            let types = Vec::from_iter(
                fields.iter().map(|own| if is_duration(own) { Ty::Duration } else { Ty::Term }),
            );
            let argument = |(variable, ty)| spelt(Calc::Variable(variable), ty);
            let (fluent, arity) =
                (Fluent { id, arguments: types.iter().enumerate().map(argument).collect() }, fields.len());
            self.argument_types.insert(name.into(), types);
            let happened = Effect { operation: Operation::Initiate, fluent, when: Condition::TRUE };
            actions
                .filter(|action| action.fields.len() == arity)
                .for_each(|action| action.effects.push(happened.clone()));
            meaning.facts.push(name.into());
            self.names.insert(name.into(), (Declared::Fact(id), arity));
        }
        self.names.get(name).copied()
    }

    /// The new names in a statement that a fact of its condition binds. One that is used just once is a mistake.
    pub(super) fn bound_in(&self, statement: &Node, condition: &Node, known: &[String]) -> Vec<String> {
        let is_fact = |call: &Node| {
            let declared = Self::head(call).and_then(|name| self.names.get(&name));
            call.kind() == Kind::Call && matches!(declared, Some((Declared::Fact(_), _)))
        };
        let is_new = |name: &String| {
            let uses = statement.descendants().filter(|part| part.simple_name().as_ref() == Some(name));
            name != "_" && uses.count() > 1 && !known.contains(name)
        };
        let arguments = condition.descendants().filter(is_fact).flat_map(|call| call.listed(Kind::Args));
        let names: IndexSet<String> =
            arguments.filter_map(|own| self.variable(&own, &[])).filter(is_new).collect();
        names.into_iter().collect()
    }

    /// Reports a name that is used where no fact has bound it, or bound where nothing uses it.
    pub(super) fn check_binding(
        &mut self,
        node: &Node,
        condition: &Condition,
        names: &mut [Binding],
    ) -> Option<()> {
        let mut inside = names.to_vec();
        self.bind_in_order(node, condition, &mut inside)?;
        for (outer, inner) in names.iter_mut().zip(inside) {
            match (*outer, inner) {
                (Binding::Unbound, Binding::Unused) => {
                    let why = "a fact binds a name here that nothing after it uses, so it is not the same as elsewhere";
                    return self.lowering.fail(node, why, BINDING_HELP);
                }
                (Binding::Unbound, _) => {}
                _ => *outer = inner,
            }
        }
        Some(())
    }

    fn bind_in_order(&mut self, node: &Node, condition: &Condition, names: &mut [Binding]) -> Option<()> {
        let is_plain = |own: &&Calc| matches!((condition, own), (Condition::Fact(_), Calc::Variable(_)));
        let arguments = match condition {
            Condition::All(parts) => {
                return parts.iter().try_for_each(|part| self.bind_in_order(node, part, names));
            }
            Condition::Not(_) | Condition::Any(_) => {
                return condition.parts().iter().try_for_each(|part| self.check_binding(node, part, names));
            }
            Condition::Test(test) => std::slice::from_ref(test),
            Condition::Commitment(fluent, _) | Condition::Fact(fluent) => &fluent.arguments,
        };
        for variable in arguments.iter().filter(|own| !is_plain(own)).flat_map(Calc::variables) {
            if std::mem::replace(&mut names[variable], Binding::Used) == Binding::Unbound {
                let why = "this uses a name that no fact has bound at that point";
                return self.lowering.fail(node, why, BINDING_HELP);
            }
        }
        for variable in arguments.iter().filter(is_plain).flat_map(Calc::variables) {
            names[variable] =
                if names[variable] == Binding::Unbound { Binding::Unused } else { Binding::Used };
        }
        Some(())
    }

    fn head(node: &Node) -> Option<String> {
        if node.kind() == Kind::Call { node.part(0).simple_name() } else { node.simple_name() }
    }

    /// With `may_be_any`, `_` stands for any value, and so does leaving all the arguments out.
    pub(super) fn fluent(
        &mut self,
        node: &Node,
        variables: &[String],
        may_be_any: bool,
    ) -> Option<(Declared, Fluent)> {
        let (name, written) = (Self::head(node).unwrap_or(node.text()), node.listed(Kind::Args));
        let Some((declared @ (Declared::Fact(id) | Declared::Commitment(id)), arity)) = self.declared(&name)
        else {
            return self.error(
                node,
                unknown_name("fact or commitment", &name, self.names.keys().map(String::as_str)),
            );
        };
        if written.len() != arity && !(may_be_any && written.is_empty()) {
            return self.error(node, format!("`{name}` takes {}", crate::types::counted(arity, "argument")));
        }
        let argument =
            |position| match written.get(position).filter(|own: &&Node| !(may_be_any && own.is_keyword("_")))
            {
                Some(own) => self.calc(own, variables),
                None => Some(Calc::Constant(Datum::Absent)),
            };
        let mut arguments: Vec<Calc> = (0..arity).map(argument).collect::<Option<_>>()?;
        for (argument, ty) in arguments.iter_mut().zip(self.argument_types.get(&name).into_iter().flatten()) {
            // Each branch of an `||` may bind a name anew.
            if let Calc::Variable(variable) = *argument
                && *ty != Ty::Term
            {
                self.variable_types.insert(variable, ty.clone());
                if variable < self.given {
                    *argument = spelt(argument.clone(), ty);
                }
            }
        }
        Some((declared, Fluent { id, arguments }))
    }

    pub(super) fn condition(&mut self, node: &Node, variables: &[String]) -> Option<Condition> {
        let (node, mut parts) = (&node.unwrapped(), Vec::new());
        if let Some(operator) = colloquy_syntax::connective(node) {
            for part in node.children() {
                parts.push(self.condition(&part, variables));
            }
            let mut parts: Vec<Condition> = parts.into_iter().collect::<Option<_>>()?;
            return Some(match operator {
                "&&" => Condition::All(parts),
                "||" => Condition::Any(parts),
                "!" => Condition::Not(parts.pop()?.into()),
                // In this form, what the facts on the left bind is bound on the right.
                _ if parts[..parts.len() - 1].iter().any(may_bind) => {
                    let denied = Condition::Not(parts.pop()?.into());
                    Condition::Not(Condition::All([parts, vec![denied]].concat()).into())
                }
                _ => Condition::Any(vec![parts.pop()?, Condition::Not(Condition::All(parts).into())]),
            });
        }
        let is_value = |name: &String| {
            variables.contains(name)
                || matches!(&**name, "true" | "false")
                || self.lowering.lookup(name).is_some()
        };
        let is_item = |name: &String| {
            self.lowering.compiler.find_name(node.span().file, name) != Ok(None)
                && !self.names.contains_key(name)
        };
        match (
            Self::head(node).filter(|name| !is_value(name) && !is_item(name)).as_deref(),
            &node.listed(Kind::Args)[..],
        ) {
            (None, _) => self.calc(node, variables).map(Condition::Test),
            (Some("owed"), [inner]) if !self.names.contains_key("owed") => {
                match self.fluent(inner, variables, true)? {
                    (Declared::Commitment(_), fluent) => Some(Condition::Commitment(fluent, true)),
                    _ => self.error(inner, "only a commitment can be owed"),
                }
            }
            _ => Some(match self.fluent(node, variables, true)? {
                (Declared::Fact(_), fluent) => Condition::Fact(fluent),
                (Declared::Commitment(_), fluent) => Condition::Commitment(fluent, false),
            }),
        }
    }
}

const OPERATORS: [(&str, Operator); 10] = [
    ("+", Operator::Add),
    ("-", Operator::Subtract),
    ("*", Operator::Multiply),
    ("/", Operator::Divide),
    ("%", Operator::Remainder),
    ("==", Operator::Equal),
    ("<", Operator::Less),
    ("<=", Operator::AtMost),
    ("&&", Operator::And),
    ("||", Operator::Or),
];
