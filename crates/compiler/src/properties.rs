//! Chooses the system, and turns formulas into questions about it.
//!
//! A formula is split at its temporal operators. Each part without one becomes a routine, so `&&` and
//! `->` guard what follows them, as in any expression.

use colloquy_logic::{Formula, Question};
use colloquy_model::diagnostic::{FileId, Span, unknown_name};
use colloquy_model::kernel::{Atom, Firing, Marking, RoutineId, Value, evaluate};
use colloquy_syntax::{Kind, Node, connective, parse_formula};

use crate::agents::library::has_agents;
use crate::body::{Body, Quantified};
use crate::items::Item;
use crate::types::Ty;
use crate::{
    AGENT_CHECKS, BUILT_IN_CHECKS, Compiler, EFFECTIVE, Form, Options, Program, Property, SINCERE, Source,
    Variation,
};

const MAX_CONDITIONS: usize = 100_000;

struct Lowering<'a> {
    compiler: &'a mut Compiler,
    system: usize,
    /// `None` if the model has errors, so that formulas are only checked.
    initial: Option<&'a Marking>,
    quantified: Vec<Quantified>,
    conditions: usize,
    /// Whether the system watches messages for their effects.
    observes: bool,
}

impl Compiler {
    pub fn program(&mut self, options: Options) -> Option<Program> {
        let is_system = |class: &usize| {
            self.classes[*class].node.kind() == Kind::System
                && self.classes[*class].node.span().file == FileId(0)
        };
        let systems: Vec<usize> = (0..self.classes.len()).filter(is_system).collect();
        let chosen = self.choose_system(&systems, options.system);
        for class in 0..self.classes.len() {
            let node = self.classes[class].node.clone();
            if node.kind() == Kind::System {
                self.check_concrete(&node.part(0), class);
            } else if let Some(property) =
                node.listed(Kind::Members).iter().find(|member| member.kind() == Kind::Property)
            {
                self.error_with_help(
                    property.span(),
                    "a property belongs in a system",
                    "in a body, use `assert`".to_owned(),
                );
            }
        }
        // The properties were checked with the system as it is written.
        let has_properties = self.subject.is_none();
        let all = self.names_of(&systems);
        for system in systems.into_iter().filter(|system| Some(*system) != chosen && has_properties) {
            Lowering::new(self, system, None).properties(Vec::new());
        }
        let shared: Vec<Node> =
            self.modules[0].root.children().filter(|item| item.kind() == Kind::Property).collect();
        let Some(system) = chosen else {
            if let Some(property) = shared.first().filter(|_| !self.has_errors()) {
                self.error(property.span(), "this file has no system for the property to be about");
            }
            return None;
        };
        (self.model.system, self.model.start) = (self.classes[system].net, self.classes[system].create);
        let is_run = matches!(options.variation, Variation::Run { .. });
        let initial = || if is_run { Ok(Marking::default()) } else { Marking::initial(&self.model) };
        let initial = (!self.has_errors()).then(initial);
        let initial =
            initial.and_then(|initial| initial.map_err(|fault| self.error(fault.span, fault.message)).ok());
        let mut lowering = Lowering::new(self, system, initial.as_ref().filter(|_| !is_run));
        lowering.observes = options.variation == Variation::Effects;
        let properties = if has_properties { lowering.properties(shared) } else { Vec::new() };
        let formulas: Vec<_> = options.formulas.iter().map(|text| lowering.lone_formula(text)).collect();
        let stated = properties
            .iter()
            .filter_map(|own| if let Form::Formula(asked) = &own.form { Some(asked) } else { None });
        let conditions =
            Vec::from_iter(stated.chain(formulas.iter().flatten()).flat_map(|own| own.leaves(Atom::routine)));
        self.check_port_uses();
        if !self.has_errors() {
            self.refuse_asked_externs(&conditions);
        }
        let (initial, formulas) =
            (initial.filter(|_| !self.has_errors())?, formulas.into_iter().collect::<Option<_>>()?);
        Some(Program {
            systems: all,
            subject: self.subject_place(system),
            has_agents: self.has_agents(Some(&initial)),
            society: self.society(),
            interface: self.interface(system),
            usage: self.usage(),
            model: std::mem::take(&mut self.model),
            initial,
            properties,
            formulas,
        })
    }

    /// A file that has only stacks of tiers loads the library too.
    fn has_agents(&self, initial: Option<&Marking>) -> bool {
        let mut own = self.modules.iter().filter(|module| !self.is_library(module.root.span().file));
        own.any(|module| has_agents(&module.root))
            || initial
                .is_none_or(|initial| initial.instances().any(|instance| self.model[instance.net()].is_agent))
                && self.agents.is_loaded()
    }

    fn names_of(&self, systems: &[usize]) -> Vec<String> {
        systems.iter().map(|system| self.classes[*system].name.clone()).collect()
    }

