//! Carries out the work of one action.
//!
//! A monitor may not know a value. That is `Value::Unbound`, which equals anything and lets any condition pass.

use super::term::{Slot, Store};
use super::{Action, Function, Name, Operand, Participant, Terms, Work};
use crate::kernel::{Expr, Fault, Firing, Marking, Value, evaluate};

const MOST_WAYS: usize = 100_000;

/// One way in which an action can go.
#[derive(Clone, Default)]
pub(super) struct Performance {
    pub content: Vec<Value>,
    pub store: Store,
    pub bindings: Vec<(Participant, Name, Value)>,
    pub fault: Option<Fault>,
}

enum Missing {
    Name(Name),
    Fault(Fault),
}

impl Terms<'_> {
    pub(super) fn read(&self, store: &Store, slot: Slot) -> Value {
        let found = store.iter().find(|(other, _)| *other == slot);
        found.map_or(&self.protocol[slot.var].initial, |(_, value)| value).clone()
    }

    /// `None` leaves the slot as it was at first.
    pub(super) fn write(store: &mut Store, slot: Slot, value: Option<Value>) {
        store.retain(|(other, _)| *other != slot);
        store.extend(value.map(|value| (slot, value)));
        store.sort();
    }

    pub(super) fn assign(&self, store: &mut Store, slot: Slot, value: Value) {
        Self::write(store, slot, Some(value).filter(|value| *value != self.protocol[slot.var].initial));
    }

    fn apply(&self, function: Function, values: Vec<Value>) -> Result<Value, Fault> {
        match function {
            _ if values.contains(&Value::Unbound) => Ok(Value::Unbound),
            Function::Routine(routine) => {
                let firing = Firing::of_call(self.model, routine, self.model.root(), values);
                evaluate(self.model, &mut &Marking::default(), firing)
            }
            Function::Builtin(builtin) => {
                match Expr::apply(builtin, values.into_iter().map(Expr::Const).collect()) {
                    Expr::Const(value) => Ok(value),
                    _ => unreachable!("the compiler's own operations cannot fail"),
                }
            }
        }
    }

    /// Works out an application of constants. One that goes wrong is left for the step that needs it.
    pub(super) fn fold(&self, operand: &mut Operand) {
        let constant =
            |part: &Operand| if let Operand::Value(value) = part { Some(value.clone()) } else { None };
        if let Operand::Apply(function, parts) = operand
            && let Some(values) = parts.iter().map(constant).collect()
            && let Ok(value) = self.apply(*function, values)
        {
            *operand = Operand::Value(value);
        }
    }

    fn value(&self, owner: Participant, operand: &Operand, so_far: &Performance) -> Result<Value, Missing> {
        let number = |member: &Participant| Value::Int(member.index.into());
        match *operand {
            Operand::Value(ref value) => Ok(value.clone()),
            Operand::Name(name) => {
                let bound = so_far.bindings.iter().find(|(who, other, _)| (*who, *other) == (owner, name));
                bound.map(|(.., value)| value.clone()).ok_or(Missing::Name(name))
            }
            Operand::Variable(var) => Ok(self.read(&so_far.store, Slot { var, owner, subject: owner })),
            Operand::Member(ref member) => Ok(number(member)),
            Operand::Among(ref group, member) => {
                self.value(owner, &Operand::Members(group.clone(), vec![member]), so_far)
            }
            Operand::Members(ref group, ref listed) => {
                let inside = listed.iter().filter(|member| self.is_in(owner, group, **member, &so_far.store));
                Ok(Value::set(inside.map(number).collect()))
            }
            Operand::Apply(function, ref parts) => {
                let values =
                    parts.iter().map(|part| self.value(owner, part, so_far)).collect::<Result<_, _>>()?;
                self.apply(function, values).map_err(Missing::Fault)
            }
        }
    }

    fn is_in(&self, owner: Participant, group: &super::Group, subject: Participant, store: &Store) -> bool {
        group
            .contains(subject, &mut |var| self.read(store, Slot { var, owner, subject }) == Value::Bool(true))
    }

    /// The fault of a passive condition whose names are all bound, and which still has no value.
    pub(super) fn fault_of(&self, owner: Participant, condition: &Operand) -> Option<Fault> {
        let value = self.value(owner, condition, &Performance::default());
        if let Err(Missing::Fault(fault)) = value { Some(fault) } else { None }
    }

    /// With `given`, only the ways that have this content.
    pub(super) fn perform(
        &self,
        action: &Action,
        given: Option<&[Value]>,
        store: &Store,
    ) -> Vec<Performance> {
        let start = Performance { store: store.clone(), ..Performance::default() };
        let mut ways = self.carry_out(action, &action.work, given, start);
        for way in ways.iter_mut().filter(|way| way.fault.is_some()) {
            way.content = given.map_or(way.content.clone(), <[Value]>::to_vec);
        }
        ways.retain(|way| given.is_none_or(|given| given.len() == way.content.len()));
        ways
    }

    fn carry_out(
        &self,
        action: &Action,
        all: &[Work],
        given: Option<&[Value]>,
        start: Performance,
    ) -> Vec<Performance> {
        all.iter().fold(vec![start], |ways, work| {
            let go_on = |way: Performance| match way.fault {
                Some(_) => vec![way],
                None => self.work(action, work, given, way.clone()).unwrap_or_else(|missing| {
                    vec![Performance { fault: Some(self.explain(action, missing)), ..way }]
                }),
            };
            let mut ways: Vec<Performance> = ways.into_iter().flat_map(go_on).take(MOST_WAYS + 1).collect();
            if ways.len() > MOST_WAYS {
                let message =
                    format!("this step can go more than {MOST_WAYS} ways; narrow its fields with `in check`");
                ways = vec![Performance {
                    fault: Some(Fault { message, span: self.protocol[action.site].span, exhausted: true }),
                    ..ways.swap_remove(0)
                }];
            }
            ways
        })
    }

    fn explain(&self, action: &Action, missing: Missing) -> Fault {
        match missing {
            Missing::Fault(fault) => fault,
            Missing::Name(name) => Fault {
                message: format!("this role has not been told `{}`", self.protocol[name.var].name),
                span: self.protocol[action.site].span,
                exhausted: false,
            },
        }
    }

    fn work(
        &self,
        action: &Action,
        work: &Work,
        given: Option<&[Value]>,
        mut way: Performance,
    ) -> Result<Vec<Performance>, Missing> {
        let owner = action.event.who;
        let next = given.map(|given| given.get(way.content.len()));
        let is_wanted = |value: &Value| {
            next.is_none_or(|next| {
                next.is_some_and(|next| next == value || [next, value].contains(&&Value::Unbound))
            })
        };
        let admits = |variable: &super::Variable, value: &Value| {
            *value == Value::Unbound || variable.shape.admits(value)
        };
        let with = |mut way: Performance, name: Option<Name>, value: &Value| {
            way.content.push(next.flatten().unwrap_or(value).clone());
            way.bindings.extend(name.map(|name| (owner, name, value.clone())));
            way
        };
        let goes_on = match work {
            Work::Choose(name, from) => {
                let from = from.as_ref().map(|from| self.value(owner, from, &way)).transpose()?;
                let variable = &self.protocol[name.var];
                let values = match (&from, next.flatten()) {
                    (Some(Value::Unbound), given) => std::slice::from_ref(given.unwrap_or(&Value::Unbound)),
                    (Some(from), _) => from.parts(),
                    (None, given) if self.is_open && variable.is_open => {
                        Some(given.unwrap_or(&Value::Unbound))
                            .filter(|value| admits(variable, value))
                            .map_or(&[][..], std::slice::from_ref)
                    }
                    (None, _) => &variable.domain,
                };
                let wanted = values.iter().filter(|value| is_wanted(value));
                return Ok(wanted.map(|value| with(way.clone(), Some(*name), value)).collect());
            }
            Work::Learn(name) => {
                let fits = |value: &&Value| name.is_none_or(|name| admits(&self.protocol[name.var], value));
                return Ok(next
                    .flatten()
                    .filter(fits)
                    .map(|value| with(way, *name, value))
                    .into_iter()
                    .collect());
            }
            Work::Say(operand) => {
                let value = self.value(owner, operand, &way)?;
                let shape = self.protocol[action.site]
                    .shapes
                    .get(way.content.len())
                    .filter(|_| value == Value::Unbound);
                let fits = shape
                    .zip(next.flatten())
                    .is_none_or(|(shape, said)| *said == Value::Unbound || shape.admits(said));
                way = with(way, None, &value);
                is_wanted(&value) && fits
            }
            Work::Post(receiver, name) => {
                way.bindings.push((*receiver, *name, Value::List(way.content.iter().cloned().collect())));
                true
            }
            Work::Posted(post) => matches!(post, Operand::Value(content) if Some(content.parts()) == given),
            Work::Require(condition) => self.value(owner, condition, &way)? != Value::Bool(false),
            Work::Assert(condition, site) => {
                let site = &self.protocol[*site];
                if self.value(owner, condition, &way)? == Value::Bool(false) {
                    let message = format!("assertion failed: {}", site.text);
                    way.fault = Some(Fault { message, span: site.span, exhausted: false });
                }
                true
            }
            Work::Bind(name, operand) => {
                way.bindings.push((owner, *name, self.value(owner, operand, &way)?));
                true
            }
            Work::Set(var, operand) => {
                let value = self.value(owner, operand, &way)?;
                self.assign(&mut way.store, Slot { var: *var, owner, subject: owner }, value);
                true
            }
            Work::Gather(var, group, listed) => {
                for &subject in listed {
                    let inside = Value::Bool(self.is_in(owner, group, subject, &way.store));
                    self.assign(&mut way.store, Slot { var: *var, owner, subject }, inside);
                }
                true
            }
            Work::If(condition, yes, no) => {
                let value = self.value(owner, condition, &way)?;
                let branches =
                    [(yes, false), (no, true)].into_iter().filter(|(_, other)| value != Value::Bool(*other));
                return Ok(branches
                    .flat_map(|(branch, _)| self.carry_out(action, branch, given, way.clone()))
                    .collect());
            }
        };
        Ok(goes_on.then_some(way).into_iter().collect())
    }
}
