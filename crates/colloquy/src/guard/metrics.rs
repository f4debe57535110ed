//! A guard's figures, in Prometheus's text format.

use crate::Summary;

#[derive(Default)]
pub struct Counts {
    /// From the client, and from the server.
    pub messages: [u64; 2],
    pub refused: u64,
    pub broken: u64,
}

fn family(name: &str, help: &str, samples: impl IntoIterator<Item = (String, u64)>) -> String {
    let (name, kind) =
        (format!("colloquy_guard_{name}"), if name.ends_with("_total") { "counter" } else { "gauge" });
    let samples: String =
        samples.into_iter().map(|(labels, value)| format!("{name}{labels} {value}\n")).collect();
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}")
}

impl Counts {
    pub fn text(&self, summary: &Summary, has_failed: bool) -> String {
        let label = |name: &str, value: &str| {
            format!("{{{name}=\"{}\"}}", value.replace('\\', "\\\\").replace('"', "\\\""))
        };
        let (sides, plain) =
            (["client", "server"].map(|side| label("from", side)), |value| [(String::new(), value)]);
        [
            family("messages_total", "Messages that have been judged.", sides.into_iter().zip(self.messages)),
            family(
                "violations_total",
                "Violations of each rule.",
                summary.rules.iter().map(|own| (label("rule", &own.rule), own.violations)),
            ),
            family("warnings_total", "Preferences that were not met.", plain(summary.warnings)),
            family("refused_total", "Messages that were kept from their receivers.", plain(self.refused)),
            family(
                "unreadable_total",
                "Messages that were no JSON objects, or too large.",
                plain(self.broken),
            ),
            family("failed", "Whether the guard itself has failed.", plain(has_failed.into())),
        ]
        .concat()
    }
}
