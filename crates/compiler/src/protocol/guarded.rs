//! Blocks that can be given up: `within`, `try` and `interrupt`, with their `late` handlers.

use colloquy_model::kernel::Value;
use colloquy_model::protocol::{
    Action, Flow, Guarded, GuardedId, Operand, Participant, Trigger, VarId, Work,
};
use colloquy_syntax::{Kind, Node};

use super::{Entry, Frame, Lowering, heading};

#[derive(Clone)]
pub struct Handlers {
    nodes: Vec<Node>,
    /// The names that they see when the message is in a nested protocol, and how deep their own protocol is.
    frame: Frame,
    depth: usize,
    /// The names from here on are bound in the block, so one who has left it may not know them.
    first_var: VarId,
}

/// A receive that compares nothing with the names from `first` on.
fn unchecked(work: &[Work], first: VarId) -> Vec<Work> {
    let is_unknown = |operand: &Operand| {
        let mut found = false;
        operand.for_each_leaf(&mut |leaf| found |= matches!(leaf, Operand::Name(name) if name.var >= first));
        found
    };
    let kept = |work: &Work| match work {
        Work::Say(operand) if is_unknown(operand) => Some(Work::Learn(None)),
        Work::Require(operand) | Work::Bind(_, operand) if is_unknown(operand) => None,
        other => Some(other.clone()),
    };
    work.iter().filter_map(kept).collect()
}

