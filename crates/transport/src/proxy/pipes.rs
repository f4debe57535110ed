//! Stands between this process's standard streams and those of a child, with one message on each line.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Court, Ruling, Side, Sight, locked};
use crate::web::MAX_MESSAGE_BYTES;

/// For how long a server may go on once its input is closed.
const GRACE: Duration = Duration::from_secs(5);

/// `None` once it is closed.
type Outlet = Arc<Mutex<Option<Box<dyn Write + Send>>>>;

/// Dropping it ends the server.
pub struct PipeProxy {
    child: Arc<Mutex<Child>>,
    to_server: Outlet,
}

fn write(outlet: &Outlet, bytes: &[u8]) -> io::Result<()> {
    locked(outlet).as_mut().map_or(Ok(()), |own| own.write_all(bytes).and_then(|()| own.flush()))
}

fn pump(input: impl Read, court: &Court, from: Side, [onward, back]: [&Outlet; 2]) -> io::Result<()> {
    let (mut input, mut rest_passes) = (BufReader::with_capacity(1 << 16, input), None);
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let (is_cut, line) =
            (line.len() == MAX_MESSAGE_BYTES && !line.ends_with(b"\n"), super::Bytes::from(line));
        let ruling = match rest_passes {
            Some(true) => Ruling::Pass,
            Some(false) => Ruling::Drop,
            None if line.trim_ascii().is_empty() && !is_cut => Ruling::Pass,
            None => {
                let sight = if is_cut { Sight::TooLarge(line.clone()) } else { Sight::Message(line.clone()) };
                court.show(from, sight, None)
            }
        };
        rest_passes = is_cut.then_some(matches!(ruling, Ruling::Pass));
        match ruling {
            Ruling::Pass => write(onward, &line)?,
            Ruling::Replace(text) => write(onward, (text + "\n").as_bytes())?,
            Ruling::Answer(text) => write(back, (text + "\n").as_bytes())?,
            Ruling::Drop => {}
        }
        court.catch_up();
    }
}

/// Why it has ended, unless it has done so of itself and without an error.
fn end(child: &Mutex<Child>) -> Option<String> {
    let deadline = Instant::now() + GRACE;
    loop {
        let ended = locked(child).try_wait();
        match ended {
            Ok(Some(status)) => return (!status.success()).then(|| status.to_string()),
            Ok(None) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(5)),
            Ok(None) => locked(child).kill().ok()?,
            Err(error) => return Some(error.to_string()),
        }
    }
}

impl PipeProxy {
    pub fn start(program: &OsString, arguments: &[OsString], court: Court) -> io::Result<Self> {
        let mut child =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let [to_server, to_client] = [Box::new(input) as Box<dyn Write + Send>, Box::new(io::stdout())]
            .map(|own| Arc::new(Mutex::new(Some(own))));
        let child = Arc::new(Mutex::new(child));
        for from in [Side::Client, Side::Server]
            .into_iter()
            .zip([Box::new(io::stdin()) as Box<dyn Read + Send>, Box::new(output)])
        {
            let (child, court, to_server, to_client) =
                (child.clone(), court.clone(), to_server.clone(), to_client.clone());
            std::thread::Builder::new().stack_size(court.stack_bytes).spawn(move || {
                let (side, input) = from;
                let outlets =
                    if side == Side::Client { [&to_server, &to_client] } else { [&to_client, &to_server] };
                let _either_way_it_is_over = pump(input, &court, side, outlets);
                if let Ok(mut open) = to_server
                    .try_lock()
                    .or_else(|_| if side == Side::Client { Ok(locked(&to_server)) } else { Err(()) })
                {
                    open.take();
                }
                let trouble = end(&child);
                // The server's last words come first, unless a process of its own holds its output open.
                if side == Side::Client {
                    std::thread::sleep(GRACE);
                }
                court.show(Side::Server, Sight::Ended(trouble), None);
            })?;
        }
        Ok(Self { child, to_server })
    }
}

impl Drop for PipeProxy {
    fn drop(&mut self) {
        self.to_server.try_lock().map(|mut open| open.take()).ok();
        end(&self.child);
    }
}
