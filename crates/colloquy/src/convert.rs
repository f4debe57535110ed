//! `convert`: messages from one format to another.

use std::path::Path;

use colloquy_formats::messages::Format;

use crate::error::located;
use crate::{Error, Export, input};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageFormat {
    /// FIPA ACL's string form.
    Acl,
    AclXml,
    Kqml,
    /// The events of a trace.
    Json,
}

impl MessageFormat {
    fn format(self) -> Format {
        match self {
            Self::Acl => Format::Acl,
            Self::AclXml => Format::AclXml,
            Self::Kqml => Format::Kqml,
            Self::Json => Format::Json,
        }
    }
}

/// All the messages of a file, in another format. Converting them back gives the same messages.
pub fn convert(path: impl AsRef<Path>, from: MessageFormat, to: MessageFormat) -> Result<Export, Error> {
    let (path, bytes) = (path.as_ref(), input::read(path.as_ref())?);
    let read = colloquy_formats::decode(&bytes).and_then(|text| from.format().read_all(&text));
    let (messages, warnings) = read.map_err(|problem| Error::at_line(path, problem))?;
    if messages.is_empty() {
        return Err(Error::in_file(path, "the file holds no message"));
    }
    let warnings = warnings.iter().map(|problem| format!("warning: {}", located(path, problem))).collect();
    Ok(Export { text: to.format().write_all(&messages), warnings })
}
