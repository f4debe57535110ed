//! Reads one subject of a stream in order. After any doubt it makes a new consumer, from the position that it has.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::{Context, ErrorCode};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{News, PAUSE, Tell};
use crate::background::within;

/// So many messages of one subject may be in the caller's hands.
const WINDOW: usize = 64;

/// After so long a silence, the server is asked whether it still has the consumer.
const SILENCE: Duration = Duration::from_secs(1);

pub struct Stored {
    pub subject: String,
    pub position: u64,
    pub payload: Vec<u8>,
    /// When the server got it, since 1970.
    pub seconds: f64,
    _room: OwnedSemaphorePermit,
}

pub struct Source {
    pub stream: String,
    /// When the stream must have been made.
    pub made: Option<i64>,
    pub subject: String,
    pub news: fn(Stored) -> News,
}

impl Source {
    pub async fn read(self, context: Context, mut after: u64, tell: Tell) {
        let (room, mut failures) = (Arc::new(Semaphore::new(WINDOW)), 0);
        loop {
            let before = after;
            let Err(why) = self.follow(&context, &mut after, &room, &tell).await else {
                return tell(News::Fatal(
                    "the NATS server has lost its stream; its store must outlive a restart".into(),
                ));
            };
            failures = if after > before { 0 } else { failures + 1 };
            if failures == 5 && self.made.is_some() {
                tell(News::Notice(format!("error: NATS gives no messages: {why}")));
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Returns without an error only if the stream is gone.
    async fn follow(
        &self,
        context: &Context,
        after: &mut u64,
        room: &Arc<Semaphore>,
        tell: &Tell,
    ) -> Result<(), async_nats::Error> {
        let stream = match context.get_stream(&self.stream).await {
            Ok(stream)
                if self.made.is_none_or(|made| {
                    made == stream.cached_info().created.unix_timestamp_nanos() as i64
                }) =>
            {
                stream
            }
            Err(error) if !matches!(error.kind(), GetStreamErrorKind::JetStream(own) if own.error_code() == ErrorCode::STREAM_NOT_FOUND) =>
            {
                return Err(error.into());
            }
            _ => return Ok(()),
        };
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: *after + 1 },
            ack_policy: AckPolicy::None,
            filter_subject: self.subject.clone(),
            inactive_threshold: 60 * SILENCE,
            memory_storage: true,
            ..Default::default()
        };
        let mut consumer = stream.create_consumer(config).await?;
        let (mut messages, mut count) =
            (consumer.stream().max_messages_per_batch(WINDOW).messages().await?, 0);
        loop {
            let Ok(next) = tokio::time::timeout(SILENCE, messages.next()).await else {
                let info = within(2, consumer.info()).await?;
                if info.delivered.consumer_sequence != count || info.num_pending > 0 {
                    return Err("the consumer has stalled".into());
                }
                continue;
            };
            let message = next.ok_or("the consumer has ended")??;
            let (info, permit) = (message.info()?, room.clone().acquire_owned().await?);
            count = Some(count + 1)
                .filter(|next| *next == info.consumer_sequence)
                .ok_or("a message has gone astray")?;
            *after = info.stream_sequence;
            let (subject, payload) = (message.subject.to_string(), message.payload.to_vec());
            let seconds = info.published.unix_timestamp_nanos() as f64 / 1e9;
            tell((self.news)(Stored { subject, position: *after, payload, seconds, _room: permit }));
        }
    }
}
