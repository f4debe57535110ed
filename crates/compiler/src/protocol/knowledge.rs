//! Names, and who knows them. An expression may use only what its role has seen.

use colloquy_model::kernel::Value;
use colloquy_model::protocol::{Function, Group, Name, Operand, Participant, RoleId, VarId};
use colloquy_syntax::{Kind, Node};

use super::Lowering;
use crate::body::{Body, Formula, Quantified};
use crate::types::{Head, Ty};

#[derive(Clone)]
pub enum Entry {
    Agent(Participant),
    Set(RoleId),
    /// `members` are those with the flag, perhaps less those who have been dropped since.
    Group {
        var: VarId,
        role: RoleId,
        keeper: Participant,
        members: Group,
    },
    /// Known to everyone.
    Constant(Value, Ty),
    /// Of a spawned conversation: a constant, but one that a log calls otherwise.
    Key(i64),
    /// Never changes, and is known to those who have been told.
    Value(ValueId, Ty),
    Variable {
        var: VarId,
        ty: Ty,
        owner: Participant,
    },
    /// Each member of a group has sent its own.
    OfEach,
    /// Its declaration has an error.
    Broken,
}

pub type ValueId = usize;

#[derive(Default)]
pub struct Knowledge {
    /// How a participant gets at a value.
    pub facts: Vec<(ValueId, Participant, Operand)>,
    pub values: usize,
}

/// An expression, before it is said who works it out.
pub struct Expression {
    node: Node,
    formula: Option<Formula>,
    inputs: Vec<(String, Entry)>,
    /// The key that it is just the name of.
    pub key: Option<i64>,
    pub ty: Ty,
}

impl Entry {
    /// Of a value that never changes.
    pub fn ty(&self) -> Option<Ty> {
        match self {
            Self::Constant(_, ty) | Self::Value(_, ty) => Some(ty.clone()),
            Self::Key(_) => Some(Ty::Int),
            _ => None,
        }
    }

    pub fn role(&self) -> Option<RoleId> {
        self.cast().map(|who| who.role)
    }

    /// The agent, or all the members of the set.
    pub fn cast(&self) -> Option<Participant> {
        match self {
            Self::Agent(who) => Some(*who),
            Self::Set(role) => Some(Participant::every(*role)),
            _ => None,
        }
    }
}

impl Knowledge {
    pub fn of(&self, value: ValueId, who: Participant) -> Option<&Operand> {
        let knows = |knower| knower == who || who.is_member() && knower == Participant::every(who.role);
        self.facts
            .iter()
            .rev()
            .find(|(other, knower, _)| *other == value && knows(*knower))
            .map(|(.., how)| how)
    }
}

impl Expression {
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Some(Formula::Constant(value)) = &self.formula { Some(value) } else { None }
    }

    /// The value that it merely names.
    pub fn named(&self) -> Option<ValueId> {
        if let (None, [(_, Entry::Value(value, _))]) = (&self.formula, &self.inputs[..]) {
            Some(*value)
        } else {
            None
        }
    }

    /// Whether it may come out differently at another time.
    pub fn is_mutable(&self) -> bool {
        self.inputs
            .iter()
            .any(|(_, entry)| matches!(entry, Entry::Variable { .. } | Entry::Group { .. } | Entry::Set(_)))
    }

    /// The role whose variables it reads.
    pub fn owner(&self) -> Option<Participant> {
        self.inputs.iter().find_map(|(_, entry)| match entry {
            Entry::Variable { owner, .. } | Entry::Group { keeper: owner, .. } => Some(*owner),
            _ => None,
        })
    }
}

