//! Gives a parsed formula its meaning on a place/transition net.

use colloquy_logic::{Formula, Question};
use colloquy_model::diagnostic::{Diagnostic, FileId};
use colloquy_model::pt::{Condition, Names, Net, PlaceId, Sum, TransitionId};
use colloquy_syntax::{Kind, Literal, Node, literal};

type Result<T> = std::result::Result<T, Diagnostic>;

pub struct Lowering<'a> {
    places: Names<'a, PlaceId>,
    transitions: Names<'a, TransitionId>,
    pub warnings: Vec<Diagnostic>,
}

fn fail<T>(node: &Node, message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::error(node.span(), message))
}

fn clash(node: &Node, name: &str, more_help: &str) -> Diagnostic {
    Diagnostic::error(node.span(), format!("the net has a place called `{name}`"))
        .help(format!("put the place in backticks{more_help}"))
}

/// The arguments, if this is a call of the function.
fn call_of(node: &Node, function: &str) -> Option<Vec<Node>> {
    (node.kind() == Kind::Call && node.part(0).is_keyword(function)).then(|| node.listed(Kind::Args))
}

/// Names such as `idle.0` parse as fields.
fn dotted_name(node: &Node) -> Option<String> {
    match node.kind() {
        Kind::Field => Some(format!("{}.{}", dotted_name(&node.part(0))?, node.part(1).word())),
        _ => node.simple_name(),
    }
}

