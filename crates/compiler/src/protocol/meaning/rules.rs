//! `expect`: patterns of events, and the variables that tie them together.

use colloquy_model::diagnostic::unknown_name;
use colloquy_model::kernel::Value;
use colloquy_model::meaning::{Calc, Datum, Direction, Expectation, Operator, Party, Pattern, Rule};
use colloquy_model::protocol::RoleId;
use colloquy_syntax::{Kind, Node};

use super::shapes::Access;
use super::{Author, intern};
use crate::items::Item;
use crate::protocol::heading;

const MAX_PATTERNS: usize = 32;

fn variables_of(pattern: &Pattern) -> Vec<usize> {
    let parties = [&pattern.from, &pattern.to]
        .into_iter()
        .filter_map(|party| if let Party::Variable(own) = party { Some(*own) } else { None });
    parties.chain(pattern.fields.iter().map(|(_, variable)| *variable)).chain(pattern.time).collect()
}

/// The moments after which a guard cannot hold for an event at this time, if they depend on the body alone.
fn deadlines(guard: &Option<Calc>, time: usize, body_variables: usize) -> Vec<Calc> {
    let limit = |conjunct: &Calc| match conjunct {
        Calc::Apply(Operator::Less | Operator::AtMost, parts) => match &**parts {
            [Calc::Variable(own), limit] if *own == time => Some(limit.clone()),
            [Calc::Apply(Operator::Subtract, apart), most] if apart[0] == Calc::Variable(time) => {
                Some(Calc::apply(Operator::Add, apart[1].clone(), most.clone()))
            }
            _ => None,
        },
        _ => None,
    };
    let limits = guard.iter().flat_map(Calc::conjuncts).filter_map(limit);
    limits.filter(|limit| limit.variables().iter().all(|variable| *variable < body_variables)).collect()
}

impl Author<'_, '_> {
    /// The name, unless it has a value already.
    pub(super) fn variable(&self, node: &Node, variables: &[String]) -> Option<String> {
        let name = node.simple_name().filter(|name| !matches!(&**name, "true" | "false"))?;
        let is_constant = matches!(
            self.lowering.compiler.find_name(node.span().file, &name),
            Ok(Some(Item::Const(_) | Item::Variant(..)))
        );
        (variables.contains(&name) || !is_constant && self.lowering.lookup(&name).is_none()).then_some(name)
    }

    fn party(&mut self, name: Option<Node>, variables: &mut Vec<String>) -> Party {
        match name.as_ref().map(Node::word) {
            None | Some("_") => Party::Anybody,
            Some(word) if let Some(role) = self.lowering.lookup(word).and_then(|entry| entry.role()) => {
                Party::Named(self.meaning.roles[role.index()].clone())
            }
            Some(word)
                if word.starts_with(char::is_lowercase)
                    && name.as_ref().is_some_and(|name| !name.text().starts_with('`')) =>
            {
                Party::Variable(intern(variables, word))
            }
            Some(word) => Party::Named(word.into()),
        }
    }

    /// Where wires give all the acts, a rule about any other act or field could never apply.
    fn check_wired(&mut self, event: &Node, act: usize) -> Option<()> {
        let meaning = &self.meaning;
        let Some(fields) = self.wired_fields(act) else {
            let known = meaning.wiring.layers.iter().flatten().map(|wire| meaning.acts[wire.act].as_str());
            let message = unknown_name("wire", &meaning.acts[act], known);
            return if meaning.wiring.is_empty() { Some(()) } else { self.error(event, message) };
        };
        let unknown = event.listed(Kind::Args).into_iter().find_map(|argument| {
            let is_named = argument.kind() == Kind::Labelled;
            let name = if is_named { argument.part(0).word().into() } else { self.variable(&argument, &[])? };
            let message = unknown_name(
                &format!("field of `{}` called", meaning.acts[act]),
                &name,
                fields.iter().copied(),
            );
            (name != "_" && !fields.contains(&name.as_str())).then_some((argument, message))
        });
        unknown.map_or(Some(()), |(argument, message)| self.error(&argument, message))
    }

    pub(super) fn reason(&mut self, node: &Node) -> Option<Option<String>> {
        let Some(written) = node.inside(Kind::Reason) else { return Some(None) };
        match self.value(&written)? {
            Value::Str(text) => Some(Some(text.to_string())),
            _ => self.error(&written, "expected a text that says what is wrong"),
        }
    }

