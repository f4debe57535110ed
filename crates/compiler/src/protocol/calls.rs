//! Nested protocols. A call is inlined, unless the protocol calls itself.

use colloquy_model::kernel::Value;
use colloquy_model::protocol::{Call, Flow, Name, Participant, Procedure, ProcedureId, SiteId, VarId, Work};
use colloquy_syntax::{Kind, Node};

use super::cast::roles_of;
use super::{Acts, Entry, Frame, Lowering, is_heading};
use crate::items::Item;
use crate::types::{Ty, counted};

const MAX_DEPTH: usize = 64;

/// A protocol that calls itself, with its roles and templates filled in.
pub struct Instance {
    key: (colloquy_model::diagnostic::Span, Vec<Participant>, Vec<Ty>, Acts),
    id: ProcedureId,
    /// The variable of each parameter, and who knows it.
    parameters: Vec<(VarId, Vec<Participant>)>,
    /// The position and the value of each duration that is a constant, as deadlines need it to be.
    fixed: Vec<(usize, Value)>,
}

impl Lowering<'_> {
    /// With no caller, each parameter has its default, or else any value.
    pub(super) fn unbound(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        for parameter in node.listed(Kind::Params) {
            let entry = self.free_parameter(&parameter, flows);
            self.bind(&parameter.part(0), entry.unwrap_or(Entry::Broken));
        }
        let site = self.site(node);
        self.enter(self.frame.clone(), site, flows).map(drop)
    }

    fn free_parameter(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<Entry> {
        let ty = self.type_of(&node.part(1))?;
        if let Some(default) = node.inside(Kind::Initial) {
            return Some(Entry::Constant(self.constant(&default, &ty)?, ty));
        }
        let ((var, _, assumed), name) = (self.sampled(node)?, node.part(0).word().to_owned());
        let Some(role) = node.inside(Kind::At) else {
            let value = self.made.protocol[var].domain[0].clone();
            let shown = colloquy_model::kernel::Names::plain(&self.compiler.model).show(&value);
            self.assume("values", format!("`{name}` is {shown}"));
            return Some(Entry::Constant(value, ty));
        };
        assumed.into_iter().for_each(|text| self.assume("values", text));
        let (who, site) = (self.agent(&role)?, self.site_with(node, format!("is given {name}")));
        let own = &mut self.made.protocol[site];
        (own.fields, own.is_implied) = (vec![name], true);
        flows.push(self.local(site, who, vec![Work::Choose(Name::of(var), None)]));
        Some(self.bound_value(var, &ty, &[who]))
    }

    fn callee(&mut self, call: &Node) -> Option<Node> {
        let path = call.part(0).part(0);
        match self.compiler.resolve(&path, "protocol", |_| Vec::new())? {
            Item::Protocol(index) if self.compiler.items.protocols[index].child(Kind::Extends).is_some() => {
                self.error(
                    &path,
                    "only the outermost protocol may have a meaning; name the one that this extends",
                )
            }
            Item::Protocol(index) => {
                Some(self.compiler.items.protocols[index].clone()).filter(|node| !node.contains(Kind::Error))
            }
            _ => self.error(&path, format!("`{}` is not a protocol", path.text())),
        }
    }

    /// The protocols that it calls, and that they call.
    pub(super) fn reached_from(&mut self, protocol: &Node) -> Vec<Node> {
        let (mut reached, mut next) = (Vec::<Node>::new(), 0usize);
        while let Some(caller) = next.checked_sub(1).map_or(Some(protocol), |last| reached.get(last)).cloned()
        {
            for callee in caller
                .descendants()
                .filter(|node| node.kind() == Kind::Do)
                .filter_map(|call| self.callee(&call))
            {
                reached.extend(reached.iter().all(|other| other.span() != callee.span()).then_some(callee));
            }
            next += 1;
        }
        reached
    }

    fn fill_template(&mut self, written: &Node, frame: &mut Frame) -> Option<()> {
        let (formals, actuals) =
            (frame.node.listed(Kind::Generics), written.children().skip(1).collect::<Vec<_>>());
        if formals.len() != actuals.len() {
            let wanted = counted(formals.len(), "argument");
            return self.error(
                written,
                format!("`{}` takes {wanted} in `<...>`, not {}", written.part(0).text(), actuals.len()),
            );
        }
        frame.types.clear();
        for (formal, actual) in formals.iter().zip(&actuals) {
            let listed =
                if actual.kind() == Kind::Set { actual.children().collect() } else { vec![actual.clone()] };
            let act = |node: &Node| {
                node.child(Kind::Path).filter(|path| path.simple_name().is_some()).map(|path| path.part(0))
            };
            match (formal.kind(), listed.iter().map(act).collect::<Option<Vec<Node>>>()) {
                (Kind::ActParam, Some(names)) if !names.is_empty() => {
                    let acts = names.iter().flat_map(|name| self.acts_named(name)).collect();
                    frame.acts.push((formal.part(0).word().into(), acts));
                }
                (Kind::ActParam, _) => {
                    return self.error(actual, "expected an act, or a set of them such as `{agree, refuse}`");
                }
                _ if actual.kind() == Kind::Set => return self.error(actual, "expected a type"),
                _ => frame.types.push(self.type_of(actual)?),
            }
        }
        Some(())
    }

    /// The argument for each role and then each parameter, by position or by label.
    fn line_up(&mut self, call: &Node, formals: &[Node]) -> Option<Vec<Option<Node>>> {
        let (mut slots, names) =
            (vec![None; formals.len()], formals.iter().map(|formal| formal.part(0)).collect::<Vec<_>>());
        for (index, argument) in call.listed(Kind::Args).into_iter().enumerate() {
            let label = (argument.kind() == Kind::Labelled).then(|| argument.part(0));
            let slot = label
                .as_ref()
                .map_or(Some(index), |label| names.iter().position(|name| name.word() == label.word()));
            match slot.and_then(|slot| slots.get_mut(slot)).filter(|slot| slot.is_none()) {
                Some(slot) => *slot = Some(if label.is_some() { argument.part(1) } else { argument }),
                None => {
                    let help = format!(
                        "it takes `{}`",
                        names.iter().map(Node::word).collect::<Vec<_>>().join("`, `")
                    );
                    return self.fail(&argument, "no role or parameter is left for this argument", help);
                }
            }
        }
        Some(slots)
    }

    /// A role that is not named is played by the caller's role of the same name.
    fn cast(&mut self, call: &Node, role: &Node, actual: Option<&Node>) -> Option<Entry> {
        let name = role.part(0);
        if actual.is_none() && self.lookup(name.word()).is_none() {
            return self.fail(
                call,
                format!("nobody plays `{}` here", name.word()),
                format!("add `{}: ...`", name.word()),
            );
        }
        match (role.child(Kind::Size), actual.unwrap_or(&name)) {
            (_, actual) if !matches!(actual.kind(), Kind::Name | Kind::Path) => {
                self.error(actual, "expected the name of a role")
            }
            (Some(_), actual) => self.set(actual).map(Entry::Set),
            (None, actual) => self.agent(actual).map(Entry::Agent),
        }
    }

    /// Does something in another frame than the one at hand.
    pub(super) fn inside<T>(&mut self, frame: &mut Frame, work: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.frame, frame);
        let result = work(self);
        std::mem::swap(&mut self.frame, frame);
        result
    }

    /// Returns the result, if the protocol has one.
    pub(super) fn call(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<Option<Entry>> {
        let callee = self.callee(node)?;
        let (mut frame, statements) = (Frame::of(&callee), callee.listed(Kind::Block));
        if statements.iter().any(|own| own.kind() == Kind::Roles && own.child(Kind::Block).is_some()) {
            return self.error(node, "a protocol that is given role by role cannot be nested");
        }
        if statements.iter().any(super::meaning::is_declaration) {
            return self.fail(
                node,
                "a protocol with facts, actions or rules cannot be nested",
                "declare those in the outermost one",
            );
        }
        if self.depth >= MAX_DEPTH {
            return self.error(node, format!("protocols are nested more than {MAX_DEPTH} deep here"));
        }
        self.fill_template(&node.part(0), &mut frame)?;
        let (roles, parameters) = (roles_of(&statements), callee.listed(Kind::Params));
        let arguments = self.line_up(node, &[roles.clone(), parameters.clone()].concat())?;
        for (role, actual) in roles.iter().zip(&arguments) {
            let entry = self.cast(node, role, actual.as_ref())?;
            let (own, bounds) = (entry.role()?, role.inside(Kind::Size));
            self.made.protocol[own].may_crash |= role.has_token("crash");
            let bounds = bounds.and_then(|bounds| {
                self.inside(&mut Frame::of(&callee), |callee| callee.bounds(&bounds, u32::MAX))
            });
            if let Some((size, (least, most))) = self.made.protocol[own].size.zip(bounds) {
                if !(least..=most.unwrap_or(size)).contains(&size) {
                    return self
                        .error(node, format!("`{}` cannot have {size} members there", role.part(0).word()));
                }
                let sizes = &mut self.made.protocol[own].cardinality;
                *sizes = (sizes.0.max(least), sizes.1.into_iter().chain(most).min());
            }
            frame.names.push((role.part(0).word().into(), entry));
        }
        for (parameter, actual) in parameters.iter().zip(&arguments[roles.len()..]) {
            let (name, ty) =
                (parameter.part(0), self.inside(&mut frame, |callee| callee.type_of(&parameter.part(1)))?);
            let entry = match (actual, parameter.inside(Kind::Initial)) {
                (Some(actual), _) => {
                    let at = parameter
                        .inside(Kind::At)
                        .map(|role| self.inside(&mut frame, |callee| callee.agent(&role)));
                    let value = self.expression(actual, Some(&ty))?;
                    self.settled(actual, &value, at.map_or(Some(None), |who| who.map(Some))?, flows)?
                }
                (None, Some(default)) => {
                    Entry::Constant(self.inside(&mut frame, |callee| callee.constant(&default, &ty))?, ty)
                }
                (None, None) => {
                    return self.error(
                        node,
                        format!("`{}` needs a value for `{}`", callee.part(0).word(), name.word()),
                    );
                }
            };
            frame.names.push((name.word().into(), entry));
        }
        let (site, mut inner) = (self.site(node), Vec::new());
        self.depth += 1;
        let result = self.enter(frame, site, &mut inner);
        self.depth -= 1;
        flows.push(Flow::Titled { site, is_nested: true, body: Flow::Seq(inner).into() });
        result
    }

    fn enter(&mut self, mut frame: Frame, site: SiteId, flows: &mut Vec<Flow>) -> Option<Option<Entry>> {
        let (node, mut result) = (frame.node.clone(), None);
        if self.reached_from(&node).iter().any(|callee| callee.span() == node.span()) {
            if let Some(returns) = node.child(Kind::Returns) {
                return self.error(&returns, "a protocol that calls itself cannot have a result");
            }
            return self.recursion(frame, site).map(|call| flows.push(Flow::Call(call))).map(|()| None);
        }
        if let Some(written) = node.inside(Kind::Returns) {
            let (ty, who) =
                self.inside(&mut frame, |callee| callee.type_of(&written).zip(callee.actor(&node, None)))?;
            let var = self.variable(&format!("the result of {}", node.part(0).word()), Value::Unit);
            self.made.protocol[var].escapes = true;
            result = Some(self.bound_value(var, &ty, &[who]));
            frame.result = Some((var, ty, who));
        }
        flows.push(self.inside(&mut frame, Self::body)?);
        Some(result)
    }

    /// A nested protocol starts with all the members of its sets, and those that it drops come back after it.
    fn body(&mut self) -> Option<Flow> {
        let (end, node) = (self.label(), self.frame.node.clone());
        self.frame.end = Some(end);
        let statements = node.listed(Kind::Block).into_iter().filter(|statement| !is_heading(statement));
        let facts = self.knowledge.facts.len();
        let body = self.open(|lowering, flows| {
            let is_called = lowering.depth > 0 || !lowering.procedures.is_empty();
            for (_, entry) in lowering.frame.names.iter().filter(|_| is_called) {
                if let Entry::Set(role) = entry {
                    lowering.declared.push(lowering.made.protocol[*role].present);
                }
            }
            lowering.statements(statements, flows)
        })?;
        // What it tells its roles they still know afterwards, unless it may end before it has.
        if !body.jumps().is_empty() || !self.procedures.is_empty() {
            self.knowledge.facts.truncate(facts);
        }

        if self.frame.result.is_some() && body.can_end(&self.made.protocol) {
            return self.error(&node.part(0), "this protocol can end without `return`");
        }
        Some(Flow::Catch(end, body.into()))
    }

    /// The body is written out once, for its first call, and a later one must fit that.
    fn check_recursion(&mut self, instance: usize, given: &[(String, Entry)], site: SiteId) {
        let (Instance { id, fixed, .. }, span) = (&self.procedures[instance], self.made.protocol[site].span);
        if self.guarded.len() > self.made.protocol[*id].guarded {
            let help = "move the call behind the block, or into its `else`".to_owned();
            self.compiler.error_with_help(
                span,
                "a protocol cannot call itself inside `within` or `try`",
                help,
            );
        }
        for (at, first) in fixed {
            if !matches!(&given[*at].1, Entry::Constant(value, _) if value == first) {
                let message = format!("the duration `{}` must be the same in each call", given[*at].0);
                self.compiler.error_with_help(span, message, "count the rounds with a number".to_owned());
            }
        }
    }

    fn recursion(&mut self, mut frame: Frame, site: SiteId) -> Option<Call> {
        let everyone = frame.names.iter().filter_map(|(_, entry)| entry.cast());
        let (cast, node): (Vec<Participant>, _) = (everyone.collect(), frame.node.clone());
        let (key, first) = ((node.span(), cast.clone(), frame.types.clone(), frame.acts.clone()), cast.len());
        let given: Vec<(String, Entry)> = frame.names.split_off(first);
        self.made.protocol.works_on_keys |= given.iter().any(|(_, entry)| matches!(entry, Entry::Key(_)));
        let known = |lowering: &Self, entry: &Entry, who| match entry {
            Entry::Constant(value, _) => Some(colloquy_model::protocol::Operand::Value(value.clone())),
            Entry::Key(key) => Some(colloquy_model::protocol::Operand::Value(Value::Int(*key))),
            Entry::Value(value, _) => lowering.knowledge.of(*value, who).cloned(),
            _ => None,
        };
        let running = self.procedures.iter().position(|instance| instance.key == key);
        if running.is_none() {
            let (id, first_var) = (
                ProcedureId::new(self.made.protocol.procedures.len()),
                VarId::new(self.made.protocol.variables.len()),
            );
            let (guarded, bound) = (self.guarded.len(), self.bound.len());
            self.made.protocol.procedures.push(Procedure {
                body: Flow::default(),
                first_var,
                guarded,
                bound,
            });
            let (mut parameters, mut fixed) = (Vec::new(), Vec::new());
            for ((name, entry), written) in given.iter().zip(node.listed(Kind::Params)) {
                let ty = entry.ty()?;
                let at = written
                    .inside(Kind::At)
                    .and_then(|role| self.inside(&mut frame, |callee| callee.agent(&role)));
                let knows =
                    |who: &Participant| at.is_none_or(|at| at == *who) && known(self, entry, *who).is_some();
                let (knowers, var) = (
                    cast.iter().copied().filter(knows).collect::<Vec<_>>(),
                    self.variable(name, Value::Unit),
                );
                let inside = match entry {
                    Entry::Constant(value, Ty::Duration) => {
                        fixed.push((parameters.len(), value.clone()));
                        entry.clone()
                    }
                    _ => self.bound_value(var, &ty, &knowers),
                };
                frame.names.push((name.clone(), inside));
                parameters.push((var, knowers));
            }
            self.procedures.push(Instance { key, id, parameters, fixed });
            self.made.protocol[id].body = self.inside(&mut frame, Self::body).unwrap_or_default();
        }
        running.into_iter().for_each(|instance| self.check_recursion(instance, &given, site));
        let instance = &self.procedures[running.unwrap_or(self.procedures.len() - 1)];
        let (procedure, mut arguments) = (instance.id, Vec::new());
        for ((var, knowers), (name, entry)) in instance.parameters.clone().into_iter().zip(&given) {
            for who in knowers {
                let Some(operand) = known(self, entry, who) else {
                    let (span, role) = (self.made.protocol[site].span, &self.made.protocol[who.role].name);
                    self.compiler.error(span, format!("{role} does not know the new value of `{name}`"));
                    continue;
                };
                arguments.push((who, var, operand));
            }
        }
        self.procedures.truncate(self.procedures.len() - usize::from(running.is_none()));
        Some(Call { procedure, site, arguments, is_recursive: running.is_some() })
    }

    pub(super) fn result(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let (Some((var, ty, who)), Some(end)) = (self.frame.result.clone(), self.frame.end) else {
            return self.fail(
                node,
                "there is no result to return here",
                "declare one, as in `protocol Balance -> Int at Client`",
            );
        };
        let value = self.expression(&node.part(0), Some(&ty))?;
        let work = Work::Bind(Name::of(var), self.operand(&value, who)?);
        self.work(node, who, work, flows);
        flows.push(Flow::Jump(end, self.site_with(node, "end".into())));
        Some(())
    }
}
