//! What a role does on its own: variables, names, choices of values and of members.
//!
//! Work that follows a role's message at once is part of that step, as in a handler.

use colloquy_model::kernel::{Builtin, Value};
use colloquy_model::protocol::{
    Action, Event, Flow, Group, Kind as EventKind, Name, Operand, Participant, SiteId, VarId, Work,
};
use colloquy_syntax::{Kind, Node};

use super::knowledge::Expression;
use super::{Entry, Lowering, heading};
use crate::types::Ty;

const MAX_PICKED: u32 = 10_000;

fn is_within(group: &Group, whole: &Group) -> bool {
    match group {
        Group::Union(parts) => parts.iter().all(|part| is_within(part, whole)),
        Group::Both(parts) => parts.iter().any(|part| is_within(part, whole)),
        Group::Minus(parts) => is_within(&parts[0], whole),
        _ => group == whole,
    }
}

fn is_silent(flow: &Flow) -> bool {
    let is_container =
        matches!(flow, Flow::Seq(_) | Flow::Choice(..) | Flow::Titled { .. } | Flow::Assume(..));
    is_container && flow.parts().into_iter().all(is_silent)
}

/// The participant's step with which the flows end, if they end with one.
pub fn last_step(flows: &mut [Flow], who: Participant) -> Option<&mut Action> {
    match flows.iter_mut().rev().find(|flow| !is_silent(flow))? {
        Flow::Message(message) => {
            [&mut message.send, &mut message.receive].into_iter().find(|end| end.event.who == who)
        }
        Flow::Local(action) if action.event.who == who => Some(action),
        Flow::Titled { is_nested: false, body, .. } => last_step(std::slice::from_mut(body), who),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn local(&mut self, site: SiteId, who: Participant, work: Vec<Work>) -> Flow {
        let act = self.new_act(self.made.protocol[site].text.clone());
        Flow::Local(Action::new(Event::new(who, EventKind::Local, &[], act), site, work))
    }

    pub(super) fn work(&mut self, node: &Node, who: Participant, work: Work, flows: &mut Vec<Flow>) {
        let site = self.site(node);
        self.made.protocol[site].owner = Some(who.role);
        let body = match last_step(flows, who) {
            Some(step) => {
                step.work.push(work);
                Flow::default()
            }
            None => self.local(site, who, vec![work]),
        };
        flows.push(Flow::Titled { site, is_nested: false, body: body.into() });
    }

    /// Binds the name, even if its declaration has an error.
    fn declare(&mut self, name: &Node, entry: Option<Entry>) -> Option<()> {
        let outcome = entry.as_ref().map(drop);
        self.bind(name, entry.unwrap_or(Entry::Broken));
        outcome
    }

    pub(super) fn let_(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let entry = match node.part(1) {
            call if call.kind() == Kind::Do => self
                .call(&call, flows)
                .and_then(|result| result.or_else(|| self.error(&call, "this protocol has no result"))),
            value => self.expression(&value, None).and_then(|value| self.settled(node, &value, None, flows)),
        };
        self.declare(&node.part(0), entry)
    }

    /// The value as it is now, known to all who can work it out.
    pub(super) fn settled(
        &mut self,
        node: &Node,
        value: &Expression,
        at: Option<Participant>,
        flows: &mut Vec<Flow>,
    ) -> Option<Entry> {
        if let Some(key) = value.key {
            return Some(Entry::Key(key));
        }
        if value.is_mutable() || at.is_some() || node.child(Kind::At).is_some() {
            let who = self.actor(node, at.or(value.owner()))?;
            let operand = self.operand(value, who)?;
            if value.is_mutable() {
                let var = self.variable(&heading(node), Value::Unit);
                self.work(node, who, Work::Bind(Name::of(var), operand), flows);
                return Some(self.bound_value(var, &value.ty, &[who]));
            }
        }
        Some(match (value.constant(), value.named(), self.knowers(value)) {
            (Some(constant), ..) => Entry::Constant(constant.clone(), value.ty.clone()),
            (_, Some(named), _) => Entry::Value(named, value.ty.clone()),
            (.., knowers) if knowers.is_empty() => {
                return self.error(node, "no one role knows all that this uses");
            }
            (.., knowers) => self.new_value(&value.ty, knowers),
        })
    }

    pub(super) fn var(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let mut lower = || {
            let declared = node.inside(Kind::Annotation).map(|annotation| self.type_of(&annotation));
            let value = self.expression(
                &node.inside(Kind::Initial)?,
                declared.map_or(Some(None), |ty| ty.map(Some))?.as_ref(),
            )?;
            let owner = self.actor(node, None)?;
            let var = self.variable(node.part(0).word(), value.constant().cloned().unwrap_or(Value::Unit));
            self.declared.push(var);
            self.made.protocol.works_on_keys |= value.key.is_some();
            if value.constant().is_none() {
                let operand = self.operand(&value, owner)?;
                self.work(node, owner, Work::Set(var, operand), flows);
            }
            Some(Entry::Variable { var, ty: value.ty, owner })
        };
        let entry = lower();
        self.declare(&node.part(0), entry)
    }

    fn new_group(&mut self, node: &Node) -> Option<(VarId, Participant)> {
        let keeper = self.actor(node, None)?;
        if keeper.is_member() {
            return self.error(node, "a group is kept by a single role, not by a member of a set");
        }
        let var = self.variable(node.part(0).word(), Value::Bool(false));
        self.made.protocol[var].keeper = Some(keeper);
        self.declared.push(var);
        Some((var, keeper))
    }

    pub(super) fn group_var(&mut self, node: &Node) -> Option<()> {
        let found = self.set(&node.part(1)).zip(self.new_group(node));
        self.declare(
            &node.part(0),
            found.map(|(role, (var, keeper))| Entry::Group {
                var,
                role,
                keeper,
                members: Group::Flagged(var),
            }),
        )
    }

    /// Refuses a group that another role keeps.
    fn kept_by(&mut self, node: &Node, group: &Group, who: Participant) -> Option<()> {
        let mut foreign = None;
        group.for_each_leaf(&mut |leaf| match leaf {
            Group::Flagged(var) if self.made.protocol[*var].keeper.is_some_and(|keeper| keeper != who) => {
                foreign = Some(*var)
            }
            _ => {}
        });
        let protocol = &self.made.protocol;
        let message =
            foreign.map(|var| format!("{} does not know `{}`", protocol[who.role].name, protocol[var].name));
        message.map_or(Some(()), |message| self.error(node, message))
    }

    pub(super) fn assignment(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let (target, written) = (node.part(0), node.part(1));
        let (owner, work) = match target.simple_name().and_then(|name| self.lookup(&name)).cloned() {
            Some(Entry::Variable { var, ty, owner }) => {
                let value = self.expression(&written, Some(&ty))?;
                (owner, Work::Set(var, self.operand(&value, owner)?))
            }
            Some(Entry::Group { var, role, keeper, .. }) => {
                let group = self.group_of(role, &written)?;
                self.kept_by(&written, &group, keeper)?;
                (keeper, Work::Gather(var, group, vec![Participant::every(role)]))
            }
            Some(Entry::Broken) => return None,
            _ => {
                return self.fail(
                    &target,
                    format!("`{}` is not a variable", target.text()),
                    "declare it, as in `var n = 0 at Server`",
                );
            }
        };
        if self.actor(node, Some(owner))? != owner {
            return self.error(
                node,
                format!("only {} can change `{}`", self.made.protocol[owner.role].name, target.text()),
            );
        }
        self.work(node, owner, work, flows);
        Some(())
    }

    pub(super) fn assertion(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let condition = self.expression(&node.part(0), Some(&Ty::Bool))?;
        let knower = self
            .knowers(&condition)
            .into_iter()
            .map(|(who, _)| who)
            .rfind(|who| *who != Participant::every(who.role));
        let who = self.actor(node, condition.owner().or(knower))?;
        let work = Work::Assert(self.operand(&condition, who)?, self.site_with(node, heading(&node.part(0))));
        self.made.can_go_wrong = true;
        self.work(node, who, work, flows);
        Some(())
    }

    pub(super) fn pick(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let name = node.part(0);
        if name.simple_name().is_none() {
            return self.error(&name, "in a protocol, `pick` binds a single name");
        }
        let Some((who, (choice, _))) =
            self.actor(node, None).and_then(|who| Some((who, self.choose(node, &name, who, &[who])?)))
        else {
            return self.declare(&name, None);
        };
        let (site, work) = (self.site(node), [choice].into_iter().chain(self.guard(node, who)?).collect());
        self.made.protocol[site].fields = vec![name.text()];
        flows.push(self.local(site, who, work));
        Some(())
    }

    /// The keeper takes members one at a time, and then says that it has enough.
    pub(super) fn pick_group(&mut self, node: &Node) -> Option<Flow> {
        let parts =
            self.bounds(&node.part(1), MAX_PICKED).zip(self.group(&node.part(2))).zip(self.new_group(node));
        let entry = parts.as_ref().map(|((_, (role, from)), (var, keeper))| {
            let (flagged, present) =
                (Group::Flagged(*var), Group::Flagged(self.made.protocol[*role].present));
            let members =
                if is_within(from, &present) { Group::Both(Box::new([present, flagged])) } else { flagged };
            Entry::Group { var: *var, role: *role, keeper: *keeper, members }
        });
        self.declare(&node.part(0), entry)?;
        let (((least, most), (role, group)), (var, keeper)) = parts?;
        self.kept_by(&node.part(2), &group, keeper)?;
        let (site, name) = (self.site(node), node.part(0).word().to_owned());
        self.made.protocol[site].owner = Some(keeper.role);
        let (counter, witness) =
            (self.variable(&name, Value::Int(0)), self.variable(&name, Value::Bool(false)));
        let is_assigned =
            self.frame.node.descendants().any(|own| own.kind() == Kind::Assign && own.part(0).text() == name);
        self.made.protocol[var].witness = (least > 0 && !is_assigned).then_some(witness);
        let (count, number) =
            (Operand::Variable(counter), |number: u32| Operand::Value(Value::Int(number.into())));
        let threads = self.for_members(site, "", role, group, |lowering, member, flows| {
            let more = Operand::builtin(Builtin::Add, [count.clone(), number(1)]);
            let mut work =
                Vec::from_iter(most.map(|most| {
                    Work::Require(Operand::builtin(Builtin::Less, [count.clone(), number(most)]))
                }));
            // Counting stops where it no longer matters.
            work.push(Work::Set(
                counter,
                Operand::builtin(Builtin::Min, [more, number(most.unwrap_or(least))]),
            ));
            let joined = Group::Union(Box::new([Group::Flagged(var), Group::Only(member)]));
            work.push(Work::Gather(var, joined, vec![Participant::every(role)]));
            let own = lowering.site_with(node, format!("picks for {name}"));
            let branches = [lowering.local(own, keeper, work), Flow::default()];
            flows.push(Flow::Choice(own, branches.map(|branch| (String::new(), branch)).into()));
            Some(())
        })?;
        let own = self.site_with(node, format!("is done picking {name}"));
        let enough = self.local(
            own,
            keeper,
            vec![Work::Require(Operand::builtin(Builtin::AtMost, [number(least), count]))],
        );
        Some(Flow::Titled {
            site,
            is_nested: false,
            body: Flow::Scope(counter, Flow::Seq(vec![threads, enough]).into()).into(),
        })
    }
}