    /// The comparisons with other values are left for the caller, since they may use names that are bound later.
    fn pattern(&mut self, node: &Node, variables: &mut Vec<String>) -> Option<(Pattern, Vec<(usize, Node)>)> {
        let (act, mut ends) = (self.act(&node.child(Kind::Name)?), node.listed(Kind::Ends).into_iter());
        let (from, to) = (self.party(ends.next(), variables), self.party(ends.next(), variables));
        let (mut fields, mut compared) = (Vec::new(), Vec::new());
        if let Some(typed) = node.listed(Kind::Args).iter().find(|own| own.kind() == Kind::Typed) {
            let help =
                format!("to compare the field, write `{} = {}`", typed.part(0).text(), typed.part(1).text());
            return self.lowering.fail(typed, "a rule's event has no types, so `:` cannot stand here", help);
        }
        self.check_wired(node, act)?;
        let role = |party: &Party| {
            let is_it = |own: &String| matches!(party, Party::Named(name) if name == own);
            self.meaning.roles.iter().position(is_it).map(RoleId::new)
        };
        let roles = [&from, &to].map(role);
        for (position, argument) in
            node.listed(Kind::Args).into_iter().enumerate().filter(|(_, own)| !own.is_keyword("_"))
        {
            let value = if argument.kind() == Kind::Labelled { argument.part(1) } else { argument.clone() };
            let name = self.variable(&value, variables);
            let signature = self.signatures.get(&act).filter(|_| self.wired_fields(act).is_none());
            let (field, access) = match (argument.kind(), signature, &name) {
                (Kind::Labelled, ..) => {
                    (intern(&mut self.meaning.fields, argument.part(0).word()), Access::Label)
                }
                (_, Some(_), Some(name))
                    if let Some(same) =
                        self.declared_fields(act).find(|own| self.meaning.fields[*own] == *name) =>
                {
                    (same, Access::OwnName)
                }
                (_, Some(declared), _) if position < declared.len() => {
                    let field = declared[position];
                    name.iter().for_each(|name| self.doubt_position(node, act, position, name));
                    (field, Access::Position)
                }
                (.., Some(name)) => (intern(&mut self.meaning.fields, name), Access::OwnName),
                (_, Some(_), _) => {
                    return self.error(&argument, format!("`{}` has no field here", self.meaning.acts[act]));
                }
                (_, None, None) => {
                    return self.lowering.fail(
                        &argument,
                        "it is not clear which field this is",
                        "name it, as in `status = \"failed\"`",
                    );
                }
            };
            self.check_shapes(&argument, (act, roles), field, access);
            if name.is_none() {
                variables.push(String::new());
                compared.push((variables.len() - 1, value));
            }
            let variable = name.map_or(variables.len().saturating_sub(1), |name| intern(variables, &name));
            self.note_join(&argument, variable, act, field);
            fields.push((field, variable));
        }
        let time = node.inside(Kind::At).map(|name| intern(variables, name.word()));
        let pattern = Pattern { act, from, to, fields, time, guard: None };
        self.doubt_names(node, &pattern);
        Some((pattern, compared))
    }

    /// The patterns of a trigger or an expectation, and its guard.
    fn patterns(&mut self, node: &Node, variables: &mut Vec<String>) -> Option<(Vec<Pattern>, Option<Calc>)> {
        let found: Vec<_> = node
            .all(Kind::Event)
            .iter()
            .map(|event| self.pattern(event, variables))
            .collect::<Option<_>>()?;
        let finish = |(mut pattern, compared): (Pattern, Vec<(usize, Node)>)| {
            for (variable, value) in compared {
                let (field, wanted) = (Calc::Variable(variable), self.calc(&value, variables)?);
                self.check_comparison(&value, "==", [(&value, &field), (&value, &wanted)])?;
                let test = Calc::apply(Operator::Equal, field, wanted);
                pattern.guard = Some(Calc::apply(
                    Operator::And,
                    pattern.guard.unwrap_or(Calc::Constant(Datum::Bool(true))),
                    test,
                ));
            }
            Some(pattern)
        };
        let patterns = found.into_iter().map(finish).collect::<Option<_>>()?;
        Some((
            patterns,
            node.inside(Kind::Guard).map_or(Some(None), |guard| self.calc(&guard, variables).map(Some))?,
        ))
    }

