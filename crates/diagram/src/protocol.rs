//! A protocol as an Agent UML diagram.

use colloquy_model::meaning::{Meaning, Rule};
use colloquy_model::protocol::{Delivery, Flow, Message, Participant, Protocol, SiteId, Trigger};

use crate::Locator;
use crate::sequence::{Connector, Item, Lane, Margin, Sequence, Style};

struct Artist<'a> {
    protocol: &'a Protocol,
    locate: Locator<'a>,
    /// Where a remark goes that is about nobody in particular.
    lane: usize,
}

impl Sequence {
    pub fn of_protocol(protocol: &Protocol, meaning: &Meaning, locate: Locator) -> Self {
        let lane = |role: &colloquy_model::protocol::Role| Lane {
            title: title(role),
            is_agent: !role.aliases.is_empty(),
            is_set: role.size.is_some(),
        };
        let mut artist = Artist { protocol, locate, lane: 0 };
        let mut items = protocol.flow.as_ref().map_or(Vec::new(), |flow| artist.items(flow));
        for role in &protocol.roles {
            items.extend(role.machine.as_ref().map(|machine| {
                block(Connector::Frame, format!("role {}", role.name), artist.items(machine))
            }));
        }
        let free = meaning.actions.iter().filter(|action| action.is_free).map(|action| {
            let (name, fields) = (
                &meaning.acts[action.act],
                Vec::from_iter(action.fields.iter().map(|field| meaning.fields[*field].as_str())),
            );
            let label =
                if fields.is_empty() { name.clone() } else { format!("{name}({})", fields.join(", ")) };
            let margin = Margin { lines: locate(action.span), ..Margin::default() };
            Item::Arrow {
                from: action.from.index(),
                to: action.to.index(),
                label,
                style: Style::Asynchronous,
                creates: false,
                margin,
            }
        });
        items.extend(
            Some(Vec::from_iter(free))
                .filter(|all| !all.is_empty())
                .map(|all| block(Connector::Frame, "whenever they are allowed".into(), all)),
        );
        let rules = meaning.rules.iter().filter(|rule| protocol.roles.is_empty() && !rule.text.is_empty());
        let note = |rule: &Rule| Item::Note {
            lane: 0,
            text: format!("{}: {}", rule.name, crate::shortened(&rule.text, 100)),
            margin: Margin::default(),
        };
        items.extend(rules.map(note));
        let anybody = protocol.roles.is_empty().then(|| Lane {
            title: "anybody".into(),
            is_agent: false,
            is_set: true,
        });
        Self {
            title: protocol.name.clone(),
            lanes: protocol.roles.iter().map(lane).chain(anybody).collect(),
            items,
        }
    }
}

fn title(role: &colloquy_model::protocol::Role) -> String {
    let size = match role.cardinality {
        _ if role.size.is_none() => String::new(),
        (least, most) if most == Some(least) => format!(" [{least}]"),
        (least, most) => format!(" [{least}..{}]", most.map_or("*".into(), |most| most.to_string())),
    };
    let traits = [(role.is_optional, ", optional"), (role.may_crash, ", may crash")]
        .map(|(has, text)| if has { text } else { "" });
    format!("{}{size}{}", role.title, traits.concat())
}

fn block(connector: Connector, heading: String, items: Vec<Item>) -> Item {
    Item::Block { connector, branches: vec![(heading, items)] }
}

