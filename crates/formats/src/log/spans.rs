//! OpenTelemetry spans in OTLP's JSON encoding: one export, or one on each line. A span is an event at its start.

use std::io::{BufRead, Read};

use colloquy_model::meaning::{Datum, Record};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Feed, Item};
use crate::{Problem, Result, fail};

/// Spans are exported as they end, so all are held until they can be put in order.
const MAX_BYTES: u64 = 1 << 30;

/// Each part, and what gives it unless `--map` says otherwise.
const PARTS: [(&str, &str); 4] =
    [("conversation", "traceId"), ("act", "name"), ("from", "service.name"), ("to", "peer.service")];

#[derive(Deserialize)]
struct Export {
    #[serde(rename = "resourceSpans", alias = "resource_spans", default)]
    resources: Vec<Group>,
}

/// A resource with its scopes, or a scope with its spans.
#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    resource: Json,
    #[serde(rename = "scopeSpans", alias = "scope_spans", default)]
    scopes: Vec<Group>,
    #[serde(default)]
    spans: Vec<Json>,
}

/// The encoding allows a 64-bit number as a text.
fn whole(json: &Json) -> Option<i64> {
    json.as_i64().or_else(|| json.as_str()?.parse().ok())
}

fn attributes(owner: &Json) -> impl Iterator<Item = (&str, Datum)> {
    owner["attributes"].as_array().into_iter().flatten().filter_map(|attribute| {
        let (kind, value) = attribute["value"].as_object()?.iter().next()?;
        let number = whole(value).filter(|_| kind.starts_with("int")).map(Datum::Int);
        Some((attribute["key"].as_str()?, number.unwrap_or_else(|| crate::wire::datum(value))))
    })
}

fn record(span: &Json, resource: &Json, line: usize, feed: &Feed) -> std::result::Result<Record, String> {
    let (columns, fields) = (feed.options.columns, &feed.options.meaning.fields);
    let key = |name: &str, other: &str| span.get(name).unwrap_or(&span[other]);
    let has_failed = span["status"]["code"] == 2 || span["status"]["code"] == "STATUS_CODE_ERROR";
    let own = [
        ("traceId", "trace_id"),
        ("spanId", "span_id"),
        ("parentSpanId", "parent_span_id"),
        ("name", "name"),
    ];
    let own = own.map(|(name, other)| (name, crate::wire::datum(key(name, other))));
    let all: Vec<(&str, Datum)> = attributes(span)
        .chain(own)
        .chain([("failed", Datum::Bool(has_failed))])
        .chain(attributes(resource))
        .collect();
    let find = |wanted: &str| {
        let exact = all.iter().find(|(key, _)| *key == columns.stated(wanted).unwrap_or(wanted));
        exact.or_else(|| all.iter().find(|(key, _)| columns.is_for(wanted, key))).or_else(|| {
            all.iter()
                .find(|(key, _)| key.rsplit('.').next().is_some_and(|last| columns.is_for(wanted, last)))
        })
    };
    let [conversation, act, from, to] = PARTS.map(|(part, usual)| {
        let found =
            columns.stated(part).map_or_else(|| all.iter().find(|(key, _)| *key == usual), |_| find(part));
        found.map(|(_, value)| value.to_string().into()).unwrap_or_default()
    });
    let is_at_end = columns.stated("time").is_some_and(|stated| stated.to_lowercase().starts_with("end"));
    let time = if is_at_end {
        key("endTimeUnixNano", "end_time_unix_nano")
    } else {
        key("startTimeUnixNano", "start_time_unix_nano")
    };
    let fields =
        fields.iter().map(|field| find(field).map_or(Datum::Absent, |(_, value)| value.clone())).collect();
    Ok(Record {
        line: line as u64,
        time: Some(whole(time).ok_or("this span has no time")?),
        conversation,
        act,
        from,
        to,
        fields,
    })
}

fn release(records: &mut Vec<Record>, feed: &mut Feed) -> Result<()> {
    records.sort_by_key(|record| record.time);
    records.drain(..).try_for_each(|record| (feed.sink)(Item::Event(&record)))
}

/// A span's line is its number in the file, since an export is mostly one line.
pub fn read(input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let (mut records, mut count, mut named) = (Vec::new(), 0, 0);
    let input = input.take(if feed.options.is_live { u64::MAX } else { MAX_BYTES });
    for export in serde_json::Deserializer::from_reader(input).into_iter::<Export>() {
        let export = export.map_err(|error| Problem {
            line: first_line + error.line().saturating_sub(1),
            message: format!("this is not a whole export of spans, of at most 1 GiB: {error}"),
        })?;
        for group in &export.resources {
            for span in group.scopes.iter().flat_map(|scope| &scope.spans) {
                count += 1;
                match record(span, &group.resource, count, feed) {
                    Ok(record) if record.act.is_empty() && feed.options.columns.stated("act").is_some() => {}
                    Ok(record) if record.act.is_empty() => (feed.sink)(Item::Broken(Problem {
                        line: count,
                        message: "this span has no name".into(),
                    }))?,
                    Ok(record) => (named, ()) = (named + 1, records.push(record)),
                    Err(message) => (feed.sink)(Item::Broken(Problem { line: count, message }))?,
                }
            }
        }
        if feed.options.is_live {
            release(&mut records, feed)?;
        }
    }
    if named == 0 {
        return fail(
            first_line,
            format!("no span has a time and a `{}`", feed.options.columns.stated("act").unwrap_or("name")),
        );
    }
    release(&mut records, feed)
}
