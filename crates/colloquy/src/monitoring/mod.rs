//! `monitor`: a log's events go through a watch, and what that finds goes to the caller as it is found.

mod ahead;
mod checkpoint;
mod growing;
mod report;
mod stream;
mod waiting;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use checkpoint::Checkpoints;
use colloquy_compiler::Conversation;
use colloquy_formats::Problem;
use colloquy_formats::log::{self, Item};
use colloquy_model::meaning::{Datum, Meaning, Record};
use colloquy_monitor::Watch;
pub use report::{Notice, RuleSummary, Summary};

use self::waiting::Lull;
use crate::error::located;
use crate::source::SourceFile;
use crate::{DateOrder, Error, Event, MonitorOptions};

/// Takes each notice. It is called with `None` when all so far must be written out.
pub type Listener<'l> = &'l mut (dyn FnMut(Option<Notice>) -> std::io::Result<()> + Send);

/// Sees each event, with its line, before it is judged.
pub type Onlooker<'l> = Option<&'l mut (dyn FnMut(u64, Event) + Send)>;

/// The most events that `--skew` holds back.
const MOST_HELD: usize = 1_000_000;

struct Session<'s, 'l> {
    watch: Watch<'s>,
    meaning: &'s Meaning,
    log: &'s Path,
    options: &'s MonitorOptions,
    listener: Listener<'l>,
    checkpoints: Option<Checkpoints>,
    /// The events that a later one with an earlier time may still overtake, by time and arrival.
    held: BTreeMap<(i64, u64), Record>,
    /// How many have been held, also before the checkpoint.
    arrivals: u64,
    /// The latest time in the log, and when silence was first noticed after it.
    latest: Option<i64>,
    silent_since: Option<Instant>,
    /// The events and broken lines that have been read.
    items: u64,
    broken_lines: u64,
    /// Whether the latest of them is a broken line.
    ends_broken: bool,
    /// Set when the reading is ended on purpose.
    ending: Option<Result<(), Error>>,
}

pub fn log_options<'a>(
    meaning: &'a Meaning,
    columns: &'a log::Columns,
    dates: Option<DateOrder>,
) -> log::Options<'a> {
    let dates = dates.map(|order| {
        if order == DateOrder::DayFirst { log::DateOrder::DayFirst } else { log::DateOrder::MonthFirst }
    });
    log::Options {
        meaning,
        columns,
        dates,
        needs_time: meaning.needs_time(),
        uses_time: true,
        shows_time: false,
        is_live: false,
        may_be_empty: false,
        last_line: None,
    }
}

fn event_of(meaning: &Meaning, record: &Record) -> Event {
    let (mut event, text) = (Event::default(), |own: &str| (!own.is_empty()).then(|| own.to_owned()));
    let fields = meaning.fields.iter().zip(&record.fields).filter(|(_, value)| **value != Datum::Absent);
    (event.conversation, event.act) = (text(&record.conversation), text(&record.act));
    (event.from, event.to) = (text(&record.from), text(&record.to));
    event.content = Some(fields.map(|(name, value)| (name.clone(), value.json())).collect());
    event.time = record.time.map(|time| time as f64 / 1e9);
    event
}

pub fn columns(map: &str, meaning: &Meaning) -> Result<log::Columns, Error> {
    let columns: log::Columns =
        map.parse().map_err(|message| Error::new(format_args!("--map: {message}")))?;
    let known = || {
        ["conversation", "act", "time", "from", "to"]
            .into_iter()
            .chain(meaning.fields.iter().map(String::as_str))
    };
    match columns.0.iter().find(|(name, _)| known().all(|own| !own.eq_ignore_ascii_case(name))) {
        Some((name, _)) => Err(Error::new(format_args!(
            "--map: {}",
            colloquy_model::diagnostic::unknown_name("part or field", name, known())
        ))),
        None => Ok(columns),
    }
}

impl Session<'_, '_> {
    fn tell(&mut self, notice: Option<Notice>) -> Result<(), Error> {
        (self.listener)(notice).map_err(|error| Error::new(format_args!("cannot print: {error}")))
    }

    fn pass_on(&mut self) -> Result<(), Error> {
        std::mem::take(&mut self.watch.reports)
            .into_iter()
            .try_for_each(|report| self.tell(Some(Notice::of(self.meaning, self.log, report))))
    }

    fn skew(&self) -> i64 {
        self.options.skew.map_or(0, |skew| skew.as_nanos().try_into().unwrap_or(i64::MAX))
    }