impl Artist<'_> {
    fn text(&self, site: SiteId) -> String {
        self.protocol[site].text.clone()
    }

    fn margin(&self, site: SiteId) -> Margin {
        Margin { lines: (self.locate)(self.protocol[site].span), ..Margin::default() }
    }

    fn note(&self, who: Option<Participant>, site: SiteId) -> Vec<Item> {
        let own = &self.protocol[site];
        let lane = who.map(|who| who.role).or(own.owner).map_or(self.lane, |role| role.index());
        Vec::from_iter((!own.is_implied).then(|| Item::Note {
            lane,
            text: self.text(site),
            margin: self.margin(site),
        }))
    }

    fn arrow(&mut self, message: &Message) -> Item {
        let style = match self.protocol[message.send.site].delivery {
            Delivery::Asynchronous => Style::Asynchronous,
            Delivery::Synchronous => Style::Synchronous,
            Delivery::Delayed => Style::Delayed,
        };
        let (from, to, label) =
            (message.from().role.index(), message.to().role.index(), self.text(message.send.site));
        self.lane = to;
        Item::Arrow {
            from,
            to,
            label,
            style,
            creates: message.creates_receiver,
            margin: self.margin(message.send.site),
        }
    }

    fn branches<'f>(
        &mut self,
        connector: Connector,
        branches: impl Iterator<Item = (String, &'f Flow)>,
    ) -> Vec<Item> {
        let mut branches: Vec<_> = branches.map(|(heading, branch)| (heading, self.items(branch))).collect();
        if branches.last().is_some_and(|(heading, items)| heading == "else" && items.is_empty()) {
            branches.pop();
        }
        Vec::from_iter(
            branches
                .iter()
                .any(|(_, items)| !items.is_empty())
                .then_some(Item::Block { connector, branches }),
        )
    }

    /// One statement, whatever it was lowered to.
    fn statement(&mut self, site: SiteId, body: &Flow) -> Vec<Item> {
        let (mut arrows, mut who) = (Vec::new(), None);
        self.protocol.walk(body, &mut |part| match part {
            Flow::Message(message) => arrows.push(&**message),
            Flow::Drop(member) => who = Some(*member),
            Flow::Wait(block) => who = Some(self.protocol[*block].owner),
            _ => {}
        });
        arrows.retain(|message| self.protocol[message.send.site].span == self.protocol[site].span);
        let heading = self.text(site);
        // An arrow to or from a set stands for one for each member; a group is named.
        let is_role = |end: &&str| self.protocol.roles.iter().any(|role| role.name == *end);
        let groups = heading
            .split(':')
            .next()
            .unwrap_or_default()
            .split("->")
            .map(str::trim)
            .filter(|end| !is_role(end));
        let ends: String = groups.map(|group| format!("  {{{group}}}")).collect();
        let mut items: Vec<Item> = arrows.iter().map(|message| self.arrow(message)).collect();
        for item in &mut items {
            if let Item::Arrow { label, .. } = item {
                *label += &ends;
            }
        }
        match items.len() {
            0 => self.note(who, site),
            1 => items,
            _ => vec![Item::Block {
                connector: Connector::Xor,
                branches: items.into_iter().map(|item| (String::new(), vec![item])).collect(),
            }],
        }
    }

    fn guarded(
        &mut self,
        id: colloquy_model::protocol::GuardedId,
        body: &Flow,
        otherwise: &Flow,
    ) -> Vec<Item> {
        let (own, mut after) = (&self.protocol[id], Vec::new());
        let body = self.items(body);
        let heading = match &own.trigger {
            Trigger::Timer(_) => "time is up",
            Trigger::Failure => "failed",
            Trigger::Interrupt(message, _) => {
                after.push(self.arrow(message));
                "at any time"
            }
        };
        after.extend(
            own.handlers
                .iter()
                .map(|(site, handler)| block(Connector::Frame, self.text(*site), self.items(handler))),
        );
        after.extend(self.items(otherwise));
        vec![Item::Block {
            connector: Connector::Frame,
            branches: vec![(self.text(own.site), body), (heading.into(), after)],
        }]
    }

    fn items(&mut self, flow: &Flow) -> Vec<Item> {
        let plain = |branch| (String::new(), branch);
        match flow {
            Flow::Message(message) => vec![self.arrow(message)],
            Flow::Local(action) => self.note(Some(action.event.who), action.site),
            Flow::Assume(who, _) => {
                self.lane = who.role.index();
                Vec::new()
            }
            Flow::Stop(who) => vec![Item::End(who.role.index())],
            Flow::Jump(_, site) => self.note(None, *site),
            Flow::Choice(_, branches) => {
                self.branches(Connector::Xor, branches.iter().map(|(guard, branch)| (guard.clone(), branch)))
            }
            Flow::Some(_, branches) => self.branches(Connector::Or, branches.iter().map(plain)),
            Flow::Par { branches, ordered, .. } => {
                let numbered = |(branch, number): (_, u32)| {
                    (if *ordered { format!("{number}/") } else { String::new() }, branch)
                };
                self.branches(Connector::And, branches.iter().zip(1..).map(numbered))
            }
            Flow::Each { site, body, .. } => {
                self.branches(Connector::Frame, [(self.text(*site), &**body)].into_iter())
            }
            Flow::Loop(site, body) => vec![block(Connector::Loop, self.text(*site), self.items(body))],
            Flow::Repeat { site, body, otherwise, .. } => self.branches(
                Connector::Loop,
                [(self.text(*site), &**body), ("else".into(), otherwise)].into_iter(),
            ),
            Flow::Guarded(id, body, otherwise) => self.guarded(*id, body, otherwise),
            // Of conversations that differ only in their keys, one is shown.
            Flow::Spawn(site, body) => {
                let first = if let Flow::Par { branches, .. } = &**body {
                    branches.first().map(|one| one.parts()[0])
                } else {
                    Some(&**body)
                };
                vec![block(
                    Connector::Frame,
                    self.text(*site),
                    first.map_or(Vec::new(), |one| self.items(one)),
                )]
            }
            Flow::Call(call) if !call.is_recursive => self.items(&self.protocol[call.procedure].body),
            // The rounds of a `for` differ only in their values.
            Flow::Titled { site, is_nested: true, body } if let Flow::Catch(_, rounds) = &**body => {
                vec![block(
                    Connector::Loop,
                    self.text(*site),
                    rounds.parts().first().map_or(Vec::new(), |round| self.items(round)),
                )]
            }
            Flow::Titled { site, is_nested: true, body } => {
                vec![block(Connector::Frame, self.text(*site), self.items(body))]
            }
            Flow::Titled { site, body, .. } => self.statement(*site, body),
            _ => flow.parts().into_iter().flat_map(|part| self.items(part)).collect(),
        }
    }
}
