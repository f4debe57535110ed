//! What the page can ask. These routes are between the page and its own binary, and are no promise.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use colloquy::workbench::{self, Draft};
use colloquy::{DrawOptions, Error, Progress, View};
use colloquy_transport::site::{Request, Response};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::checking::Check;
use crate::files::{self, Edit, Files};
use crate::runs::Feed;
use crate::touring::{self, Guide, Key, Origin, Script};
use crate::{Log, Options, locked, page};

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
enum Question {
    News,
    Model,
    Offers,
    Edit(Edit),
    Save(Edit),
    Discard { file: String },
    Picture { view: Option<View>, part: Option<usize> },
    Check { formulas: Vec<String> },
    Cancel,
    Tour { key: Key, known: usize },
    Scene { key: Key, step: usize },
    Choices { key: Key },
    Stop { key: Key },
    Log,
    Talk { talk: usize },
}

/// A log that is being judged, or has been.
struct Watch {
    /// Of the files.
    version: u64,
    log: Arc<Mutex<Log>>,
    progress: Arc<Progress>,
}

pub struct Routes {
    options: Options,
    files: Mutex<Files>,
    check: Mutex<Option<Arc<Check>>>,
    guide: Mutex<Option<Guide>>,
    /// The log that the page has sent, which takes the place of the command line's.
    upload: Mutex<Option<tempfile::NamedTempFile>>,
    watch: Mutex<Option<Watch>>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.progress.interrupt();
    }
}

impl Routes {
    pub fn unsaved(&self) -> Vec<String> {
        locked(&self.files).unsaved()
    }

    pub fn new(options: Options) -> Result<Self, Error> {
        let files = workbench::with_deep_stack(|| Files::open(&options.file, options.loading.clone()))?;
        for path in options.trace.iter().chain(&options.log) {
            std::fs::metadata(path)
                .map_err(|error| Error::new(format_args!("{}: cannot read it: {error}", path.display())))?;
        }
        let (check, guide, upload, watch) = Default::default();
        Ok(Self { options, files: files.into(), check, guide, upload, watch })
    }

    fn draft(&self) -> (Arc<Draft>, u64) {
        let files = locked(&self.files);
        (files.draft.clone(), files.version)
    }

    fn script(&self, key: &Key) -> Result<(Arc<Draft>, Script), String> {
        let draft = self.draft().0;
        let playable = || draft.model.as_ref().map(workbench::playable).map_err(|_| "the model has errors");
        let script = match key.origin {
            Origin::Check => {
                let check = locked(&self.check).clone().ok_or("nothing has been checked yet")?;
                let result =
                    check.outcome.get().and_then(|own| own.as_ref().ok()?.results.get(key.number as usize));
                return Ok((
                    check.draft.clone(),
                    Script::of_result(result.ok_or("the check has no such result")?, &check.formulas),
                ));
            }
            Origin::Game => Script {
                subject: workbench::Subject { protocol: key.protocol.clone(), ..Default::default() },
                ..Script::default()
            },
            Origin::Trace => Script::of_feed(
                Feed::of_file(self.options.trace.as_ref().ok_or("the studio was given no --trace")?),
                &playable()?,
            )?,
            Origin::Simulation | Origin::Live => {
                let mut loading = self.options.loading.clone();
                loading.protocol = key.protocol.clone().or(loading.protocol);
                Script::of_feed(
                    Feed::of_run(&draft, &loading, (key.origin == Origin::Simulation).then_some(key.number))?,
                    &playable()?,
                )?
            }
        };
        Ok((draft, script))
    }

    /// A counterexample stays with the model that was checked, and a live run with the one that it started from.
    fn touring<T>(&self, key: &Key, work: impl FnOnce(&Guide) -> Result<T, String>) -> Result<T, String> {
        let (mut guide, now) = (locked(&self.guide), self.draft().0);
        let is_current = |own: &Guide| {
            own.leads_to(key)
                && (matches!(key.origin, Origin::Check | Origin::Live) || Arc::ptr_eq(&own.draft, &now))
        };
        let guide = match guide.take().filter(is_current) {
            Some(kept) => guide.insert(kept),
            None => {
                guide.insert(self.script(key).and_then(|(draft, script)| Guide::start(draft, key, script))?)
            }
        };
        guide.go_to(key)?;
        work(guide)
    }

