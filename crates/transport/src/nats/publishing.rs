//! Parcels go to the server in waves, and a wave starts once the one before it is stored.
//!
//! A wave has one message for each subject, with a parcel on each line, and no conversation is in two of them. So
//! whichever of its messages a crash lets through, no parcel overtakes one of its subject or its conversation.

use std::collections::{BTreeMap, HashMap};

use async_nats::jetstream::Context;
use futures_util::future::join_all;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{News, PATIENCE_SECONDS, PAUSE, Tell};
use crate::background::within;

const WAVE_BYTES: usize = 128 << 10;

pub struct Parcel {
    pub number: u64,
    pub subject: String,
    pub conversation: Option<String>,
    /// With its line break.
    pub line: String,
}

async fn store(context: &Context, subject: String, lines: String, tell: &Tell) -> (String, u64) {
    for attempt in 0.. {
        let sent = within(PATIENCE_SECONDS, context.publish(subject.clone(), lines.clone().into())).await;
        // A message that was under way when the connection broke is never acknowledged.
        match async { within(1 + attempt.min(PATIENCE_SECONDS), sent?).await }.await {
            Ok(acknowledgement) => return (subject, acknowledgement.sequence),
            Err(why) if attempt == 3 => {
                tell(News::Notice(format!("error: NATS takes no messages, so they wait: {why}")))
            }
            Err(_) => {}
        }
        tokio::time::sleep(PAUSE).await;
    }
    unreachable!("it tries for ever")
}

pub async fn publish(context: Context, mut waiting: UnboundedReceiver<Parcel>, max_bytes: usize, tell: Tell) {
    let mut next = waiting.recv().await;
    while next.is_some() {
        let (mut wave, mut subjects) = (BTreeMap::<String, String>::new(), HashMap::<String, String>::new());
        let (mut bytes, mut last) = (0, 0);
        while let Some(Parcel { number, subject, conversation, line }) = next.take_if(|parcel| {
            let elsewhere = parcel.conversation.as_ref().and_then(|own| subjects.get(own));
            bytes == 0
                || bytes + parcel.line.len() <= WAVE_BYTES.min(max_bytes)
                    && elsewhere.is_none_or(|own| *own == parcel.subject)
        }) {
            subjects.extend(conversation.map(|own| (own, subject.clone())));
            *wave.entry(subject).or_default() += &line;
            (bytes, last, next) = (bytes + line.len(), number, waiting.try_recv().ok());
        }
        let positions =
            join_all(wave.into_iter().map(|(subject, lines)| store(&context, subject, lines, &tell))).await;
        tell(News::Published(last, positions));
        if next.is_none() {
            next = waiting.recv().await;
        }
    }
}
