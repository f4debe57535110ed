//! A thread for tasks, which end when it is dropped.

use std::time::Duration;

use async_task::Runnable;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

pub struct Background {
    tasks: Handle,
    _ends_the_thread: oneshot::Sender<()>,
}

impl Background {
    pub fn start() -> Result<Self, String> {
        Self::on(std::thread::Builder::new())
    }

    pub fn with_stack(bytes: usize) -> Result<Self, String> {
        Self::on(std::thread::Builder::new().stack_size(bytes))
    }

    fn on(thread: std::thread::Builder) -> Result<Self, String> {
        let runtime =
            Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
        let (tasks, (_ends_the_thread, end)) = (runtime.handle().clone(), oneshot::channel());
        let thread = thread.spawn(move || {
            let _is_dropped = runtime.block_on(end);
            runtime.shutdown_background();
        });
        thread.map(|_| Self { tasks, _ends_the_thread }).map_err(|error| error.to_string())
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    pub fn tasks(&self) -> Handle {
        self.tasks.clone()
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

/// The task goes on in whichever thread wakes it, so that it can wait for the sockets of several, and none has to
/// wake another.
pub async fn roaming(task: impl Future<Output = ()> + Send + 'static) {
    let home = Handle::current();
    let (first, end) = async_task::spawn(task, move |turn: Runnable| {
        Handle::try_current().as_ref().unwrap_or(&home).spawn(async move { turn.run() });
    });
    first.run();
    end.fallible().await;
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