impl Lowering<'_> {
    pub(super) fn guarded(&mut self, node: &Node) -> Option<Flow> {
        let (blocks, interrupt) = (node.all(Kind::Block), node.child(Kind::Message));
        if interrupt.is_some() && (node.has_token("else") || node.child(Kind::At).is_some()) {
            return self.error(node, "a `try` has either `at` and `else`, or an `interrupt`");
        }
        let owner = match &interrupt {
            Some(message) => self.agent(&message.part(0))?,
            None => self.actor(node, None)?,
        };
        let trigger = if node.kind() == Kind::Within {
            Trigger::Timer(self.duration(&node.part(0))?)
        } else {
            Trigger::Failure
        };
        let after: Vec<Node> = blocks.get(1).into_iter().flat_map(Node::children).collect();
        let (handlers, otherwise): (Vec<Node>, Vec<Node>) =
            after.into_iter().partition(|own| own.kind() == Kind::Late);
        let (site, act, exit) = (self.site(node), self.new_act(heading(node)), self.label());
        let alarm = self.variable(&heading(node), Value::Bool(false));
        self.made.protocol[alarm].is_alarm = true;
        let [reacting, overdue] = ["reacting", "overdue"].map(|name| self.variable(name, Value::Bool(false)));
        let id = GuardedId::new(self.made.protocol.guarded.len());
        self.made.protocol.guarded.push(Guarded {
            owner,
            trigger,
            act,
            site,
            alarm,
            reacting,
            overdue,
            exit,
            is_sequential: false,
            inside: 0..0,
            handlers: Vec::new(),
        });

        self.guarded.push((
            id,
            Handlers {
                nodes: handlers.clone(),
                frame: self.frame.clone(),
                depth: self.depth,
                first_var: alarm,
            },
        ));
        let body = self.block(&blocks[0]);
        self.guarded.pop();
        self.made.protocol[id].inside = site.0 + 1..self.made.protocol.sites.len() as u32;
        let forks = |part: &Flow| {
            matches!(part, Flow::Par { .. } | Flow::Some(..) | Flow::Each { .. } | Flow::Call(_))
                || part.message(&self.made.protocol).is_some() && !matches!(part, Flow::Message(_))
        };
        let is_sequential =
            interrupt.is_none() && body.as_ref().is_some_and(|body| !self.made.protocol.any(body, forks));
        self.made.protocol[id].is_sequential = is_sequential;
        for handler in handlers.iter().filter(|_| body.is_some()) {
            let protocol = &self.made.protocol;
            if !protocol[id].handlers.iter().any(|(site, _)| protocol[*site].span == handler.span()) {
                self.error::<()>(
                    &handler.part(0),
                    format!("the block has no message `{}`", handler.part(0).word()),
                );
            }
        }
        let otherwise = self.nested(|lowering, flows| {
            interrupt.map_or(Some(()), |message| lowering.interrupt(id, &message))?;
            lowering.statements(otherwise.into_iter(), flows)
        });
        Some(Flow::Guarded(id, body?.into(), otherwise?.into()))
    }

    /// Each end leaves the block with its side of the message.
    fn interrupt(&mut self, id: GuardedId, node: &Node) -> Option<()> {
        let (Guarded { owner, alarm, .. }, to) = (self.made.protocol[id].clone(), self.agent(&node.part(1))?);
        let Ok([mut message]) = <[_; 1]>::try_from(self.messages(node, owner, to, false)?) else {
            return self.error(&node.part(2), "an `interrupt` is a single act, not a set of them");
        };
        [&mut message.send, &mut message.receive]
            .into_iter()
            .for_each(|end| end.work.push(Work::Set(alarm, Operand::of(true))));
        let done = self.variable("done", Value::Bool(false));
        (self.made.protocol[done].is_alarm, self.made.protocol[id].trigger) =
            (true, Trigger::Interrupt(message.into(), done));
        Some(())
    }

    pub(super) fn failure(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let Some((block, _)) = self.guarded.last() else {
            return self.error(node, "`fail` belongs in `try at Role { ... }` or `within`");
        };
        let Guarded { owner, alarm, site, .. } = self.made.protocol[*block];
        if self.made.protocol[site].text == "try" && self.machine.is_none() {
            return self.fail(
                node,
                "`fail` cannot give up a block that has an `interrupt`",
                "put `try at Role` inside it",
            );
        }
        self.work(node, owner, Work::Set(alarm, Operand::of(true)), flows);
        flows.push(Flow::Fail);
        Some(())
    }

    pub(super) fn wait(&mut self, node: &Node) -> Option<Flow> {
        let is_timed = |block: &GuardedId| matches!(self.made.protocol[*block].trigger, Trigger::Timer(_));
        let block = self.guarded.iter().map(|(block, _)| *block).rfind(is_timed);
        let body = Flow::Wait(block.or_else(|| self.error(node, "`wait` belongs in `within`"))?).into();
        Some(Flow::Titled { site: self.site(node), is_nested: false, body })
    }

    /// Lowers a flow that runs beside whatever follows, and so can leave none of the blocks around it.
    pub(super) fn detached(
        &mut self,
        lower: impl FnOnce(&mut Self, &mut Vec<Flow>) -> Option<()>,
    ) -> Option<Flow> {
        let outer =
            (std::mem::take(&mut self.guarded), std::mem::take(&mut self.frame.loops), self.frame.end.take());
        let flow = self.nested(lower);
        (self.guarded, self.frame.loops, self.frame.end) = outer;
        flow
    }

    /// What each block around does with this message, should it come after the block has been given up.
    pub(super) fn handlers(
        &mut self,
        act: &str,
        from: Participant,
        receive: &Action,
    ) -> Option<Vec<(GuardedId, Action, Flow)>> {
        let mut found = Vec::new();
        for (block, Handlers { nodes, frame, depth, first_var }) in self.guarded.clone() {
            let mut frame = if depth == self.depth { self.frame.clone() } else { frame };
            let is_named = |own: &&Node| {
                self.inside(&mut frame, |outer| outer.acts_named(&own.part(0))).iter().any(|name| name == act)
            };
            let Some(node) =
                nodes.iter().find(is_named).or(nodes.iter().find(|own| own.part(0).word() == "_"))
            else {
                continue;
            };
            let site = self.site(node);
            frame
                .names
                .extend(node.all(Kind::Name).get(1).map(|sender| (sender.word().into(), Entry::Agent(from))));
            let flow = self.inside(&mut frame, |outer| {
                outer.detached(|lowering, flows| {
                    lowering.statements(node.listed(Kind::Block).into_iter(), flows)
                })
            })?;
            let protocol = &mut self.made.protocol;
            protocol[site].fields = protocol[receive.site].fields.clone();
            if !protocol[block].handlers.iter().any(|(other, _)| protocol[*other].span == node.span()) {
                protocol[block].handlers.push((site, flow.clone()));
            }
            found.push((
                block,
                Action { is_late: true, site, work: unchecked(&receive.work, first_var), ..receive.clone() },
                flow,
            ));
        }
        Some(found)
    }
}
