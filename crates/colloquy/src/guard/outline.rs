//! What can still be told of a message that is cut off or unreadable, so that whoever waits for it gets an error.

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::Value as Json;

#[derive(Default)]
pub struct Outline {
    /// `Null` if it comes after the fault, or not at all.
    pub id: Json,
    pub is_request: bool,
    pub is_response: bool,
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        let _it_is_known_to_be_faulty =
            serde_json::Deserializer::from_slice(bytes).deserialize_map(&mut outline);
        outline
    }
}

impl<'de> Visitor<'de> for &mut Outline {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.is_request |= key == "method";
            self.is_response |= key == "result" || key == "error";
            if key == "id" {
                self.id = map.next_value()?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
