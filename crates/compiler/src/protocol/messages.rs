//! Arrows: one message, or one for each member of a group.

use colloquy_model::kernel::Value;
use colloquy_model::protocol::{
    Action, Delivery, Event, Flow, Group, Kind as EventKind, Message, Name, Operand, Participant, VarId, Work,
};
use colloquy_syntax::{Kind, Node};

use super::knowledge::Expression;
use super::samples::MAX_VALUES;
use super::{Entry, Lowering, Utterance, heading};
use crate::interface::outer_sort;
use crate::types::Ty;

/// What the two ends do with a message's content.
#[derive(Default)]
struct Content {
    fields: Vec<String>,
    types: Vec<Ty>,
    said: Vec<Work>,
    heard: Vec<Work>,
    keys: Vec<Option<i64>>,
}

fn conjuncts(condition: &Node) -> Vec<Node> {
    match condition.unwrapped() {
        both if both.kind() == Kind::Binary && both.word() == "&&" => {
            [conjuncts(&both.part(0)), conjuncts(&both.part(1))].concat()
        }
        only => vec![only],
    }
}

impl Lowering<'_> {
    pub(super) fn arrow(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let outcome = self.arrows(node, flows);
        // Later uses of its names are no further mistakes.
        for field in node.listed(Kind::Args).iter().filter(|_| outcome.is_none()) {
            self.binder(field).into_iter().for_each(|name| self.bind(&name, Entry::Broken));
        }
        outcome
    }

    fn arrows(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        if !self.is_group(&node.part(0)) {
            let from = self.agent(&node.part(0))?;
            return self.from(node, from, flows);
        }
        let ((role, group), site) = (self.group(&node.part(0))?, self.site(node));
        let body = self
            .for_members(site, "", role, group, |lowering, from, flows| lowering.from(node, from, flows))?;
        flows.push(Flow::Titled { site, is_nested: false, body: body.into() });
        for name in node.listed(Kind::Args).iter().filter_map(|field| self.binder(field)).collect::<Vec<_>>()
        {
            self.bind(&name, Entry::OfEach);
        }
        Some(())
    }

    /// All who are sent a message get the same content, so the sender chooses it first.
    fn from(&mut self, node: &Node, from: Participant, flows: &mut Vec<Flow>) -> Option<()> {
        if !self.is_group(&node.part(1)) {
            let reborn = node
                .part(1)
                .simple_name()
                .and_then(|name| self.lookup(&name)?.cast())
                .filter(|_| node.has_token("new"));
            self.stopped.retain(|who| Some(*who) != reborn);
            let to = self.agent(&node.part(1))?;
            return self.alternatives(node, from, to, false).map(|flow| flows.push(flow));
        }
        let ((role, mut group), site) = (self.group(&node.part(1))?, self.site(node));
        if role == from.role {
            group = Group::Minus(Box::new([group, Group::Only(from)]));
        }
        let (mut choices, mut names) = (Vec::new(), Vec::new());
        for field in node
            .listed(Kind::Args)
            .iter()
            .filter(|_| self.machine.is_none_or(|own| own == from))
            .cloned()
            .collect::<Vec<_>>()
        {
            if let Some(name) = self.binder(&field) {
                choices.push(self.choose(&field, &name, from, &[from])?.0);
                names.push(name.simple_name().unwrap_or(name.word().into()));
            }
        }
        let (mut parts, is_chosen) = (Vec::new(), !choices.is_empty());
        if is_chosen {
            choices.extend(self.guard(node, from)?);
            let own = self.site_with(node, format!("chooses {}", names.join(", ")));
            self.made.protocol[own].fields = names;
            parts.push(self.local(own, from, choices));
        }
        parts.push(self.for_members(site, "", role, group, |lowering, to, flows| {
            lowering.alternatives(node, from, to, is_chosen).map(|flow| flows.push(flow))
        })?);
        flows.push(Flow::Titled { site, is_nested: false, body: Flow::Seq(parts).into() });
        Some(())
    }

    /// The name that a field binds to a value of the sender's choice.
    pub(super) fn binder(&self, field: &Node) -> Option<Node> {
        let is_new = |name: String| matches!(self.lookup(&name), None | Some(Entry::OfEach));
        let ranges = field.kind() == Kind::Binary
            && field.word() == "in"
            && field.part(0).simple_name().is_some_and(is_new);
        (field.kind() == Kind::Typed || ranges).then(|| field.part(0))
    }

    /// `name: Type` or `name in collection`.
    pub(super) fn choose(
        &mut self,
        field: &Node,
        name: &Node,
        who: Participant,
        knowers: &[Participant],
    ) -> Option<(Work, Name)> {
        let (var, ty, from) = if field.kind() == Kind::Typed {
            self.chosen(field).map(|(var, ty)| (var, ty, None))?
        } else {
            let collection = self.expression(&field.part(1), None)?;
            let element = collection
                .ty
                .element()
                .or_else(|| self.error(&field.part(1), "expected a collection or a range"))?;
            if collection.constant().is_none() {
                self.note_computing(&element);
            }
            (self.told(&name.text(), &element), element, Some(self.operand(&collection, who)?))
        };
        let entry = self.bound_value(var, &ty, knowers);
        self.bind(name, entry);
        Some((Work::Choose(Name::of(var), from), Name::of(var)))
    }

    pub(super) fn guard(&mut self, node: &Node, who: Participant) -> Option<Vec<Work>> {
        let Some(guard) = node.inside(Kind::Guard) else { return Some(Vec::new()) };
        let condition = self.expression(&guard, Some(&Ty::Bool))?;
        self.requirements(&guard, &condition, who)
    }

    /// A condition passes if a log lacks one of its values, so its parts that need fewer values are required as well.
    fn requirements(&mut self, node: &Node, condition: &Expression, who: Participant) -> Option<Vec<Work>> {
        let mut all = vec![Work::Require(self.operand(condition, who)?)];
        for part in conjuncts(node) {
            if (1..condition.input_count()).contains(&self.input_count(&part)?) {
                let part = self.expression(&part, Some(&Ty::Bool))?;
                all.push(Work::Require(self.operand(&part, who)?));
            }
        }
        Some(all)
    }

    pub(super) fn acts_named(&self, name: &Node) -> Vec<String> {
        let parameter = self.frame.acts.iter().find(|(parameter, _)| parameter == name.word());
        parameter.map_or_else(|| vec![name.word().into()], |(_, acts)| acts.clone())
    }

    /// An act parameter may stand for several acts, of which the sender chooses one.
    fn alternatives(
        &mut self,
        node: &Node,
        from: Participant,
        to: Participant,
        is_chosen: bool,
    ) -> Option<Flow> {
        let mut messages = self.messages(node, from, to, is_chosen)?;
        if messages.len() == 1 {
            return messages.pop().map(|message| Flow::Message(message.into()));
        }
        let branches = messages.into_iter().map(|message| (String::new(), Flow::Message(message.into())));
        Some(Flow::Choice(self.site(node), branches.collect()))
    }

    pub(super) fn messages(
        &mut self,
        node: &Node,
        from: Participant,
        to: Participant,
        is_chosen: bool,
    ) -> Option<Vec<Message>> {
        if from == to {
            return self.error(&node.part(1), "an agent cannot send a message to itself");
        }
        if let Some(own) = self.machine.filter(|own| ![from, to].contains(own)) {
            return self
                .error(node, format!("{} has no part in this message", self.made.protocol[own.role].name));
        }
        let creates_receiver = node.has_token("new");
        if creates_receiver && self.met.contains(&(to.role, false)) && !self.met.contains(&(to.role, true)) {
            return self.error(&node.part(1), "this agent has had a message before it is created");
        }
        for met in [(from.role, false), (to.role, creates_receiver)] {
            self.met.extend((!self.met.contains(&met)).then_some(met));
        }
        let content = self.content(node, from, to, is_chosen)?;
        let delivery = match () {
            _ if node.has_token("sync") => Delivery::Synchronous,
            _ if node.has_token("delayed") => Delivery::Delayed,
            _ => Delivery::Asynchronous,
        };
        let [fields, guard] = [Kind::Args, Kind::Guard]
            .map(|kind| node.child(kind).map_or(String::new(), |part| heading(&part)));
        let acts = self.acts_named(&node.part(2));
        let shapes = Vec::from_iter(content.types.iter().map(|ty| self.shape(ty)));
        let structures =
            Vec::from_iter(content.types.iter().map(|ty| self.compiler.structure(ty).map(Into::into)));
        let message = |name: String| {
            let site = self.site_with(node, format!("{name}{fields} {guard}").trim_end().into());
            let own = &mut self.made.protocol[site];
            (own.fields, own.shapes, own.delivery) = (content.fields.clone(), shapes.clone(), delivery);
            (own.keys, own.structures) = (content.keys.clone(), structures.clone());
            self.made.field_sorts.insert(site, content.types.iter().map(outer_sort).collect());
            let act = self.acts.get(&name).copied().unwrap_or_else(|| self.new_act(name.clone()));
            self.acts.insert(name.clone(), act);
            let (fields, types) = (content.fields.clone(), content.types.clone());
            self.utterances.push(Utterance {
                name: name.clone(),
                act,
                from: from.role,
                to: to.role,
                fields,
                types,
            });
            let send = Action::new(Event::new(from, EventKind::Send, &[to], act), site, content.said.clone());
            let receive =
                Action::new(Event::new(to, EventKind::Receive, &[from], act), site, content.heard.clone());
            let (post, late) = (self.variable(&name, Value::Unit), self.handlers(&name, from, &receive)?);
            Some(Message { send, receive, post, late, creates_receiver })
        };

        acts.into_iter().map(message).collect()
    }

    fn content(
        &mut self,
        node: &Node,
        from: Participant,
        to: Participant,
        is_chosen: bool,
    ) -> Option<Content> {
        let mut content = Content::default();
        // In the receiver's own machine, the sender's side is only there to be left out.
        let speaker = if self.machine == Some(to) { to } else { from };
        for (position, field) in node.listed(Kind::Args).iter().enumerate() {
            let is_ranging = is_chosen && field.kind() == Kind::Binary && field.word() == "in";
            let named = matches!(field.kind(), Kind::Typed | Kind::Labelled | Kind::Key) || is_ranging;
            let name = self.binder(field).or(named.then(|| field.part(0))).unwrap_or(field.clone());
            let word = name.simple_name().or((name.kind() == Kind::Name).then(|| name.word().into()));
            let word =
                word.filter(|word| named || self.lookup(word).is_some() || name.span() != field.span());
            let label = word.clone().unwrap_or((position + 1).to_string());
            if content.fields.contains(&label) {
                return self.error(&name, format!("this message has two fields called `{label}`"));
            }
            content.fields.push(label.clone());
            let (said, heard) = match field.kind() {
                Kind::Key => {
                    if self.is_judged(field) {
                        let text = format!("the key `{}` only numbers the conversations", name.word());
                        self.assume("values", text);
                    }
                    self.keyed.push(name.word().into());
                    let key = self.key(name.word());
                    self.bind(&name, Entry::Key(key));
                    content.keys.push(Some(key));
                    [(); 2].map(|()| Work::Say(Operand::Value(Value::Int(key)))).into()
                }
                _ if is_chosen && (field.kind() == Kind::Typed || is_ranging) => {
                    let Some(&Entry::Value(value, ref ty)) = self.lookup(&word?) else { return None };
                    (
                        Work::Say(self.knowledge.of(value, from)?.clone()),
                        self.tell(value, &ty.clone(), to, &name),
                    )
                }
                _ if self.binder(field).is_some() => {
                    let assumed = self.made.assumes.len();
                    let (choice, bound) = self.choose(field, &name, speaker, &[from, to])?;
                    // What a receiver would be willing to take is no limit on what is tried.
                    self.made.assumes.truncate(if speaker == to { assumed } else { usize::MAX });
                    (choice, Work::Learn(Some(bound)))
                }
                _ => self.stated(field, speaker, to, &mut content)?,
            };
            if content.types.len() == position {
                content.types.push(self.lookup(&label).and_then(Entry::ty).unwrap_or(Ty::Term));
            }
            content.keys.resize(position + 1, None);
            content.said.push(said);
            content.heard.push(heard);
        }
        let choices = content
            .said
            .iter()
            .filter_map(|work| if let Work::Choose(name, None) = work { Some(name.var) } else { None });
        if choices.fold(1usize, |all, var| all.saturating_mul(self.made.protocol[var].domain.len()))
            > MAX_VALUES
            && speaker == from
        {
            return self.fail(
                node,
                format!("the fields have more than {MAX_VALUES} combinations"),
                "narrow them, as in `n: 1..200 in check {1, 200}`",
            );
        }
        if let Some(guard) = node.inside(Kind::Guard).filter(|_| !is_chosen) {
            let condition = self.expression(&guard, Some(&Ty::Bool))?;
            let required = self.requirements(&guard, &condition, speaker)?;
            if speaker == to {
                content.heard.extend(required.clone());
            } else {
                let known = self.known(&condition, to).ok().filter(|_| !condition.is_mutable());
                content.heard.extend(known.map(Work::Require));
            }
            content.said.extend(required);
        }
        Some(content)
    }

    /// A name that a receiver learns. It takes only values of the type, whatever a log or another version has.
    fn told(&mut self, name: &str, ty: &Ty) -> VarId {
        let var = self.variable(name, Value::Unit);
        self.made.protocol[var].shape = self.shape(ty);
        var
    }

    /// The receiver compares a value that it knows, and otherwise learns it.
    fn tell(&mut self, value: usize, ty: &Ty, to: Participant, name: &Node) -> Work {
        if let Some(known) = self.knowledge.of(value, to) {
            return Work::Say(known.clone());
        }
        let learned = Name::of(self.told(&name.text(), ty));
        self.knowledge.facts.push((value, to, Operand::Name(learned)));
        Work::Learn(Some(learned))
    }

    /// `expression`, or `name = expression`, which also binds the name.
    fn stated(
        &mut self,
        field: &Node,
        from: Participant,
        to: Participant,
        content: &mut Content,
    ) -> Option<(Work, Work)> {
        let is_labelled = field.kind() == Kind::Labelled;
        let expression = self.expression(&if is_labelled { field.part(1) } else { field.clone() }, None)?;
        content.types.push(expression.ty.clone());
        content.keys.push(expression.key);
        let said = expression.key.map(|key| Operand::Value(Value::Int(key)));
        let said = said.or_else(|| self.operand(&expression, from))?;
        let known = self.known(&expression, to).ok().filter(|_| from == to || !expression.is_mutable());
        let (entry, heard) = match (expression.constant(), expression.named(), known) {
            _ if let Some(key) = expression.key => (Entry::Key(key), Work::Say(said.clone())),
            (Some(value), ..) => {
                (Entry::Constant(value.clone(), expression.ty.clone()), Work::Say(said.clone()))
            }
            (_, Some(value), _) => {
                (Entry::Value(value, expression.ty.clone()), self.tell(value, &expression.ty, to, field))
            }
            (.., known) if !is_labelled => {
                let unnamed =
                    self.has_separate_ends.then(|| Name::of(self.told(&field.text(), &expression.ty)));
                return Some((Work::Say(said), known.map_or(Work::Learn(unnamed), Work::Say)));
            }
            (.., known) => {
                let var = self.told(field.part(0).word(), &expression.ty);
                content.said.push(Work::Bind(Name::of(var), said.clone()));
                content.heard.extend(known.clone().map(|known| Work::Bind(Name::of(var), known)));
                (
                    self.bound_value(var, &expression.ty, &[from, to]),
                    known.map_or(Work::Learn(Some(Name::of(var))), Work::Say),
                )
            }
        };
        if is_labelled {
            self.bind(&field.part(0), entry);
        }
        Some((Work::Say(said), heard))
    }
}