fn find<Id: Copy>(names: &Names<Id>, node: &Node, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Id>> {
    let Some(name) = dotted_name(node) else {
        return fail(node, "expected a name; put an unusual one in `backticks`");
    };
    warnings.extend(names.confusion(&name).map(|message| Diagnostic::warning(node.span(), message)));
    names.find_all(&name).or_else(|message| fail(node, message))
}

impl<'a> Lowering<'a> {
    pub fn new(net: &'a Net) -> Self {
        Self { places: Names::of_places(net), transitions: Names::of_transitions(net), warnings: Vec::new() }
    }

    pub fn question(&mut self, text: &str) -> Result<Question<Condition, Sum>> {
        let parsed = colloquy_syntax::parse_formula(text, FileId(0));
        if let Some(error) = parsed.errors.into_iter().next() {
            return Err(error);
        }
        let top = parsed.root.part(0).unwrapped();
        self.warnings.extend(colloquy_syntax::formula_warnings(&top));
        match call_of(&top, "bound").as_deref() {
            Some([sum]) => {
                let total = self.sum(sum)?;
                self.expect_a_place(sum, [&total])?;
                Ok(Question::Bound(total))
            }
            Some(_) => fail(&top, "`bound` takes one sum of places, as in `bound(a + b)`"),
            None => Question::of(&self.formula(&top)?).or_else(|message| fail(&top, message)),
        }
    }

    fn formula(&mut self, node: &Node) -> Result<Formula<Condition>> {
        let node = &node.unwrapped();
        if let Some(operator) = colloquy_syntax::connective(node) {
            let operands = node.children().map(|operand| self.formula(&operand)).collect::<Result<_>>()?;
            return Ok(Formula::apply(operator, operands));
        }
        if let Some(transitions) = call_of(node, "fireable").filter(|transitions| !transitions.is_empty()) {
            let transitions = transitions.iter().map(|name| self.transition(name));
            return Ok(Formula::Atom(Condition::Fireable(transitions.collect::<Result<Vec<_>>>()?.concat())));
        }
        match node.kind() {
            Kind::Path if let Some(other) = self.hidden_constant(node) => {
                Err(clash(node, &node.text(), other))
            }
            Kind::Path if node.is_keyword("true") => Ok(Formula::Bool(true)),
            Kind::Path if node.is_keyword("false") => Ok(Formula::Bool(false)),
            Kind::Path if node.is_keyword("deadlock") => Ok(Formula::Atom(Condition::Deadlock)),
            Kind::Path | Kind::Field => {
                Ok(Formula::Atom(Condition::NotNegative(Sum { constant: -1, ..Sum::of(self.place(node)?) })))
            }
            Kind::Binary if matches!(node.word(), "==" | "!=" | "<" | "<=" | ">" | ">=") => {
                let (left, right) = (self.sum(&node.part(0))?, self.sum(&node.part(1))?);
                self.expect_a_place(node, [&left, &right])?;
                let comparison = colloquy_formats::contest::comparison(node.word(), &left, &right);
                comparison.map_or_else(|| fail(node, "the numbers are too large"), Ok)
            }
            _ => self.expected(node, "a place, a comparison, `fireable(...)` or `deadlock`"),
        }
    }

    /// Other tools put a place's name in quotes.
    fn expected<T>(&self, node: &Node, what: &str) -> Result<T> {
        match node.text().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(name) if self.places.knows(name) => Err(clash(node, name, "")),
            _ => fail(node, format!("expected {what}")),
        }
    }

    /// If a place has the name of this constant, another way to write the constant.
    fn hidden_constant(&self, node: &Node) -> Option<&'static str> {
        let others = [
            ("deadlock", "; for a dead state, write `!EX true`"),
            ("true", "; for the constant, write `0 == 0`"),
            ("false", "; for the constant, write `0 != 0`"),
        ];
        let is_hidden = |word| node.is_keyword(word) && self.places.knows(word);
        others.into_iter().find(|(word, _)| is_hidden(*word)).map(|(_, other)| other)
    }

    /// Some tools number their places. Where there are only numbers, one of those must have been meant.
    fn expect_a_place<const N: usize>(&self, node: &Node, sums: [&Sum; N]) -> Result<()> {
        let is_place = |own: &Node| own.kind() == Kind::Literal && self.places.knows(own.word());
        let is_constant = sums.iter().all(|sum| sum.terms.is_empty());
        node.descendants()
            .filter(|_| is_constant)
            .find(is_place)
            .map_or(Ok(()), |own| Err(clash(&own, own.word(), "")))
    }

    /// One whose name is in the text, where it would be read as a difference.
    fn hyphenated_place(&self, text: &str) -> Option<String> {
        const MOST_HYPHENS: usize = 8;
        text.split([' ', '+', '*', '(', ')']).find_map(|word| {
            let parts = Vec::from_iter(word.split('-'));
            let runs = (2..=MOST_HYPHENS + 1).flat_map(|length| parts.windows(length));
            runs.map(|run| run.join("-")).find(|name| self.places.knows(name))
        })
    }

    fn place(&mut self, node: &Node) -> Result<Vec<PlaceId>> {
        find(&self.places, node, &mut self.warnings).map_err(|error| {
            match dotted_name(node).filter(|name| self.transitions.find_all(name).is_ok()) {
                Some(name) => {
                    Diagnostic::error(node.span(), format!("`{name}` is a transition, not a place"))
                        .help(format!("to say that it is enabled, write `fireable({})`", node.text()))
                }
                None => error,
            }
        })
    }

    fn transition(&mut self, node: &Node) -> Result<Vec<TransitionId>> {
        match dotted_name(node).filter(|name| self.places.knows(name) && !self.transitions.knows(name)) {
            Some(name) => fail(node, format!("`{name}` is a place, not a transition")),
            None => find(&self.transitions, node, &mut self.warnings),
        }
    }

    fn sum(&mut self, node: &Node) -> Result<Sum> {
        let node = &node.unwrapped();
        let checked = |sum: Option<Sum>| sum.map_or_else(|| fail(node, "the numbers are too large"), Ok);
        match (node.kind(), node.word()) {
            (Kind::Literal, token) => match literal(token) {
                Ok(Literal::Int(number)) => checked(Sum::default().plus(1, &Sum::constant(number))),
                _ => self.expected(node, "a whole number"),
            },
            (Kind::Path | Kind::Field, _) => Ok(Sum::of(self.place(node)?)),
            (Kind::Unary, "-") => checked(Sum::default().plus(-1, &self.sum(&node.part(0))?)),
            (Kind::Binary, "+" | "-" | "*") => {
                if let Some(name) = self.hyphenated_place(&node.text()) {
                    return Err(clash(node, &name, ", or spaces around the `-`"));
                }
                let mut total = self.sum(&node.part(0))?;
                for (operator, operand) in node.tokens().zip(node.children().skip(1)) {
                    let term = self.sum(&operand)?;
                    total = checked(match operator {
                        "+" => total.plus(1, &term),
                        "-" => total.plus(-1, &term),
                        "*" if term.terms.is_empty() => Sum::default().plus(term.constant, &total),
                        "*" if total.terms.is_empty() => Sum::default().plus(total.constant, &term),
                        _ => {
                            return fail(
                                node,
                                "places can only be added, subtracted and multiplied by numbers",
                            );
                        }
                    })?;
                }
                Ok(total)
            }
            _ => fail(node, "expected a sum of places and whole numbers"),
        }
    }
}
