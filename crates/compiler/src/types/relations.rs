//! Which type fits which, and inference.
//!
//! Values are immutable, so tuples and collections are covariant. Objects are not: their type arguments
//! must be equal. An `Int` fits a range after a test when the model runs.

use super::{Head, Ty};
use crate::Compiler;
use crate::items::OPTION;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Always,
    IfInRange,
    No,
}

impl Compiler {
    pub fn fit(&mut self, from: &Ty, to: &Ty) -> Fit {
        match (from, to) {
            _ if from == to => Fit::Always,
            (Ty::Error | Ty::Never, _) | (_, Ty::Error | Ty::Term) | (Ty::Range(..), Ty::Int) => Fit::Always,
            (Ty::Range(low, high), Ty::Range(least, most)) if least <= low && high <= most => Fit::Always,
            (Ty::Int | Ty::Range(..), Ty::Range(..)) => Fit::IfInRange,
            (Ty::Compound(Head::Object(_), _), Ty::Compound(Head::Object(class), _)) => {
                match self.as_ancestor(from, *class) {
                    Some(seen) if seen == *to || seen.has_error() || to.has_error() => Fit::Always,
                    _ => Fit::No,
                }
            }
            (Ty::Compound(head, parts), Ty::Compound(other, wanted))
                if head == other && parts.len() == wanted.len() =>
            {
                let covariant = self.is_covariant(*head, &mut Vec::new());
                let fits = parts.iter().zip(wanted.iter()).map(|(part, wanted)| {
                    match covariant || part.is_void() || part == wanted {
                        true => self.fit(part, wanted),
                        false => Fit::No,
                    }
                });
                fits.max().unwrap_or(Fit::Always)
            }
            _ => Fit::No,
        }
    }

    /// An enum or record is covariant unless one of its parameters reaches an object's type.
    fn is_covariant(&mut self, head: Head, visiting: &mut Vec<usize>) -> bool {
        match head {
            Head::Object(_) => false,
            Head::Data(data) if data != OPTION && !visiting.contains(&data) => {
                visiting.push(data);
                let fields = self.fields(data);
                let mut is_rigid = |ty: &Ty| {
                    ty.any(&mut |inner| matches!(inner, Ty::Param(..)))
                        && ty.head().is_some_and(|head| !self.is_covariant(head, visiting))
                };
                !fields.iter().flatten().any(|(_, ty)| ty.any(&mut is_rigid))
            }
            _ => true,
        }
    }

    /// The least type that holds both, if there is one short of `Term`.
    pub fn join(&mut self, left: &Ty, right: &Ty) -> Option<Ty> {
        match (left, right) {
            (Ty::Error, _) | (_, Ty::Error) => Some(Ty::Error),
            _ if self.fit(left, right) == Fit::Always => Some(right.clone()),
            _ if self.fit(right, left) == Fit::Always => Some(left.clone()),
            (Ty::Range(a, b), Ty::Range(c, d)) => Some(Ty::Range(*a.min(c), *b.max(d))),
            (Ty::Compound(Head::Object(_), _), Ty::Compound(Head::Object(_), _)) => {
                self.ancestors(left).into_iter().find(|ancestor| self.fit(right, ancestor) == Fit::Always)
            }
            (Ty::Compound(head, parts), Ty::Compound(other, more))
                if head == other && parts.len() == more.len() =>
            {
                let parts = parts
                    .iter()
                    .zip(more.iter())
                    .map(|(left, right)| self.join(left, right))
                    .collect::<Option<Vec<_>>>()?;
                Some(Ty::of(*head, parts)).filter(|both| {
                    self.fit(left, both) == Fit::Always && self.fit(right, both) == Fit::Always
                })
            }
            _ => None,
        }
    }

    /// Widens the generic `arguments` so that a value of type `actual` may fit `formal`.
    pub fn infer(&mut self, formal: &Ty, actual: &Ty, arguments: &mut [Ty]) {
        match formal {
            Ty::Param(index, _) if *index < arguments.len() => {
                if let Some(wider) = self.join(&arguments[*index], actual) {
                    arguments[*index] = wider;
                }
            }
            Ty::Compound(head, parts) => {
                let seen =
                    if let Head::Object(class) = head { self.as_ancestor(actual, *class) } else { None };
                let actual = seen.as_ref().unwrap_or(actual);
                for (index, part) in parts.iter().enumerate() {
                    let inner = actual.parts().get(index).filter(|_| actual.head() == Some(*head));
                    self.infer(
                        part,
                        inner.unwrap_or(if *actual == Ty::Error { actual } else { &Ty::Never }),
                        arguments,
                    );
                }
            }
            _ => {}
        }
    }
}
