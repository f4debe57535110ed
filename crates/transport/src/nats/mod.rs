//! NATS JetStream: one stream for messages, and one key-value bucket in which each process keeps an entry.
//!
//! The server keeps no position for any reader. Each reader says where it wants to go on, so that its position can
//! be committed together with what it has made of the messages.

mod publishing;
mod reading;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind};
use async_nats::jetstream::{self, Context, ErrorCode, kv, stream};
use async_nats::{ConnectOptions, Event, ServerAddr};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
pub use publishing::Parcel;
pub use reading::Stored;
use tokio::sync::{mpsc, watch};

use crate::background::{Background, within};

const STREAM: &str = "COLLOQUY";
const BUCKET: &str = "colloquy";
pub const ALL_SUBJECTS: &str = "colloquy.>";

const PATIENCE_SECONDS: u64 = 5;
const PAUSE: Duration = Duration::from_millis(100);

/// An entry is written again this often, so that newcomers can tell it from one that an earlier run has left.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub struct Server {
    pub url: String,
    pub credentials: Option<PathBuf>,
    pub authority: Option<PathBuf>,
    pub identity: Option<(PathBuf, PathBuf)>,
}

pub enum News {
    Message(Stored),
    /// Its position is its revision.
    Entry(Stored),
    /// The server has all parcels up to this number. With the latest position of each of their subjects.
    Published(u64, Vec<(String, u64)>),
    Notice(String),
    Fatal(String),
}

type Tell = Arc<dyn Fn(News) + Send + Sync>;

pub struct Link {
    background: Background,
    context: Context,
    bucket: kv::Store,
    tell: Tell,
    parcels: mpsc::UnboundedSender<Parcel>,
    entry: watch::Sender<String>,
    /// When the stream was made, which tells it from any other.
    pub made: i64,
    /// The stream's first and last positions when the link was made.
    pub positions: (u64, u64),
    pub max_bytes: usize,
}

/// Any text, as one token of a subject or a key.
pub fn token(text: &str) -> String {
    const ODD: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, ODD).to_string().replace('%', "=")
}

pub fn subject(system: &str, unit: &str) -> String {
    format!("colloquy.{}.{}", token(system), token(unit))
}

/// The client's own way to make a bucket asks a question whose answer it cannot read from a server of version 2.9.
fn bucket_stream() -> stream::Config {
    stream::Config {
        name: format!("KV_{BUCKET}"),
        subjects: vec![format!("$KV.{BUCKET}.>")],
        max_messages_per_subject: 1,
        discard: stream::DiscardPolicy::New,
        allow_rollup: true,
        deny_delete: true,
        ..Default::default()
    }
}

impl Server {
    /// Without the password.
    pub fn name(&self) -> &str {
        self.url.rsplit('@').next().unwrap_or("")
    }

    async fn options(&self, address: &ServerAddr) -> Result<ConnectOptions, String> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options = match (address.username(), address.password()) {
            (Some(user), Some(password)) => {
                ConnectOptions::with_user_and_password(decoded(user), decoded(password))
            }
            (Some(token), None) => ConnectOptions::with_token(decoded(token)),
            _ => ConnectOptions::new(),
        };
        if let Some(path) = &self.credentials {
            options = options
                .credentials_file(path)
                .await
                .map_err(|error| format!("{}: {error}", path.display()))?;
        }
        for path in self
            .authority
            .iter()
            .chain(self.identity.iter().flat_map(|(certificate, key)| [certificate, key]))
        {
            std::fs::File::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
        }
        if let Some(path) = &self.authority {
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = &self.identity {
            options = options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
        }
        Ok(options
            .name("colloquy")
            .reconnect_delay_callback(|attempts| PAUSE * attempts.saturating_sub(1).min(10) as u32))
    }
}

