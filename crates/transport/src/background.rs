//! A thread for tasks, which end when it is dropped.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

pub struct Background(Option<Runtime>);

impl Background {
    pub fn start() -> Result<Self, String> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        runtime.map(|runtime| Self(Some(runtime))).map_err(|error| error.to_string())
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.as_ref().map(|runtime| runtime.spawn(task));
    }

    /// Unlike `block_on`, this may be called from a host's own asynchronous code.
    pub fn wait<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, String>> + Send + 'static,
    ) -> Result<T, String> {
        let (sender, receiver) = std::sync::mpsc::channel();
        self.spawn(async move { _ = sender.send(task.await) });
        receiver.recv().map_err(|error| error.to_string())?
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Gives up after so many seconds.
pub async fn within<T, E: ToString>(
    seconds: u64,
    task: impl IntoFuture<Output = Result<T, E>>,
) -> Result<T, String> {
    match tokio::time::timeout(Duration::from_secs(seconds), task).await {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err(format!("there is no answer within {seconds} s")),
    }
}
