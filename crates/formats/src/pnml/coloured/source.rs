//! A symmetric net as a system in the language, with its colours on the tokens. A colour is its position in its sort.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::sorts::{Declarations, Sort};
use super::terms::{Bag, Colour, Guard};
use super::{Place, Transition};
use crate::builder::Namer;
use crate::source::{ending, quoted, times, transition};

/// Operations on multisets, by their names.
const HELPERS: [(&str, &str); 2] = [
    (
        "bag_sum",
        "fn bag_sum<T>(bags: List<List<T>>) -> List<T> {\n  var all: List<T> = []\n  for bag in bags { all = all + bag }\n  all\n}\n\n",
    ),
    (
        "bag_minus",
        "fn bag_minus<T>(bag: List<T>, gone: List<T>) -> List<T> {\n  var left = bag\n  for item in gone {\n    \
         let found = [at for at in 0..left.len - 1 when left[at] == item]\n    \
         if !found.is_empty { left = left.remove(found[0]) }\n  }\n  left\n}\n\n",
    ),
];

struct Writer<'w> {
    known: &'w Declarations<'w>,
    variables: Vec<String>,
    /// The name of a variable that nothing else has.
    spare: String,
}

fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts).join(separator)
}

fn parts_of(sort: &Sort) -> &[Sort] {
    if let Sort::Product(parts) = sort { parts } else { &[] }
}

impl Writer<'_> {
    fn sort(&self, sort: &Sort) -> String {
        match sort {
            Sort::Product(parts) => format!("({})", joined(parts.iter().map(|part| self.sort(part)), ", ")),
            _ => format!("0..{}", self.known.size(sort) - 1),
        }
    }

    fn constant(&self, colour: u64, sort: &Sort) -> String {
        let Sort::Product(parts) = sort else { return colour.to_string() };
        let below = |at: usize| parts[at + 1..].iter().map(|part| self.known.size(part)).product::<u64>();
        let digit = |(at, part)| self.constant(colour / below(at) % self.known.size(part), part);
        format!("({})", joined(parts.iter().enumerate().map(digit), ", "))
    }

    /// The sort matters only for constant tuples, which no guard has.
    fn colour(&self, colour: &Colour, sort: &Sort) -> String {
        match colour {
            Colour::Constant(own) => self.constant(*own, sort),
            Colour::Variable(at) => self.variables[*at].clone(),
            Colour::Shifted(inner, by, size) => format!("({} + {by}) % {size}", self.colour(inner, sort)),
            Colour::Tuple(parts) => {
                let sorts = parts_of(sort).iter().chain(std::iter::repeat(&Sort::Dot));
                format!(
                    "({})",
                    joined(parts.iter().zip(sorts).map(|((part, _), sort)| self.colour(part, sort)), ", ")
                )
            }
        }
    }

    /// The list of all that the parts' lists can be combined to.
    fn product(&self, lists: Vec<String>) -> String {
        let names = Vec::from_iter((1..=lists.len()).map(|at| format!("{}_{at}", self.spare)));
        let inner = format!("[({})]", names.join(", "));
        names
            .iter()
            .zip(lists)
            .rfold(inner, |inner, (name, list)| format!("bag_sum([{inner} for {name} in {list}])"))
    }

    fn all(&self, sort: &Sort) -> String {
        match sort {
            Sort::Product(parts) => self.product(parts.iter().map(|part| self.all(part)).collect()),
            _ => self.sort(sort),
        }
    }

    fn list(&self, bag: &Bag, sort: &Sort) -> String {
        match bag {
            Bag::One(colour) => format!("[{}]", self.colour(colour, sort)),
            Bag::Each(_) => self.all(sort),
            Bag::Times(1, inner) => self.list(inner, sort),
            Bag::Times(count, inner) => format!("bag_sum([{} for _ in 1..{count}])", self.list(inner, sort)),
            Bag::Sum(parts) if parts.is_empty() => "[]".into(),
            Bag::Sum(parts) if parts.len() == 1 => self.list(&parts[0], sort),
            Bag::Sum(parts) => {
                let lists = parts.iter().map(|part| self.list(part, sort));
                joined(
                    lists.map(|list| if list.starts_with("0..") { format!("({list})") } else { list }),
                    " + ",
                )
            }
            Bag::Difference(sides) => {
                format!("bag_minus({})", joined(sides.iter().map(|side| self.list(side, sort)), ", "))
            }
            Bag::Product(parts) => self.product(
                parts.iter().zip(parts_of(sort)).map(|((part, _), sort)| self.list(part, sort)).collect(),
            ),
        }
    }

    fn guard(&self, guard: &Guard) -> Result<String, String> {
        let is_tuple = |colour: &Colour| match colour {
            Colour::Variable(at) => matches!(self.known.variables[*at].1, Sort::Product(_)),
            other => matches!(other, Colour::Tuple(_)),
        };
        Ok(match guard {
            Guard::Not(inner) => format!("!({})", self.guard(inner)?),
            Guard::All(parts) if parts.is_empty() => "true".into(),
            Guard::All(parts) => {
                parts.iter().map(|part| self.guard(part)).collect::<Result<Vec<_>, _>>()?.join(" && ")
            }
            Guard::Compare(sides, allowed) => {
                let operator = match allowed {
                    [Ordering::Equal] => "==",
                    [Ordering::Less, Ordering::Greater] => "!=",
                    _ if is_tuple(&sides[0]) => {
                        return Err("a guard puts tuples in an order, which the language cannot".into());
                    }
                    [Ordering::Less] => "<",
                    [Ordering::Less, _] => "<=",
                    [_] => ">",
                    _ => ">=",
                };
                joined(sides.iter().map(|side| self.colour(side, &Sort::Dot)), &format!(" {operator} "))
            }
        })
    }

    fn bind(&self, variables: Vec<usize>, bound: &mut BTreeSet<usize>, statements: &mut Vec<String>) {
        let pick =
            |at: usize| format!("pick {} in {}", self.variables[at], self.all(&self.known.variables[at].1));
        statements.extend(variables.into_iter().filter(|at| bound.insert(*at)).map(pick));
    }

    /// A new variable that stands by itself is bound by the token.
    fn pattern(
        &self,
        colour: &Colour,
        sort: &Sort,
        bound: &mut BTreeSet<usize>,
        statements: &mut Vec<String>,
    ) -> String {
        let whole = colour.variables();
        let is_alone = |part: &Colour| matches!(part, Colour::Variable(at) if whole.iter().filter(|own| *own == at).count() == 1);
        let parts = match colour {
            Colour::Tuple(parts) => Vec::from_iter(parts.iter().map(|(part, _)| part).zip(parts_of(sort))),
            _ => vec![(colour, sort)],
        };
        let field = |(part, sort): (&Colour, &Sort)| match part {
            Colour::Variable(at) if is_alone(part) && bound.insert(*at) => {
                format!("{}: {}", self.variables[*at], self.sort(sort))
            }
            _ => (self.bind(part.variables(), bound, statements), self.colour(part, sort)).1,
        };
        joined(parts.into_iter().map(field), ", ")
    }

    fn arc(
        &self,
        (verb, place, sort): (&str, &str, &Sort),
        (bag, count): (&Bag, u64),
        bound: &mut BTreeSet<usize>,
        statements: &mut Vec<String>,
    ) {
        let statement = match bag {
            Bag::Times(factor @ 1.., inner) => {
                return self.arc(
                    (verb, place, sort),
                    (inner, count.saturating_mul(*factor)),
                    bound,
                    statements,
                );
            }
            Bag::Sum(parts) => {
                return parts
                    .iter()
                    .for_each(|part| self.arc((verb, place, sort), (part, count), bound, statements));
            }
            Bag::One(colour) if verb == "take" => {
                format!("take {place}({}){}", self.pattern(colour, sort, bound, statements), times(count))
            }
            Bag::One(colour) => format!("put {place}({}){}", self.colour(colour, sort), times(count)),
            _ => format!(
                "for {0} in {1} {{ {verb} {place}({0}){2} }}",
                self.spare,
                self.list(bag, sort),
                times(count)
            ),
        };
        self.bind(bag.variables(), bound, statements);
        statements.push(statement);
    }
}