impl Link {
    /// Makes the stream and the bucket if the server lacks them. It connects again by itself whenever it must.
    pub fn connect(server: Server, tell: impl Fn(News) + Send + Sync + 'static) -> Result<Self, String> {
        let (background, tell): (_, Tell) = (Background::start()?, Arc::new(tell));
        let (name, own, is_lost) = (server.name().to_owned(), tell.clone(), AtomicBool::new(false));
        let on_event = move |event| {
            match event {
                Event::Disconnected if !is_lost.swap(true, Relaxed) => own(News::Notice(format!(
                    "error: the connection to {name} is lost; messages wait until it is back"
                ))),
                Event::Connected if is_lost.swap(false, Relaxed) => {
                    own(News::Notice(format!("the connection to {name} is back")))
                }
                _ => {}
            }
            std::future::ready(())
        };
        let (context, info, bucket, max_bytes) = background.wait(async move {
            let address: ServerAddr =
                server.url.parse().map_err(|_| "expected a URL such as nats://127.0.0.1:4222")?;
            let options = server.options(&address).await?.event_callback(on_event);
            let client = within(2 * PATIENCE_SECONDS, options.connect(address))
                .await
                .map_err(crate::web::with_advice)?;
            let (max_bytes, mut context) = (client.server_info().max_payload, jetstream::new(client));
            context.set_timeout(Duration::from_secs(PATIENCE_SECONDS));
            let config = stream::Config {
                name: STREAM.into(),
                subjects: vec![ALL_SUBJECTS.into()],
                ..Default::default()
            };
            let hint = |error: &dyn ToString| format!("{}; was it started with -js?", error.to_string());
            let stream = shared_stream(&context, config).await.map_err(|error| hint(&error))?;
            within(PATIENCE_SECONDS, shared_stream(&context, bucket_stream())).await?;
            let bucket = within(PATIENCE_SECONDS, context.get_key_value(BUCKET)).await?;
            Ok((context, stream.cached_info().clone(), bucket, max_bytes))
        })?;
        let (parcels, waiting) = mpsc::unbounded_channel();
        background.spawn(publishing::publish(context.clone(), waiting, max_bytes, tell.clone()));
        let (made, positions) = (
            info.created.unix_timestamp_nanos() as i64,
            (info.state.first_sequence, info.state.last_sequence),
        );
        Ok(Self {
            background,
            context,
            bucket,
            tell,
            parcels,
            entry: watch::Sender::default(),
            made,
            positions,
            max_bytes,
        })
    }

    /// They are stored in this order, as far as subject or conversation are the same, and at least once.
    pub fn publish(&self, parcel: Parcel) {
        let _the_task_lives_as_long = self.parcels.send(parcel);
    }

    /// Tells of each message after this position, in order.
    pub fn read(&self, subject: String, after: u64) {
        let source =
            reading::Source { stream: STREAM.into(), made: Some(self.made), subject, news: News::Message };
        self.background.spawn(source.read(self.context.clone(), after, self.tell.clone()));
    }

    fn key(system: &str, process: &str) -> String {
        format!("{}.{}", token(system), token(process))
    }

    pub fn entry(&self, system: &str, process: &str) -> Result<Option<Vec<u8>>, String> {
        let (bucket, key) = (self.bucket.clone(), Self::key(system, process));
        self.background
            .wait(async move { Ok(within(PATIENCE_SECONDS, bucket.get(key)).await?.map(Vec::from)) })
    }

    /// Writes this process's entry and gives its revision. From then on it tells of all entries of the system.
    pub fn join(&self, system: &str, process: &str, entry: String) -> Result<u64, String> {
        let (bucket, key, mut latest) =
            (self.bucket.clone(), Self::key(system, process), self.entry.subscribe());
        let put = move |entry: String| {
            let (bucket, key) = (bucket.clone(), key.clone());
            async move { within(PATIENCE_SECONDS, bucket.put(key, entry.into())).await }
        };
        self.update(entry.clone());
        let revision = self.background.wait(put(entry))?;
        self.background.spawn(async move {
            loop {
                let entry = latest.borrow_and_update().clone();
                let _it_is_soon_written_again = put(entry).await;
                tokio::time::sleep(PAUSE / 5).await;
                let _either_way = tokio::time::timeout(HEARTBEAT, latest.changed()).await;
            }
        });
        let subject = format!("$KV.{BUCKET}.{}.*", token(system));
        let source = reading::Source { stream: bucket_stream().name, made: None, subject, news: News::Entry };
        self.background.spawn(source.read(self.context.clone(), 0, self.tell.clone()));
        Ok(revision)
    }

    pub fn update(&self, entry: String) {
        self.entry.send_replace(entry);
    }
}

/// Of two processes that make a stream at the same moment, the server may tell one that its subjects are taken.
/// A server of version 2.9 may also leave one with a stream that is gone, so each first waits for a while of its own.
async fn shared_stream(
    context: &Context,
    config: stream::Config,
) -> Result<stream::Stream, CreateStreamError> {
    let has_lost = |error: &CreateStreamError| {
        let codes = [ErrorCode::STREAM_SUBJECT_OVERLAP, ErrorCode::STREAM_NAME_EXIST];
        matches!(error.kind(), CreateStreamErrorKind::JetStream(own) if codes.contains(&own.error_code()))
    };
    if let Ok(stream) = context.get_stream(&config.name).await {
        return Ok(stream);
    }
    tokio::time::sleep(PAUSE.mul_f64(fastrand::f64())).await;
    match context.get_or_create_stream(config.clone()).await {
        Err(error) if has_lost(&error) => {
            tokio::time::sleep(PAUSE).await;
            context.get_or_create_stream(config).await
        }
        outcome => outcome,
    }
}