    fn release(&mut self, until: i64) {
        while let Some(first) =
            self.held.first_key_value().filter(|((time, _), _)| *time <= until || self.held.len() > MOST_HELD)
        {
            self.watch.observe(first.1);
            self.held.pop_first();
        }
    }

    fn take(&mut self, item: Item) -> Result<(), Error> {
        let line = match &item {
            Item::Event(record) | Item::Refused(record) => Some(record.line),
            Item::Broken(problem) => Some(problem.line as u64),
            Item::End(_) | Item::Warning(_) => None,
        };
        if line.zip(self.options.at).is_some_and(|(line, last)| line > last) {
            self.ending = Some(Ok(()));
            return Ok(());
        }
        self.items += u64::from(line.is_some());
        if self.checkpoints.as_mut().map_or(Ok(false), |own| own.has_covered(self.items, &item))? {
            return Ok(());
        }
        self.ends_broken = matches!(item, Item::Broken(_));
        match item {
            Item::Event(record) => {
                (self.latest, self.silent_since) = (self.latest.max(record.time), None);
                match self.latest.filter(|_| self.options.skew.is_some()) {
                    Some(latest) => {
                        if record.time < Some(latest.saturating_sub(self.skew())) {
                            self.watch.warn_of_disorder(record, Some(latest));
                        }
                        self.arrivals += 1;
                        self.held.insert((record.time.unwrap_or(latest), self.arrivals), record.clone());
                        self.release(latest.saturating_sub(self.skew()));
                    }
                    None => {
                        // The checkpoint may be from a run with --skew.
                        self.release(i64::MAX);
                        self.watch.observe(record);
                    }
                }
            }
            Item::Refused(record) => _ = self.watch.object(record),
            Item::End(_) if self.options.open || self.options.at.is_some() => {}
            Item::End(conversation) => {
                self.release(i64::MAX);
                self.latest = None;
                self.watch.end(conversation);
            }
            Item::Broken(Problem { line, message }) => {
                self.broken_lines += 1;
                self.tell(Some(Notice::Broken { line: line as u64, message }))?;
            }
            Item::Warning(problem) => {
                self.tell(Some(Notice::Warning { message: located(self.log, &problem) }))?
            }
        }
        if !self.watch.reports.is_empty() {
            self.pass_on()?;
        }
        if self.items.is_multiple_of(1 << 12) { self.pause(false) } else { Ok(()) }
    }

    /// Between events: writes out what has been found, and then perhaps a checkpoint.
    fn pause(&mut self, is_last: bool) -> Result<(), Error> {
        self.tell(None)?;
        if self.options.progress.is_interrupted() {
            self.ending.get_or_insert(Ok(()));
        }
        // A file's last line may be half written, so the next run reads it again.
        let unsure = u64::from(is_last && self.ends_broken && !self.options.follow && self.log.is_file());
        let (items, broken_lines) = (self.items - unsure, self.broken_lines - unsure);
        let (watch, held) = (&self.watch, &self.held);
        self.checkpoints
            .as_mut()
            .map_or(Ok(()), |own| own.save_if_due(is_last, items, broken_lines, watch, held))
    }

    /// While a log that is followed is silent, its time goes on with the clock.
    fn idle(&mut self, lull: Lull) -> Result<(), Error> {
        if lull == Lull::End {
            self.check_length()?;
        }
        if let Some(latest) = self.latest.filter(|_| self.options.follow && lull != Lull::Brief) {
            let waited = self.silent_since.get_or_insert_with(Instant::now).elapsed().as_nanos() as i64;
            let now = latest.saturating_add(waited).saturating_sub(self.skew());
            self.release(now);
            self.watch.advance(now);
            self.pass_on()?;
        }
        self.pause(false)
    }

    fn check_length(&self) -> Result<(), Error> {
        self.checkpoints.iter().try_for_each(|own| own.check_length(self.items))
    }

    fn summary(mut self, conversation: &Conversation) -> Result<Summary, Error> {
        self.pause(true)?;
        self.release(i64::MAX);
        for (conversation, [facts, commitments]) in
            self.options.at.map_or(Vec::new(), |_| self.watch.states())
        {
            self.tell(Some(Notice::State { conversation: conversation.into(), facts, commitments }))?;
        }
        self.watch.finish(
            self.options.open || self.options.follow || self.ending.is_some() || self.options.at.is_some(),
        );
        self.pass_on()?;
        Ok(Summary::of(conversation, &self.watch.totals, self.broken_lines))
    }
}

