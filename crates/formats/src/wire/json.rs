//! A message as a tree that borrows its texts. A guard reads one while a call waits, so no key is copied or hashed.

use colloquy_model::meaning::Datum;
use compact_str::{CompactString, ToCompactString};
use serde_json_borrow::Map;
pub use serde_json_borrow::Value as Json;

pub static NULL: Json = Json::Null;

/// An error is the column at which the bytes turn out to be no object.
pub fn object(bytes: &[u8]) -> Result<Map<'_>, usize> {
    match serde_json::from_slice(bytes).map_err(|error| error.column())? {
        Json::Object(all) => Ok(all),
        _ => Err(1),
    }
}

pub fn members<'j>(all: impl IntoIterator<Item = (&'j str, Json<'j>)>) -> Json<'j> {
    Json::Object(all.into_iter().collect())
}

/// In place of the tree's own `get`, which takes the first of several members with one key. The SDKs take the last.
pub trait Members: Sized {
    fn member(&self, key: &str) -> Option<&Self>;

    /// `Null` if it has none.
    fn at(&self, key: &str) -> &Self;

    fn is_true(&self) -> bool;

    /// An object or an array is its JSON text.
    fn datum(&self) -> Datum;

    fn text(&self) -> CompactString;
}

impl Members for Json<'_> {
    fn member(&self, key: &str) -> Option<&Self> {
        let all = self.as_object()?;
        let mut entries = (0..all.len()).rev().filter_map(|at| all.get_key_value_at(at));
        entries.find(|(own, _)| *own == key).map(|(_, value)| value)
    }

    fn at(&self, key: &str) -> &Self {
        self.member(key).unwrap_or(&NULL)
    }

    fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    fn datum(&self) -> Datum {
        match self {
            Self::Null => Datum::Text("".into()),
            Self::Bool(holds) => Datum::Bool(*holds),
            Self::Str(text) => Datum::Text(text.as_ref().into()),
            _ if let Some(whole) = self.as_i64() => Datum::Int(whole),
            _ if let Some(float) = self.as_f64().filter(|_| self.is_f64()) => Datum::number(float),
            _ => {
                let mut json = serde_json::Value::from(self);
                json.sort_all_objects();
                Datum::Text(json.to_compact_string())
            }
        }
    }

    fn text(&self) -> CompactString {
        self.datum().into_text()
    }
}

/// As `Members::datum`, for a tree that owns its texts.
pub fn datum(json: &serde_json::Value) -> Datum {
    Json::from(json).datum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_read_as_by_a_tree_that_owns_its_texts() {
        let text = r#"{"id": 1, "a": {"y": [2.5, "\n"], "x": 1, "x": 3}, "\u0069d": -2, "big": 18446744073709551615,
            "round": 2.0, "small": 1e-3, "zero": -0, "yes": true, "none": 1, "none": null, "name": "\u00e9"}"#;
        let (own, plain) =
            (Json::Object(object(text.as_bytes()).unwrap()), text.parse::<serde_json::Value>().unwrap());
        for key in plain.as_object().unwrap().keys().map(String::as_str).chain(["missing"]) {
            assert_eq!(own.at(key).datum(), datum(&plain[key]), "{key}");
        }
        let texts = ["id", "a", "big", "round", "none", "name"].map(|key| own.at(key).text());
        assert_eq!(texts, ["-2", r#"{"x":3,"y":[2.5,"\n"]}"#, "18446744073709551615", "2", "", "é"]);
    }

    #[test]
    fn an_id_is_the_same_when_a_peer_gives_it_back_in_its_shortest_form() {
        let ids = object(br#"{"sent": 0.914941302322896884, "back": 0.9149413023228968}"#)
            .map(Json::Object)
            .unwrap();
        assert_eq!(ids.at("sent").datum(), ids.at("back").datum());
    }

    #[test]
    fn only_a_whole_object_is_a_message() {
        let deep = format!("{{\"a\":{}{}}}", "[".repeat(200), "]".repeat(200));
        for bytes in [&b"[{}]"[..], b"1", b"", b"{} {}", b"{\"a\":", b"{\"a\":\"\xff\"}", deep.as_bytes()] {
            assert!(object(bytes).is_err(), "{}", bytes.escape_ascii());
        }
    }
}
