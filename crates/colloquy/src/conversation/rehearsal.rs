//! Answers the Python package's questions about a rehearsal, one JSON object a line on the standard streams.

use std::io::Write;

use colloquy_compiler::Conversation;
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::kernel::{Names, Sort};
use colloquy_model::meaning::Datum;
use colloquy_model::protocol::{Channels, Order, Participant, SiteId};
use colloquy_monitor::rehearsal::{Cue, Overwhelmed, Rehearsal};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use crate::Error;
use crate::source::SourceFile;

struct Prompter<'a> {
    file: &'a SourceFile,
    conversation: &'a Conversation,
    cast: Vec<Participant>,
    rehearsal: Rehearsal<'a>,
    /// Not if `sync` channels are played as queues, which allow more.
    has_real_faults: bool,
}

fn overwhelmed(_: Overwhelmed) -> Error {
    Error::new("the other roles can do too much between two messages; make their sets smaller")
}

fn fits(sort: &Sort, json: &Json) -> bool {
    match sort {
        Sort::Bool => json.is_boolean(),
        Sort::Int(low, high) => json.as_i64().is_some_and(|number| (*low..=*high).contains(&number)),
        Sort::Float | Sort::Duration => json.is_number(),
        Sort::Str => json.is_string(),
        Sort::List(_) => json.is_array(),
        _ => true,
    }
}

impl SourceFile {
    fn statement(&self, conversation: &Conversation, site: SiteId) -> String {
        format!("{}: {}", self.location(conversation.protocol[site].span), conversation.protocol[site].text)
    }

    /// `role` is a role, for a set its first member, or a member such as `Bidder[2]`.
    pub fn rehearse(&self, role: &str) -> Result<(), Error> {
        let conversation @ Conversation { protocol, meaning, .. } =
            self.only_protocol()?.map_or_else(|| self.monitored(), Ok)?;
        let cast = protocol.participants(u32::MAX);
        let who = cast
            .iter()
            .find(|who| protocol[who.role].name == role || protocol.name_of(**who) == role)
            .filter(|_| protocol.flows().next().is_some());
        let unknown = || {
            Error::in_file(
                &self.path,
                unknown_name("role in a flow", role, protocol.roles.iter().map(|own| own.name.as_str())),
            )
        };
        let (who, mut options) = (*who.ok_or_else(unknown)?, self.setup(protocol, false)?.options(false));
        let order = Some(options.channels.order).filter(|order| *order != Order::Sync).unwrap_or(Order::Fifo);
        let is_whole = order != Order::Unordered
            && !protocol.has_delays()
            && !options.channels.duplicating
            && !options.channels.lossy;
        let has_real_faults = order == options.channels.order;
        options.channels = Channels { order, ..Channels::default() };
        let rehearsal =
            Rehearsal::new(protocol, &self.definitions, meaning, options, who).map_err(overwhelmed)?;
        let (mut statements, mut players) = (Vec::new(), IndexMap::<&str, Vec<String>>::new());
        for flow in protocol.flows() {
            protocol.walk(flow, &mut |part| {
                let own =
                    part.message(protocol).filter(|own| [own.from().role, own.to().role].contains(&who.role));
                statements.extend(own.map(|own| self.statement(conversation, own.send.site)));
            });
        }
        cast.iter().for_each(|who| {
            players.entry(&protocol[who.role].name).or_default().push(protocol.name_of(*who))
        });
        let say = |answer: Json| writeln!(std::io::stdout(), "{answer}").map_err(Error::new);
        say(
            json!({"agent": protocol.name_of(who), "protocol": protocol.name, "cast": players, "statements": statements, "is_whole": is_whole}),
        )?;
        let mut prompter = Prompter { file: self, conversation, cast, rehearsal, has_real_faults };
        for question in serde_json::Deserializer::from_reader(std::io::stdin().lock()).into_iter() {
            say(prompter.answer(&question.map_err(Error::new)?).map_err(overwhelmed)?)?;
        }
        Ok(())
    }
}

impl Prompter<'_> {
    fn cue(&self, Cue { event, sites, scene }: Cue) -> Json {
        let (protocol, names) = (&self.conversation.protocol, Names::plain(&self.file.definitions));
        let content = protocol[sites[0]]
            .fields
            .iter()
            .cloned()
            .zip(event.content.iter().map(|value| names.json(value)));
        let covers = Vec::from_iter(sites.iter().map(|site| self.file.statement(self.conversation, *site)));
        json!({"from": protocol.name_of(event.who), "act": protocol[event.act], "content": Json::from_iter(content), "covers": covers, "scene": scene})
    }

    fn answer(&mut self, question: &Json) -> Result<Json, Overwhelmed> {
        let (Conversation { protocol, meaning, .. }, scene) =
            (self.conversation, question["scene"].as_u64().unwrap_or(0) as usize);
        if question["timer"] == true {
            return self.rehearsal.after_timer(scene).map(Json::from);
        }
        if question["act"].is_null() {
            let allowed = self
                .rehearsal
                .allowed(scene)
                .into_iter()
                .map(|(act, to)| json!({"act": protocol[act], "to": protocol.name_of(to)}));
            let inputs = Vec::from_iter(self.rehearsal.inputs(scene)?.into_iter().map(|cue| self.cue(cue)));
            let fault = self
                .rehearsal
                .fault(scene)
                .filter(|_| self.has_real_faults)
                .map(|own| format!("{}: {}", self.file.location(own.span), own.message));
            let (may_rest, may_stop) = (self.rehearsal.may_rest(scene), self.rehearsal.may_stop(scene));
            return Ok(
                json!({"inputs": inputs, "allowed": Json::from_iter(allowed), "may_rest": may_rest, "may_stop": may_stop, "fault": fault}),
            );
        }
        let field = |(at, name): (usize, &String)| match question["content"].get(name) {
            Some(Json::Null) if meaning.optional_fields.contains(&at) => Datum::NONE,
            given => given.map_or(Datum::Absent, colloquy_formats::wire::datum),
        };
        let to = self.cast.iter().find(|who| question["to"] == protocol.name_of(**who));
        let Some((to, act)) = to.zip(meaning.acts.iter().position(|act| question["act"] == **act)) else {
            return Ok(Json::Null);
        };
        let cue = self.rehearsal.send(
            scene,
            *to,
            act,
            &Vec::from_iter(meaning.fields.iter().enumerate().map(field)),
        )?;
        let suits = |site: &SiteId| {
            let sorts = self.conversation.field_sorts.get(site).into_iter().flatten();
            protocol[*site]
                .fields
                .iter()
                .zip(sorts)
                .all(|(name, sort)| fits(sort, &question["content"][name]))
        };
        Ok(cue.filter(|cue| cue.sites.iter().any(suits)).map_or(Json::Null, |cue| self.cue(cue)))
    }
}
