//! Decides what becomes of each message. One that is refused changes nothing that later ones are judged by.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use colloquy_compiler::Conversation;
use colloquy_formats::wire::{Json, Members, Reading, Translator, is_request, members, object};
use colloquy_monitor::{Report, Watch};
use colloquy_transport::proxy::{Passage, Ruling, Side, Sight};
use serde_json::{Value, json};

use super::GuardOptions;
use super::footprint::Footprint;
use super::metrics::Counts;
use super::outline::Outline;
use super::recording::Recording;
use crate::source::SourceFile;
use crate::{Error, Notice, Summary};

/// With more sessions than this open, those that have been silent longest are forgotten.
const MOST_SESSIONS: usize = 50_000;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INTERNAL_ERROR: i64 = -32603;

pub struct Judge<'a> {
    conversation: &'a Conversation,
    /// Of the client, which is the first role, and of the server.
    names: [String; 2],
    watch: Watch<'a>,
    translator: Translator<'a>,
    /// Empty if no message waits: those are judged many at a time.
    footprint: Footprint,
    /// For the caller to take away.
    pub notices: Vec<Notice>,
    recording: Option<Recording>,
    /// What a message's number is said to be in.
    log: PathBuf,
    enforces: bool,
    blocks_on_failure: bool,
    /// What has gone wrong with the guard itself. After a panic it judges no more.
    failure: Option<String>,
    has_panicked: bool,
    counts: Counts,
    /// The lines so far, as a trace has them.
    line: u64,
    start: (SystemTime, Instant),
    /// When the message in hand was seen. It never goes back.
    clock: Instant,
    /// A message that has passed is booked after its ruling, so that it need not wait for that.
    unbooked: Option<Reading>,
}

fn error(id: &Value, code: i64, why: &str) -> Value {
    let error = json!({"code": code, "message": format!("Refused by the guard: {why}")});
    json!({"jsonrpc": "2.0", "id": id, "error": error})
}

/// A request is answered with an error, and a response to an open request becomes one. The rest has no way to fail.
fn refusal(message: &Json, answered: Option<&Value>, why: &str) -> Ruling {
    match answered {
        _ if is_request(message) => {
            Ruling::Answer(error(&message.at("id").into(), INVALID_REQUEST, why).to_string())
        }
        Some(id) => Ruling::Replace(error(id, INTERNAL_ERROR, why).to_string()),
        None => Ruling::Drop,
    }
}

impl<'a> Judge<'a> {
    pub fn new(file: &'a SourceFile, options: &GuardOptions) -> Result<Self, Error> {
        let conversation @ Conversation { protocol, meaning, .. } = file.monitored()?;
        if meaning.wiring.is_empty() {
            let why = format_args!("`{}` has no `wire`s; add some, or extend `Mcp` or `A2a`", protocol.name);
            return Err(Error::in_file(&file.path, why));
        }
        let name =
            |(at, usual): (usize, &str)| meaning.roles.get(at).map_or(usual.into(), |own| own.to_lowercase());
        Ok(Self {
            conversation,
            names: [(0, "client"), (1, "server")].map(name),
            watch: Watch::new(protocol, &file.definitions, meaning, file.setup(protocol, false)?.channels),
            translator: Translator::new(meaning),
            footprint: if options.holds_messages() {
                Footprint::of(&meaning.wiring)
            } else {
                Footprint::default()
            },
            notices: Vec::new(),
            recording: options
                .trace
                .as_ref()
                .map(|path| Recording::create(path, &options.redact))
                .transpose()?,
            log: options.trace.clone().unwrap_or("guard".into()),
            enforces: options.enforce,
            blocks_on_failure: options.blocks_on_failure(),
            failure: None,
            has_panicked: false,
            counts: Counts::default(),
            line: 0,
            start: (SystemTime::now(), Instant::now()),
            clock: Instant::now(),
            unbooked: None,
        })
    }

    fn note(&mut self, message: String) {
        self.notices.push(Notice::Status { message });
    }

    fn now(&self) -> SystemTime {
        self.start.0 + self.clock.duration_since(self.start.1)
    }

    fn nanoseconds(&self) -> i64 {
        self.now().duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
    }

    fn name(&self, side: Side) -> &str {
        &self.names[usize::from(side == Side::Server)]
    }

    fn envelope<'j>(&self, passage: &Passage, content: (&'j str, Json<'j>)) -> Json<'j> {
        let to = if passage.from == Side::Client { Side::Server } else { Side::Client };
        let ends =
            [("from", passage.from), ("to", to)].map(|(key, end)| (key, self.name(end).to_owned().into()));
        let http = passage.exchange.as_ref().map(|exchange| {
            let headers =
                exchange.headers.iter().map(|(name, value)| (*name, Recording::header(name, value).into()));
            let status = exchange.status.map(|status| ("status", u64::from(status).into()));
            let always = [("exchange", exchange.number.into()), ("headers", members(headers))];
            ("http", members(always.into_iter().chain(status)))
        });
        members(ends.into_iter().chain([content]).chain(http))
    }

