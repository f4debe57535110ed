//! Which column, key or attribute holds what.

use std::str::FromStr;

use colloquy_model::meaning::folded;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Conversation,
    Act,
    Time,
    From,
    To,
}

/// The names that a table may use for each part, the likeliest first.
pub const PARTS: [(Part, &[&str]); 5] = [
    (
        Part::Conversation,
        &[
            "conversation",
            "conversation id",
            "case",
            "case id",
            "case:concept:name",
            "trace",
            "session",
            "session id",
        ],
    ),
    (
        Part::Act,
        &[
            "act",
            "activity",
            "activity name",
            "concept:name",
            "performative",
            "event",
            "event name",
            "action",
        ],
    ),
    (Part::Time, &["time", "timestamp", "time:timestamp", "complete timestamp", "datetime", "date"]),
    (Part::From, &["from", "sender"]),
    (Part::To, &["to", "receiver"]),
];

/// How well a column's name fits a field. Of several columns, the best gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Prefixed,
    Folded,
    Exact,
}

/// What the user has said: a part or a field, and the column that has it.
#[derive(Clone, Debug, Default)]
pub struct Columns(pub Vec<(String, String)>);

impl FromStr for Columns {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pair = |pair: &str| {
            pair.split_once('=').map(|(name, column)| (name.trim().into(), column.trim().into()))
        };
        text.split(',')
            .filter(|pair| !pair.trim().is_empty())
            .map(pair)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or("expected NAME=COLUMN, separated by commas")
    }
}

impl Columns {
    pub fn stated(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(own, _)| folded(own) == folded(name)).map(|(_, column)| column.as_str())
    }

    /// Whether a column is the one for this part or field.
    pub fn is_for(&self, name: &str, column: &str) -> bool {
        folded(self.stated(name).unwrap_or(name)) == folded(column)
    }

    /// The fields that a column can give. A prefix such as `org:` need not be written.
    pub fn fields_in(&self, column: &str, fields: &[String]) -> Vec<(usize, Fit)> {
        let bare = column.rsplit(':').next().unwrap_or(column);
        let fit = |name: &str| match () {
            _ if self.stated(name).unwrap_or(name) == column => Some(Fit::Exact),
            _ if self.is_for(name, column) => Some(Fit::Folded),
            _ => self.is_for(name, bare).then_some(Fit::Prefixed),
        };
        fields.iter().enumerate().filter_map(|(field, name)| Some((field, fit(name)?))).collect()
    }
}
