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
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use colloquy::{Error, LoadOptions, MonitorOptions};
use colloquy_transport::site::Site;
pub use log::Log;
pub use report::{check_report, monitor_report};
use routes::Routes;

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
pub struct Studio {
    site: Site,
    routes: Arc<Routes>,
}

impl Studio {
    pub fn open(options: Options) -> Result<Self, Error> {
        let (port, routes) = (options.port, Arc::new(Routes::new(options)?));
        let served = routes.clone();
        let site = Site::open(port, move |request| served.answer(request));
        let site = site.map_err(|why| Error::new(format_args!("cannot listen at port {port}: {why}")))?;
        Ok(Self { site, routes })
    }

    /// With its secret.
    pub fn url(&self) -> &str {
        &self.site.url
    }

    /// The files that have been changed in the page, and not saved.
    pub fn unsaved(&self) -> Vec<String> {
        self.routes.unsaved()
    }
}

/// One request that has panicked must not take the others with it.
fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
