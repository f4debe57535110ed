//! A guard's trace. A secret is replaced by a token that is equal wherever the secret is, so rules still apply to it.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use colloquy_model::meaning::folded;
use serde_json::{Value as Json, json};

use crate::Error;

/// A key that ends so has a credential.
const SECRET_ENDINGS: [&str; 15] = [
    "password",
    "passwd",
    "pwd",
    "accesskey",
    "jwt",
    "auth",
    "passphrase",
    "secret",
    "apikey",
    "privatekey",
    "secretkey",
    "authorization",
    "credential",
    "cookie",
    "token",
];
const HARMLESS_KEYS: [&str; 3] = ["progresstoken", "pagetoken", "nextpagetoken"];

/// Its key is new in each process and is written nowhere, so a secret cannot be guessed from its token.
static DISGUISE: LazyLock<RandomState> = LazyLock::new(RandomState::new);

pub struct Recording {
    path: PathBuf,
    file: BufWriter<File>,
    /// Each is the last keys of a path.
    chosen: Vec<Vec<String>>,
    is_empty: bool,
}

fn disguised(secret: &str) -> String {
    format!("redacted-{:016x}", DISGUISE.hash_one(secret))
}

/// A plural with a number, such as `max_tokens`, is a count.
fn is_credential(key: &str, value: &Json) -> bool {
    let key = key.strip_suffix('s').filter(|_| !value.is_number()).unwrap_or(key);
    SECRET_ENDINGS.iter().any(|own| key.ends_with(own)) && !HARMLESS_KEYS.contains(&key)
}

impl Recording {
    /// An earlier trace is never written over.
    pub fn create(path: &Path, redact: &[String]) -> Result<Self, Error> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options
            .append(true)
            .create(true)
            .open(path)
            .map_err(|error| Error::in_file(path, format_args!("cannot write it: {error}")))?;
        if file.metadata().is_ok_and(|own| own.is_file() && own.len() > 0) {
            return Err(Error::in_file(
                path,
                "this trace exists; choose another name, or give --trace a folder to get a new file each time",
            ));
        }
        let chosen =
            redact.iter().map(|path| path.split('.').map(|key| folded(key).into()).collect()).collect();
        Ok(Self { path: path.into(), file: BufWriter::with_capacity(1 << 16, file), chosen, is_empty: true })
    }

    /// Whoever has a session's id can act in it.
    pub fn header(name: &str, value: &str) -> String {
        if name == "mcp-session-id" { disguised(value) } else { value.into() }
    }

    fn redacted(&self, json: &Json, path: &mut Vec<String>) -> Json {
        match json {
            _ if path.last().is_some_and(|key| is_credential(key, json))
                || self.chosen.iter().any(|own| path.ends_with(own)) =>
            {
                let mut value = json.clone();
                value.sort_all_objects();
                disguised(&value.to_string()).into()
            }
            Json::Array(items) => items.iter().map(|item| self.redacted(item, path)).collect(),
            // Tools give their results as JSON within a text. Each level doubles the escapes, so this ends soon.
            Json::String(text)
                if text.trim_start().starts_with(['{', '['])
                    && let Ok(inner) = serde_json::from_str::<Json>(text) =>
            {
                Some(self.redacted(&inner, path))
                    .filter(|own| *own != inner)
                    .map_or_else(|| json.clone(), |own| own.to_string().into())
            }
            Json::Object(all) => {
                let label = json["name"].as_str().or(json["key"].as_str());
                let entry = |(key, value): (&String, &Json)| {
                    path.push(folded(label.filter(|_| key == "value").unwrap_or(key)).into());
                    let value = self.redacted(value, path);
                    path.pop();
                    (key.clone(), value)
                };
                all.iter().map(entry).collect()
            }
            _ => json.clone(),
        }
    }

    fn explained(&self, outcome: std::io::Result<()>) -> Result<(), String> {
        outcome.map_err(|error| format!("cannot write {}: {error}", self.path.display()))
    }

    pub fn write(
        &mut self,
        line: &Json,
        time: SystemTime,
        is_refused: bool,
        is_urgent: bool,
    ) -> Result<(), String> {
        let mut own = json!({"guard": colloquy_formats::wire::VERSION, "time": humantime::format_rfc3339_micros(time).to_string()});
        for (key, value) in line.as_object().into_iter().flatten() {
            own[key] = if key == "message" { self.redacted(value, &mut Vec::new()) } else { value.clone() };
        }
        if std::mem::take(&mut self.is_empty) {
            own["first"] = true.into();
        }
        if is_refused {
            own["refused"] = true.into();
        }
        let outcome = self.file.write_all(format!("{own}\n").as_bytes());
        self.explained(outcome).and_then(|()| if is_urgent { self.flush() } else { Ok(()) })
    }

    pub fn flush(&mut self) -> Result<(), String> {
        let outcome = self.file.flush();
        self.explained(outcome)
    }
}
