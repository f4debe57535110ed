//! Words a log's time for a finding.

use chrono::{DateTime, SecondsFormat};
use colloquy_model::meaning::Datum;

/// The year 1980, in nanoseconds. A log that counts from its own start does not run for ten years.
const EARLIEST_DATE: i64 = 315_532_800_000_000_000;

pub fn moment(time: i64) -> String {
    if time < EARLIEST_DATE {
        return Datum::Time(time).to_string();
    }
    DateTime::from_timestamp_nanos(time).to_rfc3339_opts(SecondsFormat::AutoSi, true)
}
