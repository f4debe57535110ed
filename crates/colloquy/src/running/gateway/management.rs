//! FIPA's AMS and DF, as views of the system's directory.
//!
//! An agent that registers a service is listed under the service's type, and so `find` finds it.

use std::collections::BTreeMap;

use colloquy_formats::messages::Dialect::Fipa;
use colloquy_formats::messages::{AgentId, Expr, Message};
use colloquy_model::kernel::{Instance, Value};

use super::Running;

const MAX_DESCRIPTION_BYTES: usize = 1 << 16;
const MOST_DESCRIPTIONS: usize = 10_000;
const MOST_RESULTS: usize = 1000;
const HTTP: &str = "fipa.mts.mtp.http.std";

/// The act that says no, and its reason.
type Denial = (&'static str, Expr);

fn members(collection: Option<&Expr>) -> &[Expr] {
    collection.and_then(|own| own.after("set").or(own.after("sequence"))).unwrap_or(&[])
}

/// Whatever a template states must be there. Letter case does not count, and an agent is matched by its name.
fn matches(template: &Expr, found: &Expr) -> bool {
    match (template.head(), template.slots()) {
        (Some((head, wanted)), _) if ["set", "sequence"].contains(&head.to_lowercase().as_str()) => {
            wanted.iter().all(|wanted| members(Some(found)).iter().any(|member| matches(wanted, member)))
        }
        (Some((head, _)), Ok(slots)) => {
            let is_agent = head.eq_ignore_ascii_case("agent-identifier");
            let mut stated =
                slots.into_iter().filter(|(key, _)| !is_agent || key.eq_ignore_ascii_case("name"));
            found.after(head).is_some()
                && stated
                    .all(|(key, wanted)| matches(wanted, found.slot(key).unwrap_or(&Expr::List(Vec::new()))))
        }
        _ => template.text(Fipa).eq_ignore_ascii_case(&found.text(Fipa)),
    }
}

fn services(description: &Expr) -> Vec<String> {
    members(description.slot("services"))
        .iter()
        .filter_map(|service| Some(service.slot("type")?.text(Fipa)))
        .collect()
}

impl Running<'_> {
    /// Each agent that the directory lists, with its services.
    fn listed(&self) -> BTreeMap<Instance, Vec<String>> {
        let (directory, mut listed) = (
            self.held(&self.program.model.root(), "directory").unwrap_or_default(),
            BTreeMap::<_, Vec<_>>::new(),
        );
        for entry in directory.parts() {
            for agent in entry.parts()[1].parts().iter().filter_map(Value::instance) {
                listed
                    .entry(agent.clone())
                    .or_default()
                    .extend(Some(self.run.world.names.text(entry.key())).filter(|own| !own.is_empty()));
            }
        }
        listed
    }

    fn registered(&self, agent: &Instance) -> Option<Expr> {
        Expr::parse(self.gateway.ledger.peers.get(agent)?.description.as_ref()?, Fipa)
    }

    fn descriptions(&mut self, is_df: bool) -> Vec<Expr> {
        let mut all = Vec::from_iter(
            self.gateway.ledger.peers.keys().filter(|_| is_df).filter_map(|agent| self.registered(agent)),
        );
        for (agent, services) in self.listed() {
            if self.is_away(&agent) || is_df && services.is_empty() {
                continue;
            }
            let service = |name: &String| {
                Expr::frame(
                    "service-description",
                    ["name", "type"].map(|key| (key, Expr::word_or_text(name))),
                )
            };
            let name = ("name", self.fipa_id(&agent).expr());
            all.push(match is_df {
                true => Expr::frame(
                    "df-agent-description",
                    [name, ("services", Expr::call("set", services.iter().map(service)))],
                ),
                false => Expr::frame("ams-agent-description", [name, ("state", Expr::word("active"))]),
            });
        }
        all
    }

    /// An agent registers only itself.
    fn register(&mut self, action: &str, description: &Expr, sender: &AgentId) -> Result<(), Denial> {
        let lacking =
            || ("failure", Expr::call("missing-parameter", ["df-agent-description", "name"].map(Expr::word)));
        let id = description.slot("name").and_then(|name| AgentId::read(name).ok()).ok_or_else(lacking)?;
        let agent = self
            .fipa_peer(sender)
            .ok()
            .filter(|_| id.name.eq_ignore_ascii_case(&sender.name))
            .ok_or(("refuse", Expr::word("unauthorised")))?;
        let (old, new) = (self.registered(&agent), Some(description).filter(|_| action != "deregister"));
        let (text, count) = (
            new.map(|own| own.show(Fipa)),
            self.gateway.ledger.peers.values().filter(|peer| peer.description.is_some()).count(),
        );
        match (action == "register", &old) {
            (true, Some(_)) => return Err(("failure", Expr::word("already-registered"))),
            (false, None) => return Err(("failure", Expr::word("not-registered"))),
            _ if text.as_ref().is_some_and(|text| {
                text.len() > MAX_DESCRIPTION_BYTES || old.is_none() && count >= MOST_DESCRIPTIONS
            }) =>
            {
                return Err((
                    "failure",
                    Expr::call(
                        "internal-error",
                        [Expr::Text("the description is too long, or the DF is full".into())],
                    ),
                ));
            }
            _ => self.gateway.ledger.peers[&agent].description = text,
        }
        let changes = old
            .iter()
            .flat_map(services)
            .map(|service| (service, false))
            .chain(new.into_iter().flat_map(services).map(|service| (service, true)));
        for (service, is_listed) in changes {
            self.holds(
                &self.program.model.root(),
                "list_",
                vec![Value::text(service), Value::Ref(agent.clone()), Value::Bool(is_listed)],
            );
        }
        Ok(())
    }

    /// The action's results, if it has any.
    fn perform(
        &mut self,
        is_df: bool,
        (name, arguments): (&str, &[Expr]),
        sender: &AgentId,
    ) -> Result<Option<Vec<Expr>>, Denial> {
        match (name.to_lowercase().as_str(), arguments) {
            ("search", [template, constraints @ ..]) => {
                let most = constraints
                    .first()
                    .and_then(|own| own.slot("max-results")?.text(Fipa).parse().ok())
                    .unwrap_or(MOST_RESULTS);
                Ok(Some(
                    self.descriptions(is_df)
                        .into_iter()
                        .filter(|found| matches(template, found))
                        .take(most.min(MOST_RESULTS))
                        .collect(),
                ))
            }
            (action @ ("register" | "deregister" | "modify"), [description]) if is_df => {
                self.register(action, description, sender).map(|()| None)
            }
            // The system says which agents the platform has.
            ("register" | "deregister" | "modify", _) if !is_df => {
                Err(("refuse", Expr::word("unauthorised")))
            }
            ("get-description", []) if !is_df => {
                let addresses = Expr::call(
                    "sequence",
                    self.local_id("ams").addresses.iter().map(|url| Expr::word_or_text(url)),
                );
                let service = Expr::frame(
                    "ap-service",
                    [("name", Expr::word(HTTP)), ("type", Expr::word(HTTP)), ("addresses", addresses)],
                );
                let slots = [
                    ("name", Expr::word_or_text(self.platform_name())),
                    ("ap-services", Expr::call("sequence", [service])),
                ];
                Ok(Some(vec![Expr::frame("ap-description", slots)]))
            }
            _ => Err(("refuse", Expr::call("unsupported-function", [Expr::word_or_text(name)]))),
        }
    }

    /// The error says why the message is not understood.
    pub(super) fn manage(&mut self, is_df: bool, message: &Message, sender: &AgentId) -> Result<(), String> {
        let content =
            message.text().filter(|_| message.act == "request").and_then(|text| Expr::parse(text, Fipa));
        let action = if let Some(Expr::List(actions)) = &content { actions.first() } else { None };
        let wanted = action.and_then(|action| action.after("action")?.get(1)?.head());
        let (action, wanted) = action
            .cloned()
            .zip(wanted)
            .ok_or("expected a request with the content `((action AGENT (NAME ...)))`")?;
        let (act, content) = match self.perform(is_df, wanted, sender) {
            Ok(None) => ("inform", vec![Expr::call("done", [action])]),
            Ok(Some(results)) => {
                ("inform", vec![Expr::call("result", [action, Expr::call("sequence", results)])])
            }
            Err((act, reason)) => (act, vec![action, reason]),
        };
        self.answer_for(if is_df { "df" } else { "ams" }, message, act, content);
        Ok(())
    }
}