impl SourceFile {
    pub fn monitored(&self) -> Result<&Conversation, Error> {
        let mut all = self.protocols()?;
        // Beside one that has wires, the others are for agents to play.
        if all.iter().any(|own| !own.meaning.wiring.is_empty()) {
            all.retain(|own| !own.meaning.wiring.is_empty());
        }
        match all[..] {
            [only] => Ok(only),
            [] => Err(Error::in_file(&self.path, "the file has no protocol")),
            ref several => Err(self.choose_among(several)),
        }
    }

    pub fn monitor(
        &self,
        log: &Path,
        options: &MonitorOptions,
        listener: Listener,
        mut onlooker: Onlooker,
    ) -> Result<Summary, Error> {
        let conversation @ Conversation { protocol, meaning, .. } = self.monitored()?;
        let mut watch =
            Watch::new(protocol, &self.definitions, meaning, self.setup(protocol, false)?.channels);
        let (columns, mut held, mut broken_lines) = (columns(&options.map, meaning)?, BTreeMap::new(), 0);
        let open = |path: &std::path::PathBuf| {
            Checkpoints::open(
                path,
                self.fingerprint(&[
                    &protocol.name,
                    &(options.map.clone()
                        + &options.share.map_or(String::new(), |(own, all)| format!(" {own}/{all}"))),
                    self.options.channels.as_deref().unwrap_or(""),
                ]),
                log.is_file() || options.nats.is_some(),
                (&mut watch, &mut held, &mut broken_lines),
            )
        };
        let checkpoints = options.checkpoint.as_ref().map(open).transpose()?;
        let latest = held.keys().map(|(time, _)| *time).max().or(watch.totals.now);
        let session = RefCell::new(Session {
            watch,
            meaning,
            log,
            options,
            listener,
            checkpoints,
            arrivals: held.keys().map(|(_, arrival)| *arrival).max().unwrap_or(0),
            held,
            latest,
            silent_since: None,
            items: 0,
            broken_lines,
            ends_broken: false,
            ending: None,
        });
        // An error of ours, or the end that was asked for, gets out through the reader as one of its own.
        let guarded = |work: &mut dyn FnMut(&mut Session) -> Result<(), Error>| {
            let session = &mut *session.borrow_mut();
            session.ending = work(session).err().map(Err).or(session.ending.take());
            session.ending.is_none()
        };
        let idle = |lull, notice: Option<String>| {
            guarded(&mut |session| {
                notice
                    .iter()
                    .try_for_each(|text| session.tell(Some(Notice::Warning { message: text.clone() })))?;
                session.idle(lull)
            })
        };
        let (mut input, may_wait) = match &options.nats {
            Some(nats) => (stream::open(nats, &protocol.name, options, idle)?, true),
            None => waiting::open(log, options.follow, |lull| idle(lull, None))?,
        };
        let uses_time = meaning.needs_time()
            || protocol.expires.is_some()
            || options.skew.is_some()
            || meaning.rules.iter().any(|rule| rule.spans_conversations);
        let reading = log::Options {
            uses_time,
            is_live: options.follow,
            may_be_empty: options.share.is_some(),
            last_line: options.at,
            shows_time: onlooker.is_some(),
            ..log_options(meaning, &columns, options.dates)
        };
        let sink = &mut |item: Item| {
            let untimed;
            let mut item = Some(match (item, &mut onlooker) {
                (Item::Event(record), Some(onlooker)) => {
                    onlooker(record.line, event_of(meaning, record));
                    // An onlooker must not change what is found.
                    untimed = Record { time: record.time.filter(|_| uses_time), ..record.clone() };
                    Item::Event(&untimed)
                }
                (Item::Refused(record), Some(onlooker)) => {
                    onlooker(record.line, event_of(meaning, record));
                    Item::Refused(record)
                }
                (item, _) => item,
            });
            let goes_on = guarded(&mut |session| item.take().map_or(Ok(()), |item| session.take(item)));
            goes_on.then_some(()).ok_or(Problem { line: 0, message: String::new() })
        };
        let outcome = match may_wait {
            true => log::read(&mut input, &reading, sink),
            false => ahead::read(&mut input, &reading, |next| session.borrow().watch.prepare_for(next), sink),
        };
        drop(input);
        let mut session = session.into_inner();
        session.tell(None)?;
        session.ending.clone().unwrap_or_else(|| outcome.map_err(|problem| Error::at_line(log, problem)))?;
        if session.ending.is_none() {
            session.check_length()?;
        }
        session.summary(conversation)
    }
}