    /// Gives the first violation, in words.
    fn pass_on(&mut self) -> String {
        let mut first = None;
        for report in std::mem::take(&mut self.watch.reports) {
            let notice = Notice::of(&self.conversation.meaning, &self.log, report);
            if let Notice::Violation { rule, message, .. } = &notice {
                first.get_or_insert_with(|| format!("{rule}: {message}"));
            }
            self.notices.push(notice);
        }
        first.unwrap_or_default()
    }

    fn fail(&mut self, why: String) {
        let fate = if self.blocks_on_failure { "is blocked" } else { "passes" };
        self.note(format!("error: the guard has failed, and from now on all traffic {fate}: {why}"));
        self.failure = Some(why);
    }

    fn record(&mut self, line: &Json, is_refused: bool) {
        self.line += 1;
        let (now, is_urgent) = (self.now(), self.blocks_on_failure);
        if let Some(Err(why)) =
            self.recording.as_mut().map(|own| own.write(&line.into(), now, is_refused, is_urgent))
        {
            self.recording = None;
            self.fail(why);
        }
    }

    fn read(&mut self, line: &Json) -> Reading {
        let (mut reading, now) = (self.translator.read(line, self.line + 1), self.nanoseconds());
        reading.records.iter_mut().for_each(|record| record.time = Some(now));
        let placed = |why| {
            Notice::of(&self.conversation.meaning, &self.log, Report::Warning(Some(self.line + 1), why))
        };
        self.notices.extend(reading.warnings.drain(..).map(placed));
        reading
    }

    fn accept(&mut self, line: &Json, reading: Reading) {
        self.record(line, false);
        self.unbooked = Some(reading);
    }

    pub fn book(&mut self) {
        let Some(reading) = self.unbooked.take() else { return };
        self.survive(|judge| {
            reading.records.iter().for_each(|record| judge.watch.observe(record));
            judge.translator.commit(reading);
            judge.pass_on();
            judge.watch.surplus(MOST_SESSIONS).iter().for_each(|name| judge.watch.forget(name));
        });
    }

    fn place(&self, passage: &Passage) -> String {
        let exchange =
            passage.exchange.as_ref().map_or(String::new(), |own| format!(" in exchange {}", own.number));
        format!("the {}{exchange}", self.name(passage.from))
    }

    fn note_broken(&mut self, passage: &Passage, what: &str, is_refused: bool) {
        self.counts.broken += 1;
        let message = format!(
            "{} has sent {what}, which {}",
            self.place(passage),
            if is_refused { "is refused" } else { "passes unjudged" }
        );
        self.notices.push(Notice::Broken { line: self.line + 1, message });
    }

    fn broken(&mut self, passage: &Passage, bytes: &[u8], what: &str, is_refused: bool) -> Ruling {
        self.note_broken(passage, what, is_refused);
        if !is_refused {
            return Ruling::Pass;
        }
        self.counts.refused += 1;
        match Outline::of(bytes) {
            Outline { id, is_response: true, .. } if !id.is_null() => {
                self.replace(passage, error(&id, INTERNAL_ERROR, what))
            }
            Outline { id, is_request, .. } if passage.from == Side::Client || is_request && !id.is_null() => {
                Ruling::Answer(error(&id, PARSE_ERROR, what).to_string())
            }
            _ => Ruling::Drop,
        }
    }

    /// The error stands for a response, if its request is open.
    fn replace(&mut self, passage: &Passage, error: Value) -> Ruling {
        let line = self.envelope(passage, ("message", Json::from(&error)));
        let reading = self.read(&line);
        if reading.answered.is_none() {
            return Ruling::Drop;
        }
        self.accept(&line, reading);
        Ruling::Replace(error.to_string())
    }

