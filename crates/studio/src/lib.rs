//! The studio, and the reports that are one copy of its page. Both are thin fronts on the library.

mod checking;
mod colouring;
mod files;
mod log;
mod page;
mod report;
mod routes;
mod runs;
mod touring;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use colloquy::{Error, LoadOptions, MonitorOptions};
use colloquy_transport::site::Site;
pub use log::Log;
pub use report::{check_report, monitor_report};

/// Replaces a file, whole or not at all.
pub type Saver = Box<dyn Fn(&Path, &str) -> Result<(), String> + Send + Sync>;

pub struct Options {
    pub file: PathBuf,
    pub loading: LoadOptions,
    /// 0 is any free one.
    pub port: u16,
    /// A trace to step through. It may be growing.
    pub trace: Option<PathBuf>,
    pub log: Option<PathBuf>,
    pub monitoring: MonitorOptions,
    pub save: Saver,
}

/// It serves until it is dropped.
pub struct Studio(Site);

impl Studio {
    pub fn open(options: Options) -> Result<Self, Error> {
        let (port, routes) = (options.port, routes::Routes::new(options)?);
        let site = Site::open(port, move |request| routes.answer(request));
        site.map(Self).map_err(|why| Error::new(format_args!("cannot listen at port {port}: {why}")))
    }

    /// With its secret.
    pub fn url(&self) -> &str {
        &self.0.url
    }
}

/// One request that has panicked must not take the others with it.
fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