    fn choose_system(&mut self, systems: &[usize], wanted: Option<&str>) -> Option<usize> {
        let names = self.names_of(systems);
        let Some(wanted) = wanted else { return systems.first().copied() };
        let position = names.iter().position(|name| name == wanted);
        if position.is_none() {
            let file = self.add_source(Source { name: "--system".into(), text: wanted.into() });
            let message = unknown_name("system", wanted, names.iter().map(String::as_str));
            self.error(Span { file, start: 0, end: wanted.len() as u32 }, message);
        }
        position.map(|at| systems[at])
    }
}

/// Whether the formula says more than one routine can.
fn is_temporal(node: &Node) -> bool {
    let is_field = node.kind() == Kind::Field;
    node.kind() == Kind::Temporal
        || node.is_keyword("deadlock")
        || !is_field && node.children().any(|child| is_temporal(&child))
}

impl<'a> Lowering<'a> {
    fn new(compiler: &'a mut Compiler, system: usize, initial: Option<&'a Marking>) -> Self {
        Self { compiler, system, initial, quantified: Vec::new(), conditions: 0, observes: false }
    }

    /// The formulas of `sincere` and `effective`.
    fn compliance(&mut self) -> [Form; 2] {
        let [insincere, awaiting, completed] = ["is_insincere_", "is_awaiting_", "has_completed_"]
            .map(|port| Formula::Atom(Atom::Holds(Body::forum_condition(self.compiler, self.system, port))));
        let [sometime, never] = [("F", completed), ("AG", !insincere)]
            .map(|(operator, inner)| Formula::apply(operator, vec![inner]));
        [never, Formula::apply("F", vec![awaiting]).implies(sometime)]
            .map(|formula| Form::Formula(Question::of(&formula).expect("one is CTL and one is LTL")))
    }

    fn built_in(&mut self, declared: &[Node]) -> Vec<Property> {
        let (agents, node) = (&self.compiler.agents, self.compiler.classes[self.system].node.clone());
        let has_semantics = agents.semantics.is_some_and(|(system, _)| system == node.span())
            || node.listed(Kind::Members).iter().any(|member| member.kind() == Kind::Adheres);
        let more =
            usize::from(self.compiler.has_agents(self.initial)) + usize::from(!agents.played.is_empty());
        let known = BUILT_IN_CHECKS[..1].iter().chain(&AGENT_CHECKS[..more]);
        let mut checks: Vec<(&str, Form)> = known.map(|name| (*name, Form::BuiltIn)).collect();
        if has_semantics {
            let [sincere, effective] = self.compliance();
            let is_asked = declared.iter().any(|own| own.part(0).word() == EFFECTIVE);
            checks.push((SINCERE, sincere));
            checks.extend(if self.observes {
                Some((EFFECTIVE, effective))
            } else {
                is_asked.then_some((EFFECTIVE, Form::Effects))
            });
        }
        checks.push((BUILT_IN_CHECKS[1], Form::BuiltIn));
        checks
            .into_iter()
            .map(|(name, form)| Property { name: name.into(), form, expected_to_fail: false })
            .collect()
    }

    fn properties(&mut self, shared: Vec<Node>) -> Vec<Property> {
        let members = self.compiler.classes[self.system].node.listed(Kind::Members);
        let declared: Vec<Node> =
            members.into_iter().filter(|member| member.kind() == Kind::Property).chain(shared).collect();
        let (mut properties, mut names) = (self.built_in(&declared), rustc_hash::FxHashSet::default());
        let checks: Vec<String> = properties.iter().map(|check| check.name.clone()).collect();
        for node in declared {
            let (name, expected_to_fail) = (node.part(0), node.has_token("fails"));
            let built_in = checks.iter().position(|check| *check == name.word());
            if !names.insert(name.word().to_owned()) && name.kind() == Kind::Name {
                self.compiler.error(name.span(), format!("`{}` is declared twice", name.word()));
            }
            match (node.inside(Kind::Initial), built_in) {
                (None, Some(check)) => properties[check].expected_to_fail = expected_to_fail,
                (None, None) if [SINCERE, EFFECTIVE].contains(&name.word()) => self.compiler.error_with_help(
                    name.span(),
                    format!("`{}` needs a semantics", name.word()),
                    "add `use std::acl` to the file, and `semantics Fipa` to the system".to_owned(),
                ),
                (None, None) => self.compiler.error(
                    name.span(),
                    unknown_name("built-in check", name.word(), checks.iter().map(String::as_str)),
                ),
                (Some(_), Some(_)) => self.compiler.error(
                    name.span(),
                    format!("`{}` is a built-in check; choose another name", name.word()),
                ),
                (Some(sides), None) if sides.kind() == Kind::Refines => {
                    Body::check_sides(self.compiler, self.system, &sides);
                    let plain =
                        |side| sides.part(side).text().split_whitespace().collect::<Vec<_>>().join(" ");
                    let form = Form::Refinement([0, 1].map(plain));
                    properties.push(Property { name: name.word().into(), form, expected_to_fail });
                }
                (Some(formula), None) => {
                    let question = self.question(&formula);
                    if expected_to_fail && matches!(question, Some(Question::Bound(_))) {
                        self.compiler.error(name.span(), "a bound is a number, and cannot fail");
                    }
                    let form = question.map_or(Form::BuiltIn, Form::Formula);
                    properties.push(Property { name: name.word().into(), form, expected_to_fail });
                }
            }
        }
        properties
    }