impl Lowering<'_> {
    pub(super) fn lookup(&self, name: &str) -> Option<&Entry> {
        self.frame.names.iter().rev().find(|(other, _)| other == name).map(|(_, entry)| entry)
    }

    pub(super) fn bind(&mut self, name: &Node, entry: Entry) {
        let word = name.simple_name().unwrap_or(name.word().into());
        if matches!(self.lookup(&word), Some(Entry::Agent(_) | Entry::Set(_))) {
            self.error::<()>(name, format!("`{word}` is a role; choose another name"));
        } else if word != "_" {
            self.frame.names.push((word, entry));
        }
    }

    pub(super) fn new_value(
        &mut self,
        ty: &Ty,
        known: impl IntoIterator<Item = (Participant, Operand)>,
    ) -> Entry {
        let value = self.knowledge.values;
        self.knowledge.values += 1;
        self.knowledge.facts.extend(known.into_iter().map(|(who, how)| (value, who, how)));
        Entry::Value(value, ty.clone())
    }

    /// A value that each of these binds under the variable's name.
    pub(super) fn bound_value(&mut self, var: VarId, ty: &Ty, knowers: &[Participant]) -> Entry {
        self.new_value(ty, knowers.iter().map(|who| (*who, Operand::Name(Name::of(var)))))
    }

    /// Members have no identity that a model could store or compare, which is what makes them interchangeable.
    fn collect_inputs(
        &mut self,
        node: &Node,
        may_be_group: bool,
        inputs: &mut Vec<(String, Entry)>,
    ) -> Option<()> {
        if let Some((name, entry)) =
            node.simple_name().and_then(|name| Some((name.clone(), self.lookup(&name)?.clone())))
        {
            match entry {
                Entry::Broken => return None,
                Entry::OfEach => {
                    return self.fail(
                        node,
                        format!("each member has sent a `{name}` of its own"),
                        "put both statements inside `each m in group { ... }`",
                    );
                }
                Entry::Agent(_) | Entry::Set(_) | Entry::Group { .. } if !may_be_group => {
                    let help = "ask `group.is_empty`, `group.len` or `member in group`";
                    return self.fail(node, format!("`{name}` is not a value"), help);
                }
                _ if inputs.iter().any(|(other, _)| *other == name) => {}
                _ => inputs.push((name, entry)),
            }
            return Some(());
        }
        let asks = match node.kind() {
            Kind::All => {
                return self
                    .error(node, "`all` names whom a message or an `each` is for, and is not a value");
            }
            Kind::Field if self.is_group(&node.part(0)) => {
                self.made.protocol.counts_members |= node.part(1).word() == "len" || !self.bound.is_empty();
                matches!(node.part(1).word(), "len" | "is_empty")
            }
            Kind::Binary if node.word() == "in" => {
                self.is_member(&node.part(0)) && self.is_group(&node.part(1))
            }
            _ => may_be_group,
        };
        node.children().try_for_each(|part| self.collect_inputs(&part, asks, inputs))
    }

    /// How many names it uses that are not constants.
    pub(super) fn input_count(&mut self, node: &Node) -> Option<usize> {
        let mut inputs = Vec::new();
        self.collect_inputs(node, false, &mut inputs)?;
        Some(inputs.iter().filter(|(_, entry)| !matches!(entry, Entry::Constant(..) | Entry::Key(_))).count())
    }

    pub(super) fn expression(&mut self, node: &Node, wanted: Option<&Ty>) -> Option<Expression> {
        let mut inputs = Vec::new();
        self.collect_inputs(node, false, &mut inputs)?;
        if let ([(_, Entry::Value(_, ty) | Entry::Variable { ty, .. })], Some(_)) =
            (&inputs[..], node.simple_name())
            && wanted.is_none_or(|wanted| wanted == ty || *wanted == Ty::Term)
        {
            return Some(Expression {
                node: node.clone(),
                formula: None,
                key: None,
                ty: wanted.unwrap_or(ty).clone(),
                inputs,
            });
        }
        let key = match (&inputs[..], node.unwrapped().simple_name()) {
            ([(_, Entry::Key(key))], Some(_)) => Some(*key),
            _ => None,
        };
        self.made.protocol.works_on_keys |=
            key.is_none() && inputs.iter().any(|(_, own)| matches!(own, Entry::Key(_)));
        let typed = |(name, entry): &(String, Entry)| {
            let (ty, value) = match entry {
                Entry::Constant(value, ty) => (ty.clone(), Some(value.clone())),
                Entry::Key(key) => (Ty::Int, Some(Value::Int(*key))),
                Entry::Value(_, ty) | Entry::Variable { ty, .. } => (ty.clone(), None),
                Entry::Agent(_) => (Ty::Int, None),
                _ => (Ty::of(Head::Set, [Ty::Int]), None),
            };
            Quantified { name: name.clone(), ty, value }
        };
        let (formula, ty) =
            Body::formula(self.compiler, &inputs.iter().map(typed).collect::<Vec<_>>(), node, wanted)?;
        let is_constant = matches!(formula, Formula::Constant(_));
        inputs.retain(|(_, entry)| !is_constant && !matches!(entry, Entry::Constant(..) | Entry::Key(_)));
        self.made.can_go_wrong |= !is_constant;
        for (_, entry) in &inputs {
            if let Entry::Value(_, ty) | Entry::Variable { ty, .. } = entry {
                self.note_computing(ty);
            }
        }
        if !is_constant {
            self.note_computing(&ty);
        }
        Some(Expression { node: node.clone(), formula: Some(formula), inputs, key, ty })
    }

    /// In a log, no symbol can then stand for a number or a text of the type.
    pub(super) fn note_computing(&mut self, ty: &Ty) {
        let has = |kinds: &[Ty]| ty.any(&mut |part| kinds.contains(part));
        self.made.protocol.computes[0] |= has(&[Ty::Int, Ty::Float, Ty::Term]);
        self.made.protocol.computes[1] |= has(&[Ty::Str, Ty::Term]);
    }

    pub(super) fn constant(&mut self, node: &Node, wanted: &Ty) -> Option<Value> {
        let found = self.expression(node, Some(wanted))?.constant().cloned();
        found.or_else(|| self.error(node, "this must be known before the conversation starts"))
    }

    pub(super) fn duration(&mut self, node: &Node) -> Option<i64> {
        match self.constant(node, &Ty::Duration)? {
            Value::Duration(time) if time >= 0 => Some(time),
            _ => self.error(node, "a duration cannot be negative here"),
        }
    }

    /// How the participant works it out, or the first name that it does not know.
    pub(super) fn known<'e>(&self, expression: &'e Expression, who: Participant) -> Result<Operand, &'e str> {
        // To ask only whether one member is in a group is to read only that member's flag.
        let agents: Vec<_> = expression
            .inputs
            .iter()
            .filter_map(|(_, entry)| entry.cast())
            .filter(|who| *who != Participant::every(who.role))
            .collect();
        let measures = expression.node.descendants().any(|part| part.kind() == Kind::Field);
        let listed = |role, group| match agents[..] {
            [member] if member.role == role && !measures => Operand::Among(group, member),
            _ => Operand::Members(group, vec![Participant::every(role)]),
        };
        let input = |(name, entry): &'e (String, Entry)| {
            let found = match *entry {
                Entry::Value(value, _) => self.knowledge.of(value, who).cloned(),
                Entry::Variable { var, owner, .. } => (owner == who).then_some(Operand::Variable(var)),
                Entry::Group { role, keeper, ref members, .. } => {
                    (keeper == who).then(|| listed(role, members.clone()))
                }
                Entry::Set(role) => {
                    (!who.is_member()).then(|| listed(role, Group::Flagged(self.made.protocol[role].present)))
                }
                Entry::Agent(member) => Some(Operand::Member(member)),
                Entry::Constant(..) | Entry::Key(_) | Entry::Broken | Entry::OfEach => None,
            };
            found.ok_or(name.as_str())
        };
        let mut inputs = expression.inputs.iter().map(input).collect::<Result<Vec<_>, _>>()?;
        Ok(match &expression.formula {
            None => inputs.remove(0),
            Some(Formula::Constant(value)) => Operand::Value(value.clone()),
            Some(Formula::Routine(routine)) => {
                inputs.insert(0, Operand::Value(Value::Unit));
                Operand::Apply(Function::Routine(*routine), inputs)
            }
        })
    }

    pub(super) fn operand(&mut self, expression: &Expression, who: Participant) -> Option<Operand> {
        self.made.protocol.works_on_keys |= expression.key.is_some();
        self.known(expression, who).map(Some).unwrap_or_else(|name| {
            let role = &self.made.protocol[who.role].name;
            let help = format!("a role can use only what it has seen; send `{name}` to {role} first");
            self.fail(&expression.node, format!("{role} does not know `{name}`"), help)
        })
    }

    /// Everybody in scope who can work it out. For a set, that is all of its members, or those of an `each`.
    pub(super) fn knowers(&self, expression: &Expression) -> Vec<(Participant, Operand)> {
        let mut all: Vec<Participant> = self.machine.into_iter().collect();
        all.extend(
            self.frame.names.iter().filter(|_| self.machine.is_none()).filter_map(|(_, entry)| entry.cast()),
        );
        all.sort();
        all.dedup();
        all.into_iter().filter_map(|who| Some((who, self.known(expression, who).ok()?))).collect()
    }

    /// The role after `at`, or else the one that the statement can only be about.
    pub(super) fn actor(&mut self, node: &Node, implied: Option<Participant>) -> Option<Participant> {
        let who = match node.inside(Kind::At) {
            Some(name) => self.agent(&name)?,
            None => implied.or(self.machine).or_else(|| {
                self.fail(node, "it is not clear who does this", "name the role, as in `at Manager`")
            })?,
        };
        match self.machine.is_some_and(|own| own != who) {
            true => self.error(node, "a role's body says only what that role does"),
            false => Some(who),
        }
    }
}
