//! OpenTelemetry spans in OTLP's JSON encoding: one export, or one on each line. A span is an event at its start.

use std::io::{BufRead, Read};

use colloquy_model::meaning::{Datum, Record, folded};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use super::{Columns, Feed, Item, Options};
use crate::{Problem, Result, fail};

/// Spans are exported as they end, so all are held until they can be put in order.
const MAX_BYTES: u64 = 1 << 30;

/// Each part, and what gives it unless `--map` says otherwise.
const PARTS: [(&str, &str); 4] =
    [("conversation", "traceId"), ("act", "name"), ("from", "service.name"), ("to", "peer.service")];

#[derive(Deserialize)]
struct Export {
    #[serde(rename = "resourceSpans", alias = "resource_spans")]
    resources: Option<Vec<Group>>,
    #[serde(flatten)]
    others: FxHashMap<String, IgnoredAny>,
}

/// A resource with its scopes, or a scope with its spans.
#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    resource: Json,
    #[serde(rename = "scopeSpans", alias = "scope_spans", default)]
    scopes: Vec<Group>,
    /// What scopes were called before OTLP 0.15. An export may have both, and then these are copies.
    #[serde(rename = "instrumentationLibrarySpans", alias = "instrumentation_library_spans", default)]
    libraries: Vec<Group>,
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

/// `None` if --map names another time than a span has.
fn is_at_end(columns: &Columns) -> Option<bool> {
    let stated = folded(columns.stated("time").unwrap_or("start"));
    let is = |moment| ["", "time", "timeunixnano"].iter().any(|more| stated == format!("{moment}{more}"));
    (is("start") || is("end")).then(|| is("end"))
}

fn record(
    span: &Json,
    resource: &Json,
    line: usize,
    is_at_end: bool,
    feed: &Feed,
) -> std::result::Result<Record, String> {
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
        let name = columns.stated(wanted).unwrap_or(wanted);
        let ends_so =
            |key: &str| key.match_indices('.').any(|(at, _)| columns.is_for(wanted, &key[at + 1..]));
        let exact = all.iter().find(|(key, _)| *key == name);
        exact
            .or_else(|| all.iter().find(|(key, _)| columns.is_for(wanted, key)))
            .or_else(|| all.iter().find(|(key, _)| ends_so(key)))
    };
    let [conversation, act, from, to] = PARTS.map(|(part, usual)| {
        let found =
            columns.stated(part).map_or_else(|| all.iter().find(|(key, _)| *key == usual), |_| find(part));
        found.map(|(_, value)| value.to_string().into()).unwrap_or_default()
    });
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

/// A collector may write these to the same file.
fn is_other_signal(key: &str) -> bool {
    ["resourcelogs", "resourcemetrics", "resourceprofiles"].contains(&&*folded(key))
}

fn release(records: &mut Vec<Record>, feed: &mut Feed) -> Result<()> {
    let parts = |record: &Record| [&record.conversation, &record.from, &record.to].map(|own| own.is_empty());
    for (at, part) in ["conversation", "from", "to"].into_iter().enumerate() {
        let Some(key) = feed.options.columns.stated(part) else { continue };
        let lacking =
            Vec::from_iter(records.iter().filter(|own| parts(own)[at]).map(|own| own.line as usize));
        let Some(&line) = lacking.first() else { continue };
        if lacking.len() == records.len() && !feed.options.is_live {
            return fail(line, format!("no span has `{key}`, which --map names"));
        }
        if at == 0 && std::mem::take(&mut feed.warns_of_one_conversation) {
            let message =
                format!("this span has no `{key}`, so it is taken to be in one conversation with all such");
            (feed.sink)(Item::Warning(Problem { line, message }))?;
        }
    }
    records.retain(|record| feed.options.last_line.is_none_or(|last| record.line <= last));
    records.sort_by_key(|record| record.time);
    records.drain(..).try_for_each(|record| (feed.sink)(Item::Event(&record)))
}

/// A span's line is its number in the file, since an export is mostly one line.
pub fn read(input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let (mut records, mut count, mut named) = (Vec::new(), 0, 0);
    let Options { meaning, columns, .. } = feed.options;
    if meaning.fields.iter().any(|own| own == "name") && columns.stated("name").is_none() {
        let message =
            "the field `name` is a span's own name; for an attribute that ends so, use --map name=KEY".into();
        (feed.sink)(Item::Warning(Problem { line: first_line, message }))?;
    }
    let Some(is_at_end) = is_at_end(columns) else {
        return fail(first_line, "for spans, --map takes only `time=start` or `time=end`");
    };
    // One that is beyond the last line would end the reading, before the spans that are wanted.
    let broken = |feed: &mut Feed, line: usize, message| match feed.options.last_line {
        Some(last) if line as u64 > last => Ok(()),
        _ => (feed.sink)(Item::Broken(Problem { line, message })),
    };
    let input = input.take(if feed.options.is_live { u64::MAX } else { MAX_BYTES });
    for export in serde_json::Deserializer::from_reader(input).into_iter::<Export>() {
        let export = match export {
            Ok(export) => export,
            Err(error) => {
                release(&mut records, feed)?;
                let line = first_line + error.line().saturating_sub(1);
                return fail(line, format!("this is not a whole export of spans, of at most 1 GiB: {error}"));
            }
        };
        if export.resources.is_none() && !export.others.keys().all(|key| is_other_signal(key)) {
            count += 1;
            broken(feed, count, "this is no export of spans".into())?;
        }
        for group in export.resources.iter().flatten() {
            let scopes = if group.scopes.is_empty() { &group.libraries } else { &group.scopes };
            for span in scopes.iter().flat_map(|scope| &scope.spans) {
                count += 1;
                match record(span, &group.resource, count, is_at_end, feed) {
                    Ok(record) if record.act.is_empty() && feed.options.columns.stated("act").is_some() => {}
                    Ok(record) if record.act.is_empty() => {
                        broken(feed, count, "this span has no name".into())?
                    }
                    Ok(record) => (named, ()) = (named + 1, records.push(record)),
                    Err(message) => broken(feed, count, message)?,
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
