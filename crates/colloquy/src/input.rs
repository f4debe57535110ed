//! Reads files, up to a stated size.

use std::io::Read;
use std::path::Path;

use crate::Error;

/// The largest contest nets are a few hundred megabytes of PNML.
const MAX_BYTES: u64 = 1 << 30;

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let failed = |error: std::io::Error| Error::in_file(path, format_args!("cannot read it: {error}"));
    let file = std::fs::File::open(path).map_err(failed)?;
    let (size, mut bytes) = (file.metadata().map_err(failed)?.len(), Vec::new());
    if size > MAX_BYTES
        || file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(failed)? as u64 > MAX_BYTES
    {
        return Err(Error::in_file(path, "the file is larger than the limit of 1 GiB"));
    }
    Ok(bytes)
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The names in `std::name`, if that is what the path says.
pub fn standard_module(path: &Path) -> Option<Vec<String>> {
    path.to_str()
        .filter(|text| text.starts_with("std::"))
        .map(|text| text.split("::").map(String::from).collect())
}

pub fn is_source(path: &Path) -> bool {
    extension(path) == "cq" || standard_module(path).is_some()
}
