//! Who takes part: roles, sets of agents, groups of their members; and what is said of the whole protocol.

use colloquy_model::kernel::Value;
use colloquy_model::protocol::{Flow, Group, Participant, Role, RoleId};
use colloquy_syntax::{Kind, Node};

use super::{Entry, Lowering};
use crate::Compiler;
use crate::types::Ty;

const USUAL_SIZE: u32 = 3;
const MAX_SIZE: u32 = 10_000;
const MAX_ROLES: usize = 256;

pub fn roles_of(statements: &[Node]) -> Vec<Node> {
    statements
        .iter()
        .filter(|statement| statement.kind() == Kind::Roles)
        .flat_map(|roles| roles.all(Kind::Role))
        .collect()
}

impl Compiler {
    pub fn has_set_role(&self, name: &str) -> bool {
        let roles = self.items.protocols.iter().flat_map(|protocol| roles_of(&protocol.listed(Kind::Block)));
        roles.into_iter().any(|role| role.child(Kind::Size).is_some() && role.part(0).word() == name)
    }
}

impl Lowering<'_> {
    pub(super) fn count(&mut self, node: &Node, most: u32) -> Option<u32> {
        match self.constant(node, &Ty::Int)? {
            Value::Int(number) if (0..=most.into()).contains(&number) => Some(number as u32),
            _ => self.error(node, format!("this must be between 0 and {most}")),
        }
    }

    /// The least and the most.
    pub(super) fn bounds(&mut self, node: &Node, limit: u32) -> Option<(u32, Option<u32>)> {
        let ends: Vec<u32> = node.children().map(|end| self.count(&end, limit)).collect::<Option<_>>()?;
        match ends[..] {
            [] => Some((0, None)),
            [least] => Some((least, (!node.has_token("..")).then_some(least))),
            [least, most] if least <= most => Some((least, Some(most))),
            _ => self.error(node, format!("the range {} is empty", node.text())),
        }
    }

    /// From `--set`, or else `check with`, or else the usual size that the cardinality allows.
    fn size(&mut self, role: &Node, statements: &[Node]) -> Option<u32> {
        let (name, bounds) = (role.part(0), role.inside(Kind::Size)?);
        let (least, most) = self.bounds(&bounds, MAX_SIZE)?;
        let stated = statements.iter().filter(|own| own.kind() == Kind::CheckWith).flat_map(Node::children);
        let stated = stated.skip_while(|part| part.kind() != Kind::Name || part.word() != name.word()).nth(1);
        let setting = self.compiler.items.sizes.iter().rev().find(|(other, _)| other == name.word());
        let size = match (setting.map(|(_, file)| *file), stated) {
            (Some(file), _) => match self.compiler.setting(file, &Ty::Range(0, MAX_SIZE.into()))?.0 {
                Value::Int(size) => size as u32,
                _ => return None,
            },
            (None, Some(stated)) => self.count(&stated, MAX_SIZE)?,
            (None, None) => USUAL_SIZE.clamp(least, most.unwrap_or(MAX_SIZE)),
        };
        if size < least || most.is_some_and(|most| size > most) {
            return self.error(&bounds, format!("`{}` cannot have {size} members", name.word()));
        }
        if most != Some(least) {
            self.assume(
                "cardinality",
                format!("{} has {}", name.word(), crate::types::counted(size as usize, "member")),
            );
        }
        Some(size)
    }

    pub(super) fn declare_roles(&mut self, statements: &[Node]) {
        let roles = roles_of(statements);
        match roles.len() {
            0 if statements.iter().any(super::meaning::is_declaration) => None,
            0 => self.fail::<()>(
                &self.frame.node.part(0),
                "this protocol has no roles",
                "declare them: `role A, B`",
            ),
            count if count > MAX_ROLES => {
                self.error(&roles[MAX_ROLES], format!("a protocol has at most {MAX_ROLES} roles"))
            }
            _ => None,
        };
        for role in roles.iter().take(MAX_ROLES) {
            let name = role.part(0);
            if self.lookup(name.word()).is_some() {
                self.error::<()>(&name, format!("`{}` is declared twice", name.word()));
            }
            let size = role.child(Kind::Size).map(|_| self.size(role, statements).unwrap_or(1));
            let id = self.declare_role(role, size);
            let cardinality = role.inside(Kind::Size).and_then(|bounds| self.bounds(&bounds, MAX_SIZE));
            self.made.protocol[id].cardinality = cardinality.unwrap_or((1, Some(1)));
            let entry = if size.is_some() { Entry::Set(id) } else { Entry::Agent(Participant::single(id)) };
            self.frame.names.push((name.word().into(), entry));
        }
    }

    fn declare_role(&mut self, node: &Node, size: Option<u32>) -> RoleId {
        let (own, agent) = (node.part(0), node.inside(Kind::Is));
        let name = agent.as_ref().unwrap_or(&own).word().to_owned();
        let class =
            node.inside(Kind::Annotation).map_or(String::new(), |class| format!(" : {}", class.word()));
        let known = self.made.protocol.roles.iter().position(|role| role.name == name);
        let id = RoleId::new(known.unwrap_or(self.made.protocol.roles.len()));
        if known.is_none() {
            let present = self.variable(&name, Value::Bool(true));
            self.made.protocol.roles.push(Role { name: name.clone(), size, present, ..Role::default() });
        } else if self.made.protocol[id].size.is_some() != size.is_some() {
            self.error::<()>(node, format!("`{name}` cannot be both one agent and a set"));
        }
        let role = &mut self.made.protocol[id];
        role.aliases.extend(agent.as_ref().map(|_| own.word().into()));
        role.title = match (agent, role.title.split(" : ").next().filter(|_| known.is_some())) {
            (None, _) => name + &class,
            (Some(_), None) => format!("{name} / {}{class}", own.word()),
            (Some(_), Some(earlier)) => format!("{earlier}, {}{class}", own.word()),
        };
        role.is_optional |= node.has_token("optional");
        role.may_crash |= node.has_token("crash");
        id
    }

    pub(super) fn setting(&mut self, node: &Node) {
        match node.kind() {
            Kind::Channels => {
                let words: Vec<String> = node.children().map(|name| name.word().to_owned()).collect();
                match words.join(",").parse() {
                    Ok(channels) => self.made.protocol.channels = channels,
                    Err(message) => self.compiler.error(node.span(), message),
                }
            }
            Kind::Expires => self.made.protocol.expires = self.duration(&node.part(0)),
            Kind::CheckWith => node.children().step_by(2).for_each(|name| _ = self.set(&name)),
            Kind::Property if node.has_token("fails") => {
                self.made.expected_to_fail.push(node.part(0).word().into())
            }
            _ => {}
        }
    }

    pub(super) fn machine(&mut self, roles: &Node) -> Option<()> {
        let [role] = &roles.all(Kind::Role)[..] else {
            return self.error(roles, "a role with a body is declared on its own");
        };
        let (name, block) = (role.part(0), roles.child(Kind::Block)?);
        if let Some(parameter) = self.frame.node.listed(Kind::Params).first() {
            return self.fail(
                parameter,
                "a protocol that is given role by role has no parameters",
                "use a `const`",
            );
        }
        let run = |lowering: &mut Self, who| {
            (lowering.machine, lowering.frame.end) = (Some(who), Some(lowering.label()));
            let flow = Flow::Catch(lowering.frame.end?, lowering.block(&block)?.into());
            Some(flow)
        };
        let (id, flow) = match self.lookup(name.word())?.clone() {
            Entry::Agent(who) => (who.role, run(self, who)),
            Entry::Set(id) => {
                let site = self.site(roles);
                let flow =
                    self.for_members(site, name.word(), id, Group::Everyone, |lowering, who, flows| {
                        run(lowering, who).map(|flow| flows.push(flow))
                    });
                (id, flow)
            }
            _ => return None,
        };
        self.machine = None;
        match self.made.protocol[id].machine.replace(flow?) {
            Some(_) => self.error(&name, "this agent has a body already"),
            None => Some(()),
        }
    }

    fn unknown_role<T>(&mut self, node: &Node, name: &str) -> Option<T> {
        let is_role = |(_, entry): &&(String, Entry)| {
            matches!(entry, Entry::Agent(_) | Entry::Set(_) | Entry::Group { .. })
        };
        let known = self.frame.names.iter().filter(is_role).map(|(name, _)| name.as_str());
        let help = self.compiler.suggestion(name, known);
        self.compiler.error_with_help(node.span(), format!("there is no role `{name}`"), help);
        None
    }

    /// A single role, or the member of an `each`.
    pub(super) fn agent(&mut self, name: &Node) -> Option<Participant> {
        let word = name.simple_name().unwrap_or(name.word().into());
        match self.lookup(&word) {
            Some(&Entry::Agent(who)) if self.stopped.contains(&who) => {
                self.error(name, format!("`{word}` has stopped"))
            }
            Some(Entry::Agent(who)) => Some(*who),
            Some(Entry::Set(_) | Entry::Group { .. }) => self.fail(
                name,
                format!("`{word}` is many agents"),
                format!("name one with `each x in {word} {{ ... }}`"),
            ),
            _ => self.unknown_role(name, &word),
        }
    }

    pub(super) fn set(&mut self, name: &Node) -> Option<RoleId> {
        let word = name.simple_name().unwrap_or(name.word().into());
        match self.lookup(&word) {
            Some(Entry::Set(role)) => Some(*role),
            Some(_) => self.fail(
                name,
                format!("`{word}` is not a set of agents"),
                "a set is declared as in `role Bidder[1..]`",
            ),
            None => self.unknown_role(name, &word),
        }
    }

    /// Whether the expression names some of the members of a set.
    pub(super) fn is_group(&self, node: &Node) -> bool {
        let node = node.unwrapped();
        match (node.kind(), node.simple_name().and_then(|name| self.lookup(&name))) {
            (Kind::All, _) | (_, Some(Entry::Set(_) | Entry::Group { .. })) => true,
            (Kind::Binary, _) => {
                matches!(node.word(), "+" | "-" | "*")
                    && node.children().all(|part| self.is_group(&part) || self.is_member(&part))
            }
            _ => false,
        }
    }

    pub(super) fn is_member(&self, node: &Node) -> bool {
        matches!(node.simple_name().and_then(|name| self.lookup(&name)), Some(Entry::Agent(who)) if who.is_member())
    }

    pub(super) fn group(&mut self, node: &Node) -> Option<(RoleId, Group)> {
        let node = &node.unwrapped();
        match (node.kind(), node.simple_name().and_then(|name| self.lookup(&name))) {
            (_, Some(Entry::Group { role, members, .. })) => Some((*role, members.clone())),
            (_, Some(&Entry::Agent(who))) if who.is_member() => Some((who.role, Group::Only(who))),
            (Kind::Path, _) => {
                self.set(node).map(|role| (role, Group::Flagged(self.made.protocol[role].present)))
            }
            (Kind::All, _) => Some((self.set(&node.part(0))?, Group::Everyone)),
            (Kind::Binary, _) if node.tokens().all(|operator| matches!(operator, "+" | "-" | "*")) => {
                let (role, mut group) = self.group(&node.part(0))?;
                for (operator, part) in node.tokens().zip(node.children().skip(1)) {
                    let parts = Box::new([group, self.group_of(role, &part)?]);
                    group = match operator {
                        "+" => Group::Union(parts),
                        "-" => Group::Minus(parts),
                        _ => Group::Both(parts),
                    };
                }
                Some((role, group))
            }
            _ => self.error(node, "expected a role, a member or a group, perhaps joined by `+`, `-` or `*`"),
        }
    }

    /// `{}` is nobody.
    pub(super) fn group_of(&mut self, role: RoleId, node: &Node) -> Option<Group> {
        if node.kind() == Kind::Set && node.children().next().is_none() {
            return Some(Group::Nobody);
        }
        match self.group(node)? {
            (found, group) if found == role => Some(group),
            _ => self.error(node, format!("expected members of `{}`", self.made.protocol[role].name)),
        }
    }

    pub(super) fn departure(&mut self, node: &Node) -> Option<Flow> {
        let who = self.agent(&node.part(0))?;
        if node.kind() == Kind::Stop {
            self.stopped.push(who);
            let dropped = who.is_member().then_some(Flow::Drop(who));
            return Some(Flow::Seq([Flow::Stop(who)].into_iter().chain(dropped).collect()));
        }
        match who.is_member() {
            true => {
                Some(Flow::Titled { site: self.site(node), is_nested: false, body: Flow::Drop(who).into() })
            }
            false => self.fail(
                node,
                "only a member of a set can be dropped",
                "to end an agent's life, write `stop`",
            ),
        }
    }
}
