//! `compat`: whether the roles of two versions of a protocol can be mixed.

use std::path::Path;

use colloquy_compiler::{Conversation, Versions};
use colloquy_model::protocol::{Letter, Participant, Protocol};
use colloquy_verify::conversation::{Breach, Check, conformance};
use colloquy_verify::{Budget, Limit};

use super::check::checks_of;
use super::narrator::{Narrator, listed};
use crate::report::JSON_VERSION;
use crate::source::SourceFile;
use crate::{CheckOptions, CheckReport, CompatReport, Conformance, Error, LoadOptions, Mix, Verdict, input};

const MOST_ROLES: usize = 10;

/// Checks each mix of old and new roles, and says which new roles conform to their old ones.
pub fn compat(
    old: impl AsRef<Path>,
    new: impl AsRef<Path>,
    loading: &LoadOptions,
    options: &CheckOptions,
) -> Result<CompatReport, Error> {
    if let Some(other) = [old.as_ref(), new.as_ref()].into_iter().find(|path| !input::is_source(path)) {
        return Err(Error::in_file(other, "only .cq files can be compared"));
    }
    let file = SourceFile::beside(old.as_ref(), new.as_ref(), loading)?;
    file.protocols()?;
    let is_wanted = |versions: &&Versions| {
        loading.protocol.as_ref().is_none_or(|wanted| *wanted == versions.shared.protocol.name)
    };
    let mut report = CompatReport {
        version: JSON_VERSION,
        roles: Vec::new(),
        mixes: Vec::new(),
        warnings: file.warnings.clone(),
    };
    let mut each = file.versions.iter().filter(is_wanted);
    options
        .limits
        .run(|budget| each.try_for_each(|versions| file.compare(versions, options, budget, &mut report)))??;
    if report.mixes.is_empty() {
        Err(Error::new("the two files have no protocol in common"))
    } else {
        Ok(report)
    }
}

/// Bit `n` of `newer` says that role `n` is the new one.
fn mixed(versions: &Versions, newer: usize) -> Conversation {
    let mut mix = versions.shared.clone();
    for (index, role) in mix.protocol.roles.iter_mut().enumerate() {
        *role = versions.roles[newer >> index & 1][index].clone();
    }
    Conversation { expected_to_fail: Vec::new(), ..mix }
}

/// The old version with sets of some size, and the messages that its roles are sent, if those can be listed.
struct Trial {
    protocol: Protocol,
    letters: Option<Vec<Letter>>,
}

fn largest_set(protocol: &Protocol) -> Option<u32> {
    protocol.roles.iter().filter_map(|role| role.size).max()
}

impl SourceFile {
    /// Small sets give the shorter breach, and give one where those of the mixes have too many states.
    fn trials(&self, old: &Protocol, budget: &Budget) -> Vec<Trial> {
        let mut sized = Vec::from([1, 2, 3, u32::MAX].map(|most| old.with_small_sets(most)));
        sized.dedup_by_key(|protocol| protocol.participants(u32::MAX));
        let trial =
            |protocol: Protocol| Trial { letters: self.letters(&protocol, u32::MAX, budget).ok(), protocol };
        sized.into_iter().map(trial).collect()
    }

    fn conformance(
        &self,
        old: &Protocol,
        versions: &Versions,
        who: Participant,
        trials: &[Trial],
        budget: &Budget,
    ) -> Result<Conformance, Error> {
        let roles = [1, 0].map(|version| &versions.roles[version][who.role.index()]);
        let mut passed = None;
        let found = trials.iter().find_map(|Trial { protocol, letters }| {
            let Some(letters) = letters else { return Some(Err(Limit::Size)) };
            let found = conformance((protocol, &self.definitions), who, roles, letters, budget).transpose();
            passed = if found.is_none() { largest_set(protocol) } else { passed };
            found
        });
        let narrator = Narrator::new(self, self.setup(old, false)?);
        let (verdict, trace, message) = match found {
            None => (Verdict::Holds, Vec::new(), None),
            Some(Err(_)) => {
                let so_far = |size| format!("it conforms while no set has more members than {size}");
                (Verdict::Unknown, Vec::new(), passed.map(so_far))
            }
            Some(Ok((path, breach))) => {
                let reason = match breach {
                    Breach::SaysMore(event) => {
                        format!("it may {}, which the old one never does there", narrator.doing(&event))
                    }
                    Breach::AcceptsLess(event) => {
                        format!("it may be unable to {}, which the old one can there", narrator.doing(&event))
                    }
                    Breach::WaitsMore => "it may have to wait where the old one can go on or stop".into(),
                    Breach::CannotEnd => "it does not come to an end where the old one does".into(),
                };
                let after = match listed(path.iter().map(|event| format!("`{}`", old[event.act])), "and") {
                    start if start.is_empty() => "at the start".into(),
                    acts => format!("after {acts}"),
                };
                (
                    Verdict::Violated,
                    path.iter().map(|event| narrator.event(event, None)).collect(),
                    Some(format!("{after}, {reason}")),
                )
            }
        };
        Ok(Conformance {
            protocol: old.name.clone(),
            role: old[who.role].name.clone(),
            verdict,
            message,
            trace,
        })
    }

    fn compare(
        &self,
        versions: &Versions,
        options: &CheckOptions,
        budget: &Budget,
        report: &mut CompatReport,
    ) -> Result<(), Error> {
        let (old, count) = (mixed(versions, 0).protocol, versions.roles[0].len());
        if count > MOST_ROLES {
            return Err(Error::in_file(
                &self.path,
                format_args!("`compat` tries the mixes of at most {MOST_ROLES} roles"),
            ));
        }
        let cast = old.participants(1);
        let trials = if cast.is_empty() { Vec::new() } else { self.trials(&old, budget) };
        for who in cast {
            report.roles.push(self.conformance(&old, versions, who, &trials, budget)?);
        }
        for newer in 0..1 << count {
            let (mix, mut checked) = (mixed(versions, newer), CheckReport::empty());
            let checks: Vec<Check> = checks_of(&mix);
            self.judge(&mix, self.setup(&mix.protocol, !options.no_reduce)?, &checks, budget, &mut checked);
            let named = |version| {
                (0..count)
                    .filter(|index| newer >> index & 1 == version)
                    .map(|index| old.roles[index].name.clone())
                    .collect()
            };
            let has = |verdict| checked.results.iter().any(|result| result.verdict == verdict);
            let verdict = [Verdict::Violated, Verdict::Unknown]
                .into_iter()
                .find(|verdict| has(*verdict))
                .unwrap_or(Verdict::Holds);
            report.mixes.push(Mix {
                protocol: old.name.clone(),
                old: named(0),
                new: named(1),
                verdict,
                results: checked.results,
            });
        }
        Ok(())
    }
}
