//! The results of `check` and `monitor` for CI: SARIF 2.1.0 and JUnit XML.

use std::path::{Path, PathBuf};

use clap::Args;
use colloquy::{CheckReport, CheckResult, Notice, Summary, Verdict};
use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quick_xml::escape::escape;
use serde_json::json;

use crate::Failure;
use crate::output::{Destination, printable, refuse_input};

/// Code scanning takes no more results than this.
const MOST_FINDINGS: usize = 25_000;

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Args)]
pub struct Reports {
    /// Also write one HTML file in which the results can be explored
    #[arg(long, value_name = "OUT")]
    report: Option<PathBuf>,
    /// Also write the findings to this file, as SARIF
    #[arg(long, value_name = "OUT")]
    sarif: Option<PathBuf>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "OUT")]
    junit: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Violation,
    /// It could not be judged.
    Undecided,
    Warning,
}

struct Finding {
    rule: String,
    kind: Kind,
    line: Option<u64>,
    message: String,
    details: String,
}

pub struct Findings {
    /// For the studio's report.
    pub page: Option<Destination>,
    /// For SARIF, and for JUnit.
    files: [Option<Destination>; 2],
    subject: PathBuf,
    rules: IndexSet<String>,
    all: Vec<Finding>,
}

impl Reports {
    /// The findings are about the last of the inputs.
    pub fn open(self, inputs: &[&Path]) -> Result<Findings, Failure> {
        let open = |path: Option<PathBuf>| {
            path.iter()
                .flat_map(|path| inputs.iter().map(move |input| refuse_input(path, input)))
                .collect::<Result<(), _>>()?;
            path.map(Destination::replacing).transpose()
        };
        let subject = inputs.last().map(PathBuf::from).unwrap_or_default();
        Ok(Findings {
            page: open(self.report)?,
            files: [open(self.sarif)?, open(self.junit)?],
            subject,
            rules: IndexSet::new(),
            all: Vec::new(),
        })
    }
}

impl Findings {
    fn add(&mut self, rule: &str, kind: Kind, line: Option<u64>, [message, details]: [&str; 2]) {
        if self.files.iter().any(Option::is_some)
            && (self.rules.insert(rule.into()) || self.all.len() < MOST_FINDINGS)
        {
            self.all.push(Finding {
                rule: rule.into(),
                kind,
                line,
                message: message.into(),
                details: details.into(),
            });
        }
    }

    pub fn note(&mut self, notice: &Notice) {
        match notice {
            Notice::Violation { rule, line, message, expected, .. } => {
                self.add(rule, Kind::Violation, Some(*line), [message, &format!("expected {expected}")])
            }
            Notice::Oddity { rule, line, message, .. } => {
                self.add(rule, Kind::Warning, Some(*line), [message, ""])
            }
            Notice::Inconclusive { line, message, .. } => {
                self.add("conclusive", Kind::Undecided, Some(*line), [message, ""])
            }
            Notice::Broken { line, message, .. } => {
                self.add("readable", Kind::Undecided, Some(*line), [message, ""])
            }
            _ => {}
        }
    }

    /// The last line of the file that its trace has.
    fn line_of(&self, result: &CheckResult) -> Option<u64> {
        let name = self.subject.file_name()?.to_str()?;
        result
            .trace
            .iter()
            .flatten()
            .rev()
            .find_map(|event| event.source.as_ref()?.strip_prefix(name)?.strip_prefix(':')?.parse().ok())
    }

    pub fn save_check(mut self, report: &CheckReport) -> Result<(), Failure> {
        for result in &report.results {
            let name = result
                .protocol
                .as_ref()
                .map_or(result.name.clone(), |protocol| format!("{protocol}.{}", result.name));
            let (kind, verdict) = match result.verdict {
                Verdict::Unknown => (Some(Kind::Undecided), "is undecided"),
                _ if !result.is_failure() => (None, ""),
                Verdict::Violated => (Some(Kind::Violation), "is violated"),
                _ => (Some(Kind::Violation), "holds, but is expected to fail"),
            };
            let channels =
                result.channels.as_ref().map_or(String::new(), |own| format!(" on {own} channels"));
            let reasons = result.notes.iter().cloned().chain(result.reason.map(|reason| reason.to_string()));
            let message = [format!("{name} {verdict}{channels}")]
                .into_iter()
                .chain(reasons)
                .collect::<Vec<_>>()
                .join("; ");
            kind.into_iter().for_each(|kind| {
                self.add(
                    &name,
                    kind,
                    self.line_of(result),
                    [&message, result.diagram.as_deref().unwrap_or("")],
                )
            });
            self.rules.insert(name);
        }
        self.save()
    }

    pub fn save_monitor(mut self, summary: &Summary) -> Result<(), Failure> {
        self.rules.extend(summary.rules.iter().map(|own| own.rule.clone()));
        self.save()
    }

    fn sarif(&self) -> String {
        let path = self.subject.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let uri = format!(
            "{}{}",
            if path.starts_with('/') { "file://" } else { "" },
            utf8_percent_encode(&path, IN_URI)
        );
        let result = |own: &Finding| {
            let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": own.line.unwrap_or(1).max(1)}});
            // In a message, brackets make links and braces stand for arguments.
            let text = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")]
                .iter()
                .fold(own.message.clone(), |text, (plain, escaped)| text.replace(plain, escaped));
            let level = if own.kind == Kind::Violation { "error" } else { "warning" };
            json!({"ruleId": own.rule, "level": level, "message": {"text": text}, "locations": [{"physicalLocation": place}]})
        };
        let rules = Vec::from_iter(self.rules.iter().map(|rule| json!({"id": rule})));
        let driver = json!({"name": "colloquy", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        format!(
            "{:#}\n",
            json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": Vec::from_iter(self.all.iter().map(result))}]})
        )
    }

    fn junit(&self) -> String {
        let text =
            |text: &str| escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned();
        let (suite, mut cases, mut counts) = (text(&self.subject.to_string_lossy()), String::new(), [0, 0]);
        for rule in &self.rules {
            let own = Vec::from_iter(self.all.iter().filter(|own| own.rule == *rule));
            let line = |own: &&Finding| {
                format!(
                    "{}{}\n{}\n",
                    own.line.map_or(String::new(), |line| format!("line {line}: ")),
                    own.message,
                    own.details
                )
            };
            let (worst, lines) =
                (own.iter().min_by_key(|own| own.kind as u8), text(&String::from_iter(own.iter().map(line))));
            let inside = match worst.map(|own| (own.kind, text(&own.message))) {
                Some((Kind::Violation, message)) => {
                    format!("<failure message=\"{message}\">{lines}</failure>")
                }
                Some((Kind::Undecided, message)) => format!("<error message=\"{message}\">{lines}</error>"),
                Some(_) => format!("<system-out>{lines}</system-out>"),
                None => String::new(),
            };
            worst.and_then(|own| counts.get_mut(own.kind as usize)).into_iter().for_each(|count| *count += 1);
            cases +=
                &format!("    <testcase classname=\"{suite}\" name=\"{}\">{inside}</testcase>\n", text(rule));
        }
        let counts =
            format!("tests=\"{}\" failures=\"{}\" errors=\"{}\"", self.rules.len(), counts[0], counts[1]);
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"{suite}\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }

    fn save(mut self) -> Result<(), Failure> {
        let [sarif, junit] = std::mem::take(&mut self.files);
        sarif.map_or(Ok(()), |file| file.save(self.sarif()))?;
        junit.map_or(Ok(()), |file| file.save(self.junit()))
    }
}
