//! Choices, conditions, threads, loops and jumps.

use colloquy_model::kernel::Value;
use colloquy_model::protocol::{Action, Flow, Group, Name, Operand, Participant, RoleId, SiteId, Work};
use colloquy_syntax::{Kind, Node};

use super::data::last_step;
use super::{Entry, Lowering, heading};
use crate::types::Ty;

const MAX_ROUNDS: u32 = 1000;

/// The participant's own step with which the flow starts, if it does.
fn first_step(flow: &Flow, who: Participant) -> Option<&Action> {
    match flow {
        Flow::Message(message) => Some(&message.send).filter(|send| send.event.who == who),
        Flow::Local(action) => Some(action).filter(|action| action.event.who == who),
        Flow::Seq(_) | Flow::Scope(..) | Flow::Titled { .. } | Flow::Catch(..) => {
            first_step(flow.parts().first()?, who)
        }
        _ => None,
    }
}

/// Takes out the plain work with which a branch starts.
fn leading_work(branch: &mut Flow, who: Participant) -> Vec<Work> {
    if let Flow::Seq(parts) = branch
        && let Some(Flow::Titled { is_nested: false, body, .. }) = parts.first_mut()
        && let Flow::Local(action) = &mut **body
        && action.event.who == who
    {
        let work = std::mem::take(&mut action.work);
        **body = Flow::default();
        return work;
    }
    Vec::new()
}

