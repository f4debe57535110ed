//! `export --skeleton`.

use colloquy_compiler::Program;
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::kernel::{Instance, Names, Outline, PlaceKind, Value, skeleton};
use colloquy_model::pt::Net;
use indexmap::{IndexMap, IndexSet};

use super::SourceFile;
use crate::Error;

impl SourceFile {
    /// Of the agent that is named, or else of the first.
    pub fn skeleton(&self, wanted: Option<&str>) -> Result<Net, Error> {
        let Program { model, initial, society, .. } = self.program()?;
        let (names, refusal) =
            (Names::new(model, initial), |message: String| Error::in_file(&self.path, message));
        let agents: Vec<&Instance> =
            initial.instances().filter(|instance| model[instance.net()].is_agent).collect();
        let found =
            agents.iter().copied().find(|agent| wanted.is_none_or(|wanted| wanted == names.instance(agent)));
        let (agent, society) =
            found.zip(society.as_ref()).ok_or_else(|| match wanted.filter(|_| !agents.is_empty()) {
                Some(wanted) => {
                    let known: Vec<_> = agents.iter().map(|agent| names.instance(agent)).collect();
                    refusal(unknown_name("agent", wanted, known.iter().map(AsRef::as_ref)))
                }
                None => refusal("a skeleton is of an agent, and the system starts with none".into()),
            })?;
        let planner = initial.value(&agent.cell(society.planner)).and_then(Value::instance);
        let planner = planner.filter(|planner| society.net_planners.contains(&planner.net())).ok_or_else(|| {
            let name = names.instance(agent);
            refusal(format!("a skeleton needs a planner that is a net of places, as `planner Gnet` is, and {name} has none"))
        })?;
        let (mut parts, mut next) = (IndexSet::from([planner]), 0);
        while let Some(&part) = parts.get_index(next) {
            let fixed =
                model[part.net()].places.iter().filter(|place| model[**place].kind == PlaceKind::Fixed);
            let kept = fixed.filter_map(|place| initial.value(&part.cell(*place)).and_then(Value::instance));
            parts.extend(kept.filter(|other| society.net_planners.contains(&other.net())));
            next += 1;
        }
        let plain = |name: &str| {
            name.replace(|letter: char| !letter.is_alphanumeric(), "_").trim_end_matches('_').to_owned()
        };
        let prefix = |part: &Instance| plain(&names.instance(part).replacen(".planner", "", 1));
        let outline = Outline {
            name: format!("{}_{}", model[model.system].name, plain(&names.instance(agent))),
            agent: agent.clone(),
            parts: parts.into_iter().map(|part| (part.clone(), prefix(part))).collect::<IndexMap<_, _>>(),
            others: agents
                .iter()
                .filter(|other| **other != agent)
                .map(|other| plain(&names.instance(other)))
                .collect(),
            accept: society.accept,
            transmit: society.transmit,
            refuse: society.refuse,
        };
        skeleton(model, initial, &outline)
            .map_err(|why| refusal(format!("there is no skeleton of {}: {why}", names.instance(agent))))
    }
}
