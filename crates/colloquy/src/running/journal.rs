//! `--state`: the run, kept in an embedded store.
//!
//! Each commit is a state that the run was in. Whatever others can see (a message that leaves, a receipt, the call of
//! a host's function) waits for the commit that has its cause. Steps after the latest commit have therefore left no mark.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use colloquy_compiler::Program;
use colloquy_runtime::image::{Legend, ObjectImage, Restorer, Stored};
use colloquy_runtime::{Run, World};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::gateway::{Ledger, LedgerImage};
use super::options::nanoseconds;
use super::outcome::Account;
use super::roles::{Translation, Witness};
use super::system::Compiled;
use crate::{Error, RunOptions};

const VERSION: u32 = 1;
const FILE: &str = "journal.redb";
const CACHE_BYTES: usize = 32 << 20;

const PARTS: TableDefinition<&str, &[u8]> = TableDefinition::new("parts");
const OBJECTS: TableDefinition<u32, &[u8]> = TableDefinition::new("objects");
const ORIGINS: TableDefinition<u32, &[u8]> = TableDefinition::new("origins");

type Failure = Box<dyn std::error::Error>;
type StoredOrigin = (String, Vec<Stored>, Stored);

/// What the journal was written for. It is JSON.
#[derive(Clone, Serialize, Deserialize)]
struct Heading {
    version: u32,
    system: String,
    settings: Vec<(String, String)>,
    hosts: Vec<String>,
    fingerprint: u32,
    /// In nanoseconds since 1970.
    started: i64,
}

#[derive(Serialize, Deserialize)]
struct Latest<A> {
    now: i64,
    serials: Vec<u64>,
    account: A,
    ledger: LedgerImage,
}

pub struct Journal {
    database: Database,
    folder: PathBuf,
    /// Set until everything has been written once, in this process's numbers.
    heading: Option<Heading>,
    origins: usize,
    /// When the latest commit ended, and how long it took.
    latest: (Instant, Duration),
}

pub struct Resumed<'a> {
    pub world: World<'a>,
    pub now: i64,
    pub account: Account,
    pub ledger: Ledger,
}