impl Lowering<'_> {
    pub(super) fn branches(&mut self, node: &Node) -> Option<Vec<Flow>> {
        let branches: Vec<_> = node.all(Kind::Block).iter().map(|block| self.block(block)).collect();
        branches.into_iter().collect()
    }

    /// With `at`, a role commits to a branch by a step of its own. A first step that has a guard is that step.
    fn decided(&mut self, node: &Node, who: Option<Participant>, text: String, branch: &Flow) -> Flow {
        let is_guarded = |step: &Action| step.work.iter().any(|work| matches!(work, Work::Require(_)));
        let Some(who) = who.filter(|who| !first_step(branch, *who).is_some_and(is_guarded)) else {
            return Flow::default();
        };
        let site = self.site_with(node, text);
        self.made.protocol[site].is_implied = true;
        self.local(site, who, Vec::new())
    }

    fn decider(&mut self, node: &Node) -> Option<Option<Participant>> {
        if node.child(Kind::At).is_some() { self.actor(node, None).map(Some) } else { Some(None) }
    }

    pub(super) fn choice(&mut self, node: &Node) -> Option<Flow> {
        let (site, who, branches) = (self.site(node), self.decider(node), self.branches(node)?);
        let branch = |((branch, block), number): ((Flow, Node), u32)| {
            let decision = self.decided(&block, who?, format!("takes branch {number}"), &branch);
            Some((String::new(), Flow::Seq(vec![decision, branch])))
        };
        Some(Flow::Choice(
            site,
            branches.into_iter().zip(node.all(Kind::Block)).zip(1..).map(branch).collect::<Option<_>>()?,
        ))
    }

    pub(super) fn conditional(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let otherwise =
            node.children().skip(1).filter(|part| matches!(part.kind(), Kind::Block | Kind::If)).nth(1);
        let no = match otherwise {
            Some(other) if other.kind() == Kind::If => {
                self.nested(|lowering, flows| lowering.conditional(&other, flows))
            }
            block => self.optional_block(block.as_ref()),
        };
        let yes = self.block(&node.child(Kind::Block)?);
        self.either(node, yes.zip(no), flows)
    }

    /// Whoever can work out the condition knows the branch. One that can change is looked at once, in a step.
    fn either(&mut self, node: &Node, branches: Option<(Flow, Flow)>, flows: &mut Vec<Flow>) -> Option<()> {
        let condition = self.expression(&node.part(0), Some(&Ty::Bool))?;
        let (mut yes, mut no) = branches?;
        if let Some(holds) = condition.constant() {
            flows.push(if *holds == Value::Bool(true) { yes } else { no });
            return Some(());
        }
        let mut knowers = self.knowers(&condition);
        if condition.is_mutable() || node.child(Kind::At).is_some() {
            let who = self.actor(node, condition.owner())?;
            let operand = self.operand(&condition, who)?;
            if condition.is_mutable() {
                let name = Name::of(self.variable(&heading(&node.part(0)), Value::Unit));
                self.work(node, who, Work::Bind(name, operand), flows);
                self.made.protocol.sites.last_mut()?.is_implied = true;
                knowers = vec![(who, Operand::Name(name))];
            }
        } else if knowers.is_empty() {
            return self.error(&node.part(0), "no one role knows all that this uses");
        }
        for (who, operand) in &knowers {
            if let Some(step) = last_step(flows, *who) {
                step.work.push(Work::If(
                    operand.clone(),
                    leading_work(&mut yes, *who),
                    leading_work(&mut no, *who),
                ));
            }
        }
        // Inside a member's own thread, the other members have no part.
        knowers.retain(|(who, _)| {
            *who != Participant::every(who.role) || self.bound.iter().all(|own| own.role != who.role)
        });
        let site = self.site(node);
        let mut assumed = |holds: bool, branch: Flow| {
            let assume = |(who, operand): &(Participant, Operand)| {
                let operand = if holds { operand.clone() } else { operand.negated() };
                if *who != Participant::every(who.role) {
                    return Flow::Assume(*who, operand);
                }
                let member = self.placeholder(who.role);
                Flow::Each {
                    site,
                    member,
                    group: Group::Everyone,
                    body: Flow::Assume(member, operand).into(),
                }
            };
            Flow::Seq(knowers.iter().map(assume).chain([branch]).collect())
        };
        let branches =
            vec![(heading(&node.part(0)), assumed(true, yes)), ("else".into(), assumed(false, no))];
        flows.push(Flow::Choice(site, branches));
        Some(())
    }

    /// Lets what has been learned since `first` outlive its thread.
    fn escaping(&mut self, first: usize) -> Vec<(usize, Participant, Operand)> {
        let facts = self.knowledge.facts.split_off(first);
        for (.., operand) in &facts {
            operand.for_each_leaf(&mut |leaf| {
                if let Operand::Name(name) = leaf {
                    self.made.protocol[name.var].escapes = true;
                }
            });
        }
        facts
    }

    /// What a branch binds is known after the join, but not beside it.
    pub(super) fn parallel(&mut self, node: &Node) -> Option<Flow> {
        let (site, mut branches, mut names, mut facts) =
            (self.site(node), Vec::new(), Vec::new(), Vec::new());
        for block in node.all(Kind::Block) {
            let before = (self.frame.names.len(), self.knowledge.facts.len());
            branches.push(self.open(|lowering, flows| lowering.statements(block.children(), flows)));
            names.extend(self.frame.names.split_off(before.0));
            facts.extend(self.escaping(before.1));
        }
        names.retain(|(_, entry)| !matches!(entry, Entry::Variable { .. } | Entry::Group { .. }));
        self.frame.names.extend(names);
        self.knowledge.facts.extend(facts);
        let (branches, protocol): (Vec<Flow>, _) =
            (branches.into_iter().collect::<Option<_>>()?, &self.made.protocol);
        let stops_one_before = |at: usize| {
            let is_busy = |who| branches[..at].iter().any(|other| protocol.actors(other).contains(who));
            protocol.any(&branches[at], |part| matches!(part, Flow::Stop(who) if is_busy(who)))
        };
        if !node.has_token("order") && (1..branches.len()).any(stops_one_before) {
            return self.fail(
                node,
                "one branch stops an agent that another needs",
                "put `stop` after the `par`",
            );
        }
        Some(Flow::Par { site, branches, ordered: node.has_token("order") })
    }

    fn placeholder(&mut self, role: RoleId) -> Participant {
        self.placeholders += 1;
        Participant::bound(role, self.placeholders)
    }

    /// One thread for each member of the group. What a whole set is told in them, it knows afterwards.
    pub(super) fn for_members(
        &mut self,
        site: SiteId,
        name: &str,
        role: RoleId,
        group: Group,
        lower: impl FnOnce(&mut Self, Participant, &mut Vec<Flow>) -> Option<()>,
    ) -> Option<Flow> {
        let (member, values, mut told) = (self.placeholder(role), self.knowledge.values, Vec::new());
        let is_whole = [Group::Everyone, Group::Flagged(self.made.protocol[role].present)].contains(&group);
        self.bound.push(member);
        let body = self.nested(|lowering, flows| {
            let first = lowering.knowledge.facts.len();
            lowering.frame.names.push((name.into(), Entry::Agent(member)));
            lower(lowering, member, flows)?;
            let own = lowering.knowledge.facts.split_off(first).into_iter();
            lowering
                .knowledge
                .facts
                .extend(own.filter(|(value, who, _)| is_whole && *value < values && *who == member));
            told = lowering.escaping(first);
            Some(())
        });
        self.bound.pop();
        self.knowledge
            .facts
            .extend(told.into_iter().map(|(value, _, how)| (value, Participant::every(role), how)));
        Some(Flow::Each { site, member, group, body: body?.into() })
    }

    pub(super) fn each(&mut self, node: &Node) -> Option<Flow> {
        let ((role, group), site) = (self.group(&node.part(1))?, self.site(node));
        self.for_members(site, node.part(0).word(), role, group, |lowering, _, flows| {
            lowering.statements(node.listed(Kind::Block).into_iter(), flows)
        })
    }

    pub(super) fn repetition(&mut self, node: &Node) -> Option<Flow> {
        let (site, blocks, leave, again) =
            (self.site(node), node.all(Kind::Block), self.label(), self.label());
        self.frame.loops.push((node.child(Kind::Name).map(|name| name.word().into()), leave, again));
        let bounds = node.child(Kind::Bounds).map(|bounds| self.bounds(&bounds, MAX_ROUNDS));
        let (copies, stopping) = (
            bounds.flatten().map_or(1, |(least, most)| most.unwrap_or(least + 1).max(1)),
            self.stopping.len(),
        );
        let outer = self.copies;
        self.copies = outer.saturating_mul(copies as usize);
        let body = self.block(&blocks[0]).map(|body| Flow::Catch(again, body.into()));
        self.copies = outer;
        self.frame.loops.pop();
        let creates =
            blocks[0].descendants().any(|part| part.kind() == Kind::Message && part.has_token("new"));
        if self.stopping.len() > stopping
            && !creates
            && bounds.flatten().is_none_or(|(_, most)| most != Some(1))
        {
            return self.fail(
                node,
                "an agent that stops in one round would be needed in the next",
                "`break` after `stop`",
            );
        }
        let whole = match node.kind() {
            Kind::Loop => Flow::Loop(site, body?.into()),
            Kind::While => {
                let exit = Flow::Jump(leave, self.site_with(node, "break".into()));
                Flow::Loop(
                    site,
                    self.nested(|lowering, flows| lowering.either(node, body.zip(Some(exit)), flows))?.into(),
                )
            }
            _ => {
                let (bounds, who) = (bounds.flatten(), self.decider(node));
                let (otherwise, (least, most), body) = (self.optional_block(blocks.get(1))?, bounds?, body?);
                let who = who?.filter(|_| most != Some(least));
                let again = self.decided(node, who, "goes on repeating".into(), &body).into();
                let otherwise =
                    Flow::Seq(vec![self.decided(node, who, "stops repeating".into(), &otherwise), otherwise]);
                Flow::Repeat { site, least, most, again, body: body.into(), otherwise: otherwise.into() }
            }
        };
        Some(Flow::Catch(leave, whole.into()))
    }

    /// The rounds are written out, so everyone knows the value.
    pub(super) fn for_(&mut self, node: &Node) -> Option<Flow> {
        let (name, collection) = (node.part(0), self.expression(&node.part(1), None)?);
        let values =
            collection.constant().map(Value::parts).filter(|values| values.len() <= MAX_ROUNDS as usize);
        let (Some(values), Some(ty), Some(_)) = (values, collection.ty.element(), name.simple_name()) else {
            let message = format!("in a protocol, `for` binds one name to at most {MAX_ROUNDS} constants");
            return self.fail(&node.part(1), message, "for the members of a set, write `each`");
        };
        let (site, leave, mut rounds) = (self.site(node), self.label(), Vec::new());
        for value in values {
            let again = self.label();
            self.frame.loops.push((None, leave, again));
            let round = self.nested(|lowering, flows| {
                lowering.bind(&name, Entry::Constant(value.clone(), ty.clone()));
                lowering.statements(node.listed(Kind::Block).into_iter(), flows)
            });
            self.frame.loops.pop();
            rounds.push(Flow::Catch(again, round?.into()));
        }
        Some(Flow::Titled {
            site,
            is_nested: true,
            body: Flow::Catch(leave, Flow::Seq(rounds).into()).into(),
        })
    }

    pub(super) fn jump(&mut self, node: &Node) -> Option<Flow> {
        let (site, name) = (self.site(node), node.child(Kind::Name));
        if node.kind() == Kind::Finish {
            let end =
                self.frame.end.or_else(|| self.error(node, "a `late` handler cannot end the protocol"))?;
            let branches = [Flow::Jump(end, site), Flow::default()].map(|branch| (String::new(), branch));
            self.made.protocol.may_end |= node.has_token("may");
            let may_end =
                Flow::Titled { site, is_nested: false, body: Flow::Choice(site, branches.into()).into() };
            return Some(if node.has_token("may") { may_end } else { Flow::Jump(end, site) });
        }
        let is_meant =
            |own: &Option<String>| name.as_ref().is_none_or(|name| own.as_deref() == Some(name.word()));
        match (self.frame.loops.iter().rev().find(|(own, ..)| is_meant(own)), &name) {
            (Some((_, leave, again)), _) => {
                Some(Flow::Jump(if node.kind() == Kind::Break { *leave } else { *again }, site))
            }
            (None, Some(name)) => self.error(name, format!("there is no loop `{}` around this", name.word())),
            (None, None) => self.error(node, format!("`{}` belongs in a loop", node.word())),
        }
    }
}