    fn message(&mut self, passage: &Passage, bytes: &[u8]) -> Ruling {
        self.footprint.prefetch();
        // What the web server says of an HTTP error is no message, unless it answers the request.
        let is_excused =
            passage.exchange.as_ref().is_some_and(|own| own.status.is_some_and(|status| status >= 300));
        let line = match object(bytes) {
            Ok(message) => self.envelope(passage, ("message", Json::Object(message))),
            Err(_) if is_excused => return Ruling::Pass,
            Err(column) => {
                return self.broken(
                    passage,
                    bytes,
                    &format!("something that is no JSON object (column {column})"),
                    self.enforces,
                );
            }
        };
        let reading = self.read(&line);
        if is_excused && reading.answered.is_none() {
            return Ruling::Pass;
        }
        let unsuited = reading.unsuited.filter(|_| self.enforces).map(|act| {
            format!("a value that the wire `{}` cannot compare", self.conversation.meaning.acts[act])
        });
        unsuited.iter().for_each(|what| self.note_broken(passage, what, true));
        self.counts.messages[usize::from(passage.from == Side::Server)] += 1;
        let violates =
            self.enforces && reading.records.iter().filter(|record| self.watch.object(record)).count() > 0;
        if !violates && unsuited.is_none() {
            let answered = reading.answered.clone();
            self.accept(&line, reading);
            let is_blocked = self.failure.is_some() && self.blocks_on_failure;
            return if is_blocked {
                refusal(line.at("message"), answered.as_ref(), "it has failed")
            } else {
                Ruling::Pass
            };
        }
        self.counts.refused += 1;
        self.record(&line, true);
        let violation = self.pass_on();
        let why = unsuited.unwrap_or(violation);
        match reading.answered.filter(|_| !is_request(line.at("message"))) {
            Some(id) => self.replace(passage, error(&id, INTERNAL_ERROR, &why)),
            None => refusal(line.at("message"), None, &why),
        }
    }

    fn closed(&mut self, passage: &Passage, trouble: Option<&String>) {
        let is_open = passage.exchange.as_ref().is_some_and(|own| self.translator.is_open(own.number));
        if !is_open && trouble.is_none() {
            return;
        }
        let line = self.envelope(passage, ("closed", true.into()));
        let reading = self.read(&line);
        match trouble {
            Some(why) => self.note(format!("error: {} is lost: {why}", self.place(passage))),
            None if passage.from == Side::Client && reading.answered.is_some() => {
                self.note(format!("{} has left before the end of its answer", self.place(passage)))
            }
            None => {}
        }
        if reading.answered.is_some() {
            self.accept(&line, reading);
        }
    }

    fn ruling(&mut self, passage: &Passage) -> Ruling {
        match &passage.sight {
            Sight::Scrape => {
                return Ruling::Answer(self.counts.text(&self.summary(), self.failure.is_some()));
            }
            Sight::Message(bytes) if self.failure.is_some() && self.blocks_on_failure => {
                let message = object(bytes).map(Json::Object).unwrap_or_default();
                let id = message.member("id").map(Value::from);
                self.counts.refused += 1;
                return refusal(&message, id.as_ref(), "it has failed");
            }
            Sight::TooLarge(beginning) => {
                return self.broken(
                    passage,
                    beginning,
                    "a message that is larger than the limit of 16 MiB",
                    self.blocks_on_failure,
                );
            }
            Sight::Compressed => {
                return self.broken(passage, &[], "a compressed response, unasked", self.blocks_on_failure);
            }
            _ if self.has_panicked => {}
            Sight::Message(bytes) => return self.message(passage, bytes),
            Sight::Closed(trouble) => self.closed(passage, trouble.as_ref()),
            Sight::SessionEnded => {
                let session = self
                    .translator
                    .stated_conversation(&self.envelope(passage, ("closed", true.into())), &Json::Null);
                Some(session)
                    .filter(|own| !own.is_empty())
                    .into_iter()
                    .for_each(|own| self.watch.forget(&own));
            }
            Sight::Ended(_) => {}
        }
        Ruling::Pass
    }

    fn survive<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self))).ok();
        if outcome.is_none() {
            (self.has_panicked, self.unbooked) = (true, None);
            self.fail("a fault in Colloquy".into());
        }
        outcome
    }

    pub fn hear(&mut self, passage: &Passage) -> Ruling {
        self.clock = self.clock.max(passage.seen);
        self.survive(|judge| judge.ruling(passage)).unwrap_or_else(|| self.ruling(passage))
    }

    pub fn idle(&mut self) {
        self.clock = Instant::now();
        if let Some(Err(why)) = self.recording.as_mut().map(Recording::flush) {
            self.recording = None;
            self.fail(why);
        }
        if !self.has_panicked {
            self.watch.advance(self.nanoseconds());
            self.pass_on();
        }
    }

    fn summary(&self) -> Summary {
        Summary::of(self.conversation, &self.watch.totals, self.counts.broken)
    }

    pub fn finish(&mut self) -> Result<Summary, Error> {
        self.idle();
        if let Some(why) = &self.failure {
            return Err(Error::new(format_args!("the guard has failed: {why}")));
        }
        self.watch.finish(true);
        self.pass_on();
        Ok(self.summary())
    }
}