pub fn unix_time() -> i64 {
    nanoseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// With a checksum, since the store has none that it tests on reading.
fn packed(value: &impl Serialize) -> Result<Vec<u8>, Failure> {
    let mut bytes = postcard::to_allocvec(value).map_err(|error| error.to_string())?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

fn unpacked<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Failure> {
    let sound = bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
    Ok(sound.and_then(|(body, _)| postcard::from_bytes(body).ok()).ok_or("it is damaged")?)
}

impl Heading {
    fn mismatch(&self, wanted: &Self) -> Option<String> {
        let settings =
            Vec::from_iter(self.settings.iter().map(|(name, value)| format!("--set {name}={value}")));
        let with = |flags: String, none: &str| {
            format!("it was written with {}", if flags.is_empty() { none } else { &flags })
        };
        Some(match self {
            _ if self.system != wanted.system => {
                format!("it is of the system `{}`, not of `{}`", self.system, wanted.system)
            }
            _ if self.settings != wanted.settings => with(settings.join(" "), "no --set"),
            _ if self.hosts != wanted.hosts => with(
                self.hosts.iter().map(|host| format!("--host {host} ")).collect::<String>().trim().into(),
                "no --host",
            ),
            _ if self.fingerprint != wanted.fingerprint => {
                "it was written for another model: the source, --channels or --semantics has changed".into()
            }
            _ => return None,
        })
    }
}

impl Journal {
    /// The store would take such a file for a new one.
    pub fn is_emptied(folder: &Path) -> bool {
        folder.join(FILE).metadata().is_ok_and(|own| own.len() == 0)
    }

    pub fn open<'a>(
        folder: &Path,
        compiled: &'a Compiled,
        options: &RunOptions,
    ) -> Result<(Self, Option<Resumed<'a>>), Error> {
        let (file, program) = (&compiled.file, compiled.file.program()?);
        let (mut settings, mut hosts) = (file.options.settings.clone(), options.hosts.clone());
        settings.sort();
        hosts.sort();
        let fingerprint = file.run_fingerprint();
        let system = program.model[program.model.system].name.clone();
        let heading =
            Heading { version: VERSION, system, settings, hosts, fingerprint, started: unix_time() };
        let open = || -> Result<_, Failure> {
            std::fs::create_dir_all(folder)?;
            let database = Database::builder()
                .set_cache_size(CACHE_BYTES)
                .create(folder.join(FILE))
                .map_err(|error| match error {
                    redb::DatabaseError::DatabaseAlreadyOpen => "another run is using it".into(),
                    error => error.to_string(),
                })?;
            let mut journal = Self {
                database,
                folder: folder.into(),
                heading: Some(heading),
                origins: 0,
                latest: (Instant::now(), Duration::ZERO),
            };
            let resumed = journal.read(program, compiled.witness.as_deref())?;
            Ok((journal, resumed))
        };
        // The store panics on some files that are not its own work.
        let opened = std::panic::catch_unwind(std::panic::AssertUnwindSafe(open))
            .unwrap_or(Err("it is damaged".into()));
        opened.map_err(|why| Error::in_file(folder, format_args!("cannot use this journal: {why}")))
    }

    fn read<'a>(
        &mut self,
        program: &'a Program,
        witness: Option<&Witness>,
    ) -> Result<Option<Resumed<'a>>, Failure> {
        let snapshot = self.database.begin_read()?;
        let parts = match snapshot.open_table(PARTS) {
            Err(redb::TableError::TableDoesNotExist(_)) => return Ok(None),
            table => table?,
        };
        let part = |name: &str| -> Result<Vec<u8>, Failure> {
            Ok(parts.get(name)?.ok_or("it is damaged")?.value().into())
        };
        let heading: serde_json::Value = serde_json::from_slice(&part("heading")?)?;
        if heading["version"] != VERSION {
            return Err(format!(
                "it has version {}; this release reads version {VERSION}",
                heading["version"]
            )
            .into());
        }
        let heading: Heading = serde_json::from_value(heading)?;
        if let Some(why) = self.heading.as_ref().and_then(|wanted| heading.mismatch(wanted)) {
            return Err(format!("{why}. To start anew, choose another folder").into());
        }
        let (legend, latest): (Legend, Latest<Account>) =
            (unpacked(&part("legend")?)?, unpacked(&part("latest")?)?);
        let objects = snapshot.open_table(OBJECTS)?;
        let images: Vec<ObjectImage> =
            objects.iter()?.map(|row| unpacked(row?.1.value())).collect::<Result<_, _>>()?;
        let (mut restorer, mut translation) =
            (Restorer::new(&program.model, legend, &images)?, Translation::default());
        for row in snapshot.open_table(ORIGINS)?.iter()? {
            let (question, arguments, state): StoredOrigin = unpacked(row?.1.value())?;
            let arguments =
                arguments.iter().map(|argument| restorer.value(argument)).collect::<Result<_, _>>()?;
            // Only a state that is still in use needs its translation.
            _ = translation
                .learn(witness.ok_or("it is damaged")?, (question, arguments, restorer.value(&state)?));
        }
        let stand = program.society.as_ref().map(|society| society.variants["Stand_"]);
        restorer.translation =
            stand.map(|stand| (stand, Box::new(move |state: &_| translation.state(state)) as _));
        let functions =
            Vec::from_iter(program.interface.externs.iter().map(|own| (own.name.clone(), own.routine)));
        let (ledger, now) =
            (latest.ledger.restored(&restorer)?, (unix_time() - heading.started).max(latest.now));
        self.heading = Some(heading);
        Ok(Some(Resumed {
            world: restorer.world(&images, &latest.serials, &functions)?,
            now,
            account: latest.account,
            ledger,
        }))
    }

    /// Commits may take a tenth of the time; if something waits for one, half.
    pub fn is_due(&self, is_urgent: bool) -> bool {
        let (ended, took) = self.latest;
        ended.elapsed() >= if is_urgent { took } else { (10 * took).max(Duration::from_millis(50)) }
    }

    pub fn commit(
        &mut self,
        run: &mut Run,
        witness: Option<&Witness>,
        account: &Account,
        ledger: LedgerImage,
    ) -> Result<(), Error> {
        let started = Instant::now();
        let latest = Latest { now: run.now(), serials: run.world.serials(), account, ledger };
        self.write(run, witness, &latest).map_err(|why| {
            Error::in_file(
                &self.folder,
                format_args!("cannot write the journal: {why}. The run can go on from what it has"),
            )
        })?;
        self.latest = (Instant::now(), started.elapsed());
        Ok(())
    }

    fn write(
        &mut self,
        run: &mut Run,
        witness: Option<&Witness>,
        latest: &Latest<&Account>,
    ) -> Result<(), Failure> {
        let (transaction, heading) = (self.database.begin_write()?, self.heading.take());
        let mut parts = transaction.open_table(PARTS)?;
        if let Some(heading) = &heading {
            transaction.delete_table(OBJECTS).and_then(|_| transaction.delete_table(ORIGINS))?;
            parts.insert("heading", &serde_json::to_vec(heading)?[..])?;
            parts.insert("legend", &packed(&run.world.legend())?[..])?;
        }
        parts.insert("latest", &packed(latest)?[..])?;
        let (mut objects, mut origins) = (transaction.open_table(OBJECTS)?, transaction.open_table(ORIGINS)?);
        run.changes(heading.is_some(), |at, image| match image {
            Some(image) => Ok::<_, Failure>(_ = objects.insert(at, &packed(&image)?[..])?),
            None => Ok(_ = objects.remove(at)?),
        })?;
        for (question, arguments, state) in
            witness.map_or(Vec::new(), |witness| witness.origins_from(self.origins))
        {
            let origin: StoredOrigin =
                (question, arguments.iter().map(Stored::from).collect(), (&state).into());
            origins.insert(self.origins as u32, &packed(&origin)?[..])?;
            self.origins += 1;
        }
        drop((parts, objects, origins));
        Ok(transaction.commit()?)
    }
}