    /// The body has so many variables, and perhaps a single event, after which in time is also after it in the log.
    fn expectation(
        &mut self,
        node: &Node,
        alternative: usize,
        variables: &mut Vec<String>,
        (in_body, is_single): (usize, bool),
    ) -> Option<Expectation> {
        let first = variables.len();
        let (patterns, guard) = self.patterns(node, variables)?;
        let lacks = |variable: &usize| {
            *variable >= in_body && patterns.iter().any(|own| !variables_of(own).contains(variable))
        };
        if let Some(variable) = guard.iter().flat_map(Calc::variables).find(lacks) {
            return self.error(node, format!("not every event here binds `{}`", variables[variable]));
        }
        // Its own names end with it; the spaces keep them from being found again.
        variables[first..].iter_mut().for_each(|name| name.push(' '));
        let time = patterns[0]
            .time
            .filter(|time| *time >= in_body && patterns.iter().all(|own| own.time == Some(*time)));
        let is_after = |conjunct: &Calc| matches!(conjunct, Calc::Apply(Operator::Less, parts) if matches!(**parts, [Calc::Variable(_), Calc::Variable(own)] if Some(own) == time));
        let is_timed = time.is_some_and(|time| guard.iter().any(|guard| guard.variables().contains(&time)));
        let is_later = !is_timed
            || node.has_token("eventually")
            || is_single && guard.iter().flat_map(Calc::conjuncts).any(is_after);
        let direction = match node.has_token("earlier") {
            true => Direction::Earlier,
            false => {
                if is_later {
                    Direction::Later
                } else {
                    Direction::Either
                }
            }
        };
        let within = node
            .inside(Kind::Deadline)
            .map_or(Some(None), |limit| self.lowering.duration(&limit).map(Some))?;
        let (is_negative, once) = (node.has_token("never"), node.has_token("once"));
        let deadlines = time.map_or(Vec::new(), |time| deadlines(&guard, time, in_body));
        Some(Expectation {
            patterns,
            direction,
            is_negative,
            once,
            within,
            guard,
            deadlines,
            alternative,
            text: heading(node),
        })
    }

    pub(super) fn rule(&mut self, node: &Node) -> Option<()> {
        let (trigger, mut variables, mut head) =
            (node.child(Kind::Trigger)?, Vec::new(), Vec::<Expectation>::new());
        if node.descendants().filter(|part| part.kind() == Kind::Event).count() > MAX_PATTERNS {
            return self.error(&node.part(0), format!("a rule has at most {MAX_PATTERNS} events"));
        }
        self.variable_types.clear();
        let (body, guard) = self.patterns(&trigger, &mut variables)?;
        self.doubt_counting(&trigger, &body);
        let in_body = variables.len();
        for (alternative, group) in node.all(Kind::Alternative).iter().enumerate() {
            let first = variables.len();
            for written in group.children() {
                let before = variables.len();
                head.push(self.expectation(
                    &written,
                    alternative,
                    &mut variables,
                    (in_body, body.len() == 1),
                )?);
                if let Some(name) = variables[before..]
                    .iter()
                    .find(|name| name.len() > 1 && variables[first..before].contains(name))
                {
                    let help = "bind it before `=>`, or make the second expectation a rule of its own";
                    return self.lowering.fail(
                        &written,
                        format!("two expectations share the new name `{}`", name.trim_end()),
                        help,
                    );
                }
            }
        }
        let patterns = || body.iter().chain(head.iter().flat_map(|own| &own.patterns));
        let is_time = |variable| patterns().any(|own| own.time == Some(variable));
        let key: Vec<usize> = (0..in_body)
            .filter(|own| !is_time(*own) && patterns().all(|pattern| variables_of(pattern).contains(own)))
            .collect();
        let ends = patterns().flat_map(|own| [&own.from, &own.to]);
        let agents =
            ends.filter_map(|own| if let Party::Variable(own) = own { Some(*own) } else { None }).collect();
        if let Some(name) =
            node.listed(Kind::Per).iter().find(|name| key.iter().all(|own| variables[*own] != name.word()))
        {
            return self.error(name, format!("every event of the rule must have `{}`", name.word()));
        }
        let (name, spans_conversations) = (node.part(0).word().into(), node.child(Kind::Per).is_some());
        let reason = self.reason(node)?;
        self.doubt_lone_names(node);
        let mut rule = Rule {
            is_advice: node.word() == "prefer",
            reason,
            is_standard: self.lowering.compiler.sources[node.span().file.index()].is_standard(),
            name,
            variables,
            key,
            agents,
            spans_conversations,
            body,
            guard,
            head,
            text: heading(&trigger),
        };
        rule.name_agents(&self.meaning);
        self.meaning.rules.push(rule);
        Some(())
    }
}