    /// The log is judged anew once the model has changed.
    fn log(&self) -> Option<Arc<Mutex<Log>>> {
        let (uploaded, (draft, version), mut watch) = (
            locked(&self.upload).as_ref().map(|own| PathBuf::from(own.path())),
            self.draft(),
            locked(&self.watch),
        );
        if draft.model.is_ok() && watch.as_ref().is_none_or(|own| own.version != version) {
            let mut options = self.options.monitoring.clone();
            (options.progress, options.follow) = (Arc::default(), options.follow && uploaded.is_none());
            let (path, log) = (uploaded.or(self.options.log.clone())?, Arc::<Mutex<Log>>::default());
            *watch = Some(Watch { version, log: log.clone(), progress: options.progress.clone() });
            std::thread::spawn(move || {
                draft
                    .model
                    .as_ref()
                    .map(|model| Log::fill(&log, model, (&path, &options), &mut |_| Ok(())))
                    .is_ok()
            });
        }
        watch.as_ref().map(|own| own.log.clone())
    }

    fn take_log(&self, bytes: &[u8]) -> Result<Json, String> {
        let file = tempfile::NamedTempFile::new().and_then(|mut file| file.write_all(bytes).map(|()| file));
        *locked(&self.upload) = Some(file.map_err(|error| error.to_string())?);
        *locked(&self.watch) = None;
        Ok(Json::Null)
    }

    fn news(&self) -> Json {
        locked(&self.files).refresh();
        let (log, check) =
            (self.log().map(|log| locked(&log).version), locked(&self.check).as_ref().map(|own| own.state()));
        json!({"version": self.draft().1, "check": check, "log": log, "has_trace": self.options.trace.is_some()})
    }

    fn with_files(&self, change: impl FnOnce(&mut Files) -> Result<(), String>) -> Result<Json, String> {
        let mut files = locked(&self.files);
        change(&mut files).map(|()| files.description())
    }

    fn reply(&self, question: Question) -> Result<Json, String> {
        match question {
            Question::News => Ok(self.news()),
            Question::Model => self.with_files(|_| Ok(())),
            Question::Offers => files::offers(&self.draft().0),
            Question::Edit(edit) => self.with_files(|files| files.edit(edit)),
            Question::Save(edit) => self.with_files(|files| files.save(edit, &self.options.save)),
            Question::Discard { file } => self.with_files(|files| files.discard(&file)),
            Question::Picture { view, part } => {
                let (draft, mut options) = (self.draft().0, DrawOptions::default());
                (options.view, options.part) = (view, part);
                let svg =
                    draft.model.as_ref().map_err(|_| "the model has errors")?.draw("picture.svg", &options);
                Ok(json!({"svg": String::from_utf8_lossy(&svg.map_err(|error| error.to_string())?)}))
            }
            Question::Check { formulas } => {
                let reading = locked(&self.files).reread();
                let (draft, version) = self.draft();
                let earlier = locked(&self.check).replace(Check::start(draft, version, formulas, reading));
                earlier.into_iter().for_each(|own| own.progress.interrupt());
                *locked(&self.guide) = None;
                Ok(self.news())
            }
            Question::Cancel => Ok(json!(locked(&self.check).as_ref().map(|own| own.progress.interrupt()))),
            Question::Tour { key, known } => {
                self.touring(&key, |guide| guide.ask(move |tour, script| script.overview(tour, known)))
            }
            Question::Scene { key, step } => {
                self.touring(&key, |guide| guide.ask(move |tour, _| Ok(json!(tour.scene(step)))))
            }
            Question::Choices { key } => {
                self.touring(&key, |guide| guide.ask(|tour, _| Ok(touring::choices(tour))))
            }
            Question::Stop { key } => self.touring(&key, |guide| {
                guide.ask(|_, script| Ok(json!(script.feed.as_ref().map(Feed::stop))))
            }),
            Question::Log => Ok(json!(self.log().map(|log| locked(&log).overview()))),
            Question::Talk { talk } => Ok(json!(
                self.log()
                    .and_then(|log| locked(&log).conversation(talk))
                    .ok_or("the log has no such conversation")?
            )),
        }
    }

    pub fn answer(&self, request: Request) -> Response {
        let reply = match (request.path.as_str(), request.body) {
            ("", None) => {
                return Response {
                    status: 200,
                    content_type: "text/html; charset=utf-8",
                    body: page::served().into(),
                };
            }
            ("studio.js", None) => {
                return Response {
                    status: 200,
                    content_type: "text/javascript; charset=utf-8",
                    body: page::script().into(),
                };
            }
            ("log", Some(body)) => self.take_log(&body),
            ("ask", Some(body)) => match serde_json::from_slice(&body) {
                Ok(question) => workbench::with_deep_stack(|| self.reply(question)),
                Err(error) => return Response::text(400, &error.to_string()),
            },
            _ => return Response::text(404, "there is no such page"),
        };
        match reply {
            Ok(json) => {
                Response { status: 200, content_type: "application/json", body: json.to_string().into() }
            }
            Err(why) => Response::text(409, why.trim_start_matches("error: ")),
        }
    }
}