    fn lone_formula(&mut self, text: &str) -> Option<Question<Atom, RoutineId>> {
        let file = self.compiler.add_source(Source { name: "--formula".into(), text: text.into() });
        let parsed = parse_formula(text, file);
        let is_sound = parsed.errors.is_empty();
        self.compiler.diagnostics.extend(parsed.errors);
        is_sound.then(|| self.question(&parsed.root.part(0)))?
    }

    fn question(&mut self, node: &Node) -> Option<Question<Atom, RoutineId>> {
        let node = node.unwrapped();
        if node.kind() == Kind::Call
            && node.part(0).is_keyword("bound")
            && let [quantity] = &node.listed(Kind::Args)[..]
        {
            return Some(Question::Bound(Body::query(self.compiler, self.system, &[], quantity, &Ty::Int)));
        }
        self.conditions = 0;
        self.compiler.diagnostics.extend(colloquy_syntax::formula_warnings(&node));
        Question::of(&self.formula(&node)?).map_err(|message| self.compiler.error(node.span(), message)).ok()
    }

    fn formula(&mut self, node: &Node) -> Option<Formula<Atom>> {
        let node = node.unwrapped();
        self.conditions += 1;
        if self.conditions == MAX_CONDITIONS {
            self.compiler
                .error(node.span(), format!("this formula expands to more than {MAX_CONDITIONS} parts"));
        }
        match connective(&node) {
            _ if self.conditions >= MAX_CONDITIONS => None,
            _ if node.is_keyword("deadlock")
                && self.compiler.classes[self.system].fields.contains_key("deadlock") =>
            {
                self.compiler.error(
                    node.span(),
                    "in a property, `deadlock` says that nothing can move; rename the system's own",
                );
                None
            }
            _ if node.is_keyword("deadlock") => Some(Formula::Atom(Atom::Dead)),
            Some(operator) if self.is_mistaken_for_operator(&node) => {
                let message = format!(
                    "in a property, `{operator}` is a temporal operator, and not what is declared so"
                );
                self.compiler.error_with_help(
                    node.span(),
                    message,
                    "rename that, or put it in backticks".to_owned(),
                );
                None
            }
            Some(operator) if is_temporal(&node) => {
                let operands: Vec<_> = node.children().map(|operand| self.formula(&operand)).collect();
                Some(Formula::apply(operator, operands.into_iter().collect::<Option<_>>()?))
            }
            _ if node.kind() == Kind::Quantifier && is_temporal(&node) => self.expand(&node),
            _ => Some(Formula::Atom(Atom::Holds(Body::query(
                self.compiler,
                self.system,
                &self.quantified,
                &node,
                &Ty::Bool,
            )))),
        }
    }

    /// `F(x)` may be meant as a call, or as a place's token.
    fn is_mistaken_for_operator(&self, node: &Node) -> bool {
        let name = node.word();
        let is_declared = || {
            let class = &self.compiler.classes[self.system];
            class.fields.contains_key(name)
                || class.operations.contains_key(name)
                || matches!(self.compiler.find_name(node.span().file, name), Ok(Some(Item::Function(_))))
        };
        let has_parenthesis =
            || node.text().strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with('('));
        node.kind() == Kind::Temporal && is_declared() && has_parenthesis()
    }

    /// A quantifier around a temporal operator becomes one copy of its body for each value.
    fn expand(&mut self, node: &Node) -> Option<Formula<Atom>> {
        let Some(name) = node.part(0).simple_name() else {
            self.compiler
                .error(node.part(0).span(), "a quantifier around a temporal operator binds a single name");
            return None;
        };
        let (routine, ty) =
            Body::fixed_collection(self.compiler, self.system, &self.quantified, &node.part(1));
        let model = &self.compiler.model;
        let found = self.initial.filter(|_| !self.compiler.has_errors());
        let found = found.map(|mut initial| {
            evaluate(model, &mut initial, Firing::of_routine(model, routine, &model.root()))
        });
        let values = found
            .and_then(|found| found.map_err(|fault| self.compiler.error(fault.span, fault.message)).ok());
        let values: Vec<Value> = values.map_or(Vec::new(), |values| values.parts().to_vec());
        // Without values, the body is still checked once.
        let mut copy = |value: Option<Value>| {
            self.quantified.push(Quantified { name: name.clone(), ty: ty.clone(), value });
            let body = self.formula(&node.part(2));
            self.quantified.pop();
            body
        };
        if values.is_empty() {
            return copy(None).map(|_| Formula::Bool(node.word() == "forall"));
        }
        let parts = values.into_iter().map(|value| copy(Some(value))).collect::<Option<_>>()?;
        Some(if node.word() == "forall" { Formula::And(parts) } else { Formula::Or(parts) })
    }
}
