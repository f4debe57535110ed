//! What each token is, as far as the syntax tells. Only the parser knows which words are keywords.

use std::ops::Range;

use crate::{Kind, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Keyword,
    Comment,
    Text,
    Number,
    Type,
    /// The name of a message.
    Act,
    Name,
}

fn of_name(name: &Node) -> Colour {
    let parent = name.parent();
    let is_in = |kinds: &[Kind]| parent.as_ref().is_some_and(|own| kinds.contains(&own.kind()));
    let is_said = || {
        let owner = parent.as_ref().and_then(Node::parent);
        is_in(&[Kind::Phrase])
            && owner.is_some_and(|own| matches!(own.kind(), Kind::Send | Kind::Hear | Kind::Unit))
    };
    match name.tokens().next().unwrap_or_default() {
        "true" | "false" | "self" | "super" if is_in(&[Kind::Path]) => Colour::Keyword,
        _ if is_in(&[Kind::Message, Kind::Event]) || is_said() => Colour::Act,
        word if word.starts_with(char::is_uppercase) => Colour::Type,
        _ => Colour::Name,
    }
}

/// In the order of the text, without spacing and punctuation.
pub fn colours(root: &Node) -> impl Iterator<Item = (Range<usize>, Colour)> {
    root.syntax.descendants_with_tokens().filter_map(rowan::NodeOrToken::into_token).filter_map(|token| {
        let parent = Node { syntax: token.parent()?, file: root.file };
        let colour = match (token.kind(), parent.kind()) {
            (Kind::Comment, _) => Colour::Comment,
            (Kind::Text, _) => Colour::Text,
            (Kind::Number, _) => Colour::Number,
            (Kind::Word | Kind::QuotedName, Kind::Name) => of_name(&parent),
            (Kind::Word, kind) if kind != Kind::Error => Colour::Keyword,
            _ => return None,
        };
        Some((token.text_range().into(), colour))
    })
}
