//! A syntax tree as its readers see it: nodes with kinds, children and spans.

use colloquy_model::diagnostic::{FileId, Span};

use crate::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Colloquy {}

impl rowan::Language for Colloquy {
    type Kind = Kind;

    fn kind_from_raw(raw: rowan::SyntaxKind) -> Kind {
        Kind::ALL[usize::from(raw.0)]
    }

    fn kind_to_raw(kind: Kind) -> rowan::SyntaxKind {
        rowan::SyntaxKind(kind as u16)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) syntax: rowan::SyntaxNode<Colloquy>,
    pub(crate) file: FileId,
}

impl Node {
    pub fn kind(&self) -> Kind {
        self.syntax.kind()
    }

    pub fn span(&self) -> Span {
        let range = self.syntax.text_range();
        Span { file: self.file, start: range.start().into(), end: range.end().into() }
    }

    pub fn text(&self) -> String {
        self.syntax.to_string()
    }

    pub fn children(&self) -> impl Iterator<Item = Node> + use<> {
        let file = self.file;
        self.syntax.children().map(move |syntax| Node { syntax, file })
    }

    pub fn parent(&self) -> Option<Node> {
        self.syntax.parent().map(|syntax| Node { syntax, file: self.file })
    }

    /// This node and all below it.
    pub fn descendants(&self) -> impl Iterator<Item = Node> + use<> {
        let file = self.file;
        self.syntax.descendants().map(move |syntax| Node { syntax, file })
    }

    pub fn all(&self, kind: Kind) -> Vec<Node> {
        self.children().filter(|child| child.kind() == kind).collect()
    }

    pub fn child(&self, kind: Kind) -> Option<Node> {
        self.children().find(|child| child.kind() == kind)
    }

    /// A child that the grammar always provides, if only as an `Error`.
    pub fn part(&self, index: usize) -> Node {
        self.children().nth(index).expect("the parser fills every required position")
    }

    /// What an optional wrapper such as `Guard` or `Annotation` holds.
    pub fn inside(&self, wrapper: Kind) -> Option<Node> {
        self.child(wrapper).map(|wrapper| wrapper.part(0))
    }

    /// The children of an optional list such as `Params` or `Args`.
    pub fn listed(&self, list: Kind) -> Vec<Node> {
        self.child(list).map(|list| list.children().collect()).unwrap_or_default()
    }

    /// The node's own keywords and punctuation, in order.
    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        let tokens = self.syntax.green().children().filter_map(rowan::NodeOrToken::into_token);
        tokens.filter(|token| !Kind::ALL[usize::from(token.kind().0)].is_trivia()).map(|token| token.text())
    }

    pub fn has_token(&self, text: &str) -> bool {
        self.tokens().any(|token| token == text)
    }

    /// The first token, without backticks. For a `Name`, the name.
    pub fn word(&self) -> &str {
        self.tokens().next().unwrap_or("").trim_matches('`')
    }

    /// The name, if this is a `Path` with a single one.
    pub fn simple_name(&self) -> Option<String> {
        let mut names = (self.kind() == Kind::Path).then(|| self.children())?;
        let first = names.next().filter(|name| name.kind() == Kind::Name)?;
        names.next().is_none().then(|| first.word().to_owned())
    }

    /// Whether this is the keyword, written without backticks.
    pub fn is_keyword(&self, keyword: &str) -> bool {
        self.kind() == Kind::Path && self.syntax.text() == keyword
    }

    /// The node without the parentheses around it.
    pub fn unwrapped(&self) -> Node {
        let is_wrapper = self.kind() == Kind::Tuple && !self.has_token(",");
        is_wrapper
            .then(|| self.children().next())
            .flatten()
            .map_or_else(|| self.clone(), |inner| inner.unwrapped())
    }

    /// Whether a node of this kind occurs here or below.
    pub fn contains(&self, kind: Kind) -> bool {
        self.contains_any(&[kind])
    }

    pub fn contains_any(&self, kinds: &[Kind]) -> bool {
        fn search(node: &rowan::GreenNodeData, kinds: &[Kind]) -> bool {
            kinds.iter().any(|kind| node.kind().0 == *kind as u16)
                || node.children().filter_map(rowan::NodeOrToken::into_node).any(|child| search(child, kinds))
        }
        search(self.syntax.green(), kinds)
    }
}

/// The operator, if the node is a Boolean or temporal one whose children are its operands.
pub fn connective(node: &Node) -> Option<&str> {
    let operator = node.word();
    let is_boolean =
        matches!((node.kind(), operator), (Kind::Unary, "!") | (Kind::Binary, "&&" | "||" | "->"));
    (is_boolean || node.kind() == Kind::Temporal).then_some(operator)
}