pub fn write(known: &Declarations, places: &[Place], transitions: &[Transition]) -> Result<String, String> {
    let (mut namer, mut text) = (Namer::default(), String::from("system Net {\n"));
    HELPERS.iter().for_each(|(name, _)| _ = namer.fresh(name.to_string()));
    let elements = places.iter().map(|own| own.element).chain(transitions.iter().map(|own| own.element));
    let names = Vec::from_iter(elements.map(|own| quoted(&mut namer, own.attribute("id").unwrap_or("node"))));
    let variables = Vec::from_iter(known.variables.values().map(|(name, _)| quoted(&mut namer, name)));
    let longest = names.iter().chain(&variables).filter(|name| name.contains("each")).map(String::len).max();
    let writer = Writer { known, variables, spare: format!("each{}", "_".repeat(longest.unwrap_or(0))) };
    for (place, name) in places.iter().zip(&names) {
        let initial = Some(writer.list(&place.initial, &place.sort)).filter(|list| list != "[]");
        text += &format!(
            "  place {name}: {}{}\n",
            writer.sort(&place.sort),
            initial.map_or(String::new(), |list| format!(" = {list}"))
        );
    }
    for (own, name) in transitions.iter().zip(&names[places.len()..]) {
        let (mut bound, mut statements) = (BTreeSet::new(), Vec::new());
        for (verb, arcs) in [("take", &own.inputs), ("put", &own.outputs)] {
            for (place, bag) in arcs {
                writer.arc(
                    (verb, &names[*place], &places[*place].sort),
                    (bag, 1),
                    &mut bound,
                    &mut statements,
                );
            }
            for guard in own.guard.conjuncts().into_iter().filter(|_| verb == "take") {
                writer.bind(guard.variables(), &mut bound, &mut statements);
                statements.push(format!("when {}", writer.guard(guard)?));
            }
        }
        text += &transition(name, false, &statements);
    }
    let used = HELPERS.iter().filter(|(name, _)| text.contains(&format!("{name}("))).map(|(_, code)| *code);
    Ok(String::from_iter(used) + &text + &ending(&mut namer, transitions.len()))
}
