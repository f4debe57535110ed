//! The Model Checking Contest's formula files.

use colloquy_logic::{Formula, Question};
use colloquy_model::pt::{Condition, Names, Net, PlaceId, Sum, TransitionId};

use crate::xml::{self, Element};
use crate::{Result, excerpt, fail};

/// The formulas of a file, each with its `<id>`.
pub fn read(bytes: &[u8], net: &Net) -> Result<Vec<(String, Question<Condition, Sum>)>> {
    let document = xml::parse(bytes, &|| Ok(()))?;
    document.expect_name("property-set")?;
    if document.children.is_empty() {
        return fail(document.line, "the file holds no <property>");
    }
    let reader = Reader { places: Names::of_places(net), transitions: Names::of_transitions(net) };
    // `A X f` is CTL and LTL alike, but they differ at a deadlock; the rest of the file tells which is meant.
    let as_written = document.children.iter().map(|property| reader.property(property, false));
    let questions = as_written.collect::<Result<Vec<_>>>()?;
    if questions.iter().any(|(_, question)| matches!(question, Question::Ltl(_))) {
        return document.children.iter().map(|property| reader.property(property, true)).collect();
    }
    Ok(questions)
}

/// Compares two sums by `<=`, `>=`, `<`, `>`, `==` or `!=`. `None` if the numbers are too large.
pub fn comparison(relation: &str, left: &Sum, right: &Sum) -> Option<Formula<Condition>> {
    let below = Formula::Atom(Condition::at_most(left, right)?);
    let above = Formula::Atom(Condition::at_most(right, left)?);
    Some(match relation {
        "<=" => below,
        ">=" => above,
        "<" => !above,
        ">" => !below,
        "==" => Formula::And(vec![below, above]),
        _ => !Formula::And(vec![below, above]),
    })
}

struct Reader<'a> {
    places: Names<'a, PlaceId>,
    transitions: Names<'a, TransitionId>,
}

fn operands<const N: usize>(element: &Element) -> Result<&[Element; N]> {
    element.children.as_slice().try_into().map_err(|_| {
        element.problem(format!("<{}> takes {N} operand(s), not {}", element.name, element.children.len()))
    })
}

fn part<'a>(element: &'a Element, name: &str) -> Result<&'a Element> {
    element.only(name)?.ok_or_else(|| element.problem(format!("<{}> has no <{name}>", element.name)))
}

fn nodes<Id: Copy>(element: &Element, kind: &str, names: &Names<Id>) -> Result<Vec<Id>> {
    let find = |node: &Element| {
        node.expect_name(kind)?;
        names.find_all(&node.text).map_err(|message| node.problem(message))
    };
    Ok(several(element)?.iter().map(find).collect::<Result<Vec<_>>>()?.concat())
}

fn several(element: &Element) -> Result<&[Element]> {
    match element.children.is_empty() {
        true => fail(element.line, format!("<{}> holds no elements", element.name)),
        false => Ok(&element.children),
    }
}

/// Text beside elements, or inside a constant, would be something meant but not read.
fn check_text(element: &Element) -> Result<()> {
    if !element.text.is_empty()
        && !matches!(element.name.as_str(), "place" | "transition" | "integer-constant")
    {
        return fail(
            element.line,
            format!("<{}> cannot hold the text `{}`", element.name, excerpt(&element.text)),
        );
    }
    element.children.iter().try_for_each(check_text)
}

impl Reader<'_> {
    fn property(&self, property: &Element, prefer_ltl: bool) -> Result<(String, Question<Condition, Sum>)> {
        property.expect_name("property")?;
        check_text(part(property, "formula")?)?;
        let [top] = operands(part(property, "formula")?)?;
        let question = if top.name == "place-bound" {
            Question::Bound(Sum::of(nodes(top, "place", &self.places)?))
        } else {
            let formula = self.formula(top)?;
            let linear = prefer_ltl.then(|| Question::linear(&formula).ok()).flatten();
            linear.map_or_else(|| Question::of(&formula), Ok).map_err(|message| top.problem(message))?
        };
        Ok((part(property, "id")?.text.clone(), question))
    }

    fn operand(&self, element: &Element) -> Result<Box<Formula<Condition>>> {
        let [only] = operands(element)?;
        self.formula(only).map(Box::new)
    }

    fn formula(&self, element: &Element) -> Result<Formula<Condition>> {
        let all = || several(element)?.iter().map(|child| self.formula(child)).collect::<Result<_>>();
        Ok(match element.name.as_str() {
            "true" => Formula::Bool(true),
            "false" => Formula::Bool(false),
            "deadlock" => Formula::Atom(Condition::Deadlock),
            "is-fireable" => {
                Formula::Atom(Condition::Fireable(nodes(element, "transition", &self.transitions)?))
            }
            "negation" => !*self.operand(element)?,
            "conjunction" => Formula::And(all()?),
            "disjunction" => Formula::Or(all()?),
            "all-paths" => Formula::All(self.operand(element)?),
            "exists-path" => Formula::Exists(self.operand(element)?),
            "next" => Formula::Next(self.operand(element)?),
            "finally" => Formula::Finally(self.operand(element)?),
            "globally" => Formula::Globally(self.operand(element)?),
            "until" => {
                operands::<2>(element)?;
                Formula::Until(
                    self.operand(part(element, "before")?)?,
                    self.operand(part(element, "reach")?)?,
                )
            }
            "integer-le" | "integer-lt" | "integer-ge" | "integer-gt" | "integer-eq" | "integer-ne" => {
                self.comparison(element)?
            }
            other => return fail(element.line, format!("<{other}> is not supported in a formula")),
        })
    }

    fn comparison(&self, element: &Element) -> Result<Formula<Condition>> {
        let [left, right] = operands(element)?;
        let relation = match element.name.as_str() {
            "integer-le" => "<=",
            "integer-ge" => ">=",
            "integer-lt" => "<",
            "integer-gt" => ">",
            "integer-eq" => "==",
            _ => "!=",
        };
        comparison(relation, &self.sum(left)?, &self.sum(right)?)
            .ok_or_else(|| element.problem("the numbers are too large"))
    }

    fn sum(&self, element: &Element) -> Result<Sum> {
        match element.name.as_str() {
            "tokens-count" => Ok(Sum::of(nodes(element, "place", &self.places)?)),
            "integer-constant" => (element.text.parse().map(Sum::constant))
                .map_err(|_| element.problem(format!("`{}` is not a whole number", excerpt(&element.text)))),
            other => fail(element.line, format!("<{other}> is not supported as a number")),
        }
    }
}
