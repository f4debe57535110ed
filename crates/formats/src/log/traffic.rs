//! JSON messages as they went over a wire, one on each line, with or without an envelope.

use std::borrow::Cow;
use std::io::BufRead;

use super::{Feed, Item, read_line};
use crate::wire::{Json, Members, Translator, VERSION, enveloped, is_closing, members, object};
use crate::{Problem, Result, fail, not_json};

/// Without the keys of an envelope in another letter case or under another name.
fn tidied<'j>(line: &'j mut [(Cow<str>, Json)], feed: &Feed) -> Json<'j> {
    let own = |key: &'j str| {
        let mut parts = ["conversation", "time", "from", "to"].into_iter();
        parts.find(|part| feed.options.columns.is_for(part, key)).unwrap_or(key)
    };
    members(line.iter_mut().map(|(key, value)| (own(key), std::mem::take(value))))
}

fn take(line: &Json, number: usize, translator: &mut Translator, feed: &mut Feed) -> Result<()> {
    if line.at("guard").as_u64().is_some_and(|version| version > VERSION) {
        return fail(number, "this recording is of a later version than this release reads");
    }
    let time = line.at("time").as_str().map_or_else(|| line.at("time").to_string(), String::from);
    let moment = match if line.at("time").is_null() { Ok(None) } else { feed.clock.parse(&time) } {
        Ok(moment) => moment,
        Err(fault) => return feed.broken(number, fault),
    };
    // The names also matter in a message that is refused, or that no wire fits.
    let names = ["from", "to", "conversation"].map(|key| line.at(key).as_str().unwrap_or_default());
    feed.spellings.check(number as u64, names, feed.sink)?;
    let (mut reading, is_refused) =
        (translator.read(line, number as u64), line.at("refused").is_true() && enveloped(line).is_some());
    for message in std::mem::take(&mut reading.warnings) {
        (feed.sink)(Item::Warning(Problem { line: number, message }))?;
    }
    for record in std::mem::take(&mut reading.records) {
        (feed.record, feed.moment) = (record, moment);
        if is_refused {
            feed.record.time = moment.and_then(|moment| feed.clock.resolve(moment));
            (feed.sink)(Item::Refused(&feed.record))?;
        } else if feed.admit(None)? {
            feed.pass_on()?;
        }
    }
    if !is_refused {
        translator.commit(reading);
    }
    Ok(())
}

pub fn read(input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let (mut translator, mut buffer, mut warnings) =
        (Translator::new(feed.options.meaning), Vec::new(), Vec::new());
    let mut has_begun = false;
    feed.warns_of_one_conversation = false;
    for number in first_line.. {
        buffer.clear();
        if !read_line(input, &mut buffer, number)? {
            break;
        }
        let mut written = match object(&buffer) {
            Ok(line) => line.into_vec(),
            Err(_) if buffer.trim_ascii().is_empty() => continue,
            Err(column) => {
                feed.broken(number, not_json(&buffer, column))?;
                continue;
            }
        };
        let line = tidied(&mut written, feed);
        // What one launch of a guard has seen could excuse a fault in the next, or make one up.
        if std::mem::replace(&mut has_begun, true) && line.at("first").is_true() && line.at("guard").is_u64()
        {
            return fail(number, "another recording starts here; monitor each on its own");
        }
        feed.record.line = 0;
        take(&line, number, &mut translator, feed)?;
        let doubts = [
            (
                feed.record.line == 0 && !is_closing(&line),
                "no wire fits this message, so it and any like it are not judged",
            ),
            (
                line.at("from").is_null(),
                "this has no `from`, so requests that go opposite ways under one id cannot be told apart",
            ),
        ];
        for (_, message) in doubts.into_iter().filter(|(applies, _)| *applies) {
            if !warnings.contains(&message) {
                warnings.push(message);
                (feed.sink)(Item::Warning(Problem { line: number, message: message.into() }))?;
            }
        }
    }
    Ok(())
}
