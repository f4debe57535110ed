//! Whether patterns cover every value (Maranget's usefulness algorithm, with an example of what is missed).

use colloquy_model::kernel::{Expr, Pattern, Value, VariantId};

use super::Body;
use crate::types::{Head, Ty};

/// Cases tried before giving up. A miss is then found when the model runs.
const MAX_CASES: usize = 20_000;
const ANY: &Pattern = &Pattern::Any;

/// One way to build a value of a type.
enum Constructor {
    Tuple,
    Variant(VariantId),
    Constant(Value),
}

fn is_wild(pattern: &Pattern) -> bool {
    matches!(pattern, Pattern::Any | Pattern::Bind(_))
}

/// The patterns for the constructor's fields, if the pattern can match it for sure.
fn open<'a>(pattern: &'a Pattern, constructor: &Constructor, fields: usize) -> Option<Vec<&'a Pattern>> {
    match (pattern, constructor) {
        _ if is_wild(pattern) => Some(vec![ANY; fields]),
        (Pattern::Tuple(parts), Constructor::Tuple) => Some(parts.iter().collect()),
        (Pattern::Variant(id, parts), Constructor::Variant(wanted)) if id == wanted => {
            Some(parts.iter().collect())
        }
        (Pattern::Equal(Expr::Const(value)), Constructor::Constant(wanted)) if value == wanted => {
            Some(Vec::new())
        }
        (Pattern::Shaped(shape, _), Constructor::Constant(value)) if shape.admits(value) => Some(Vec::new()),
        _ => None,
    }
}

impl Body<'_> {
    /// A value that none of the patterns matches.
    pub(super) fn uncovered(&mut self, patterns: &[&Pattern], ty: &Ty) -> Option<String> {
        let rows: Vec<_> = patterns.iter().map(|pattern| vec![*pattern]).collect();
        (!self.has_errors).then(|| self.missed(&rows, std::slice::from_ref(ty), &mut 0))??.pop()
    }

    fn constructors(&mut self, ty: &Ty) -> Option<Vec<(Constructor, Vec<Ty>)>> {
        match ty {
            Ty::Compound(Head::Tuple, fields) => Some(vec![(Constructor::Tuple, fields.to_vec())]),
            Ty::Compound(Head::Data(data), arguments) => {
                let ids = self.compiler.items.data[*data]
                    .variants
                    .clone()
                    .map(|id| Constructor::Variant(VariantId(id)));
                Some(ids.zip(self.compiler.variants(*data, arguments)).collect())
            }
            Ty::Range(low, high) if high.abs_diff(*low) > 1000 => None,
            Ty::Unit | Ty::Bool | Ty::Range(..) => Some(
                self.compiler
                    .domain(ty)?
                    .into_iter()
                    .map(|value| (Constructor::Constant(value), Vec::new()))
                    .collect(),
            ),
            _ => None,
        }
    }

    /// One value for each column, such that no row matches them all.
    fn missed(&mut self, rows: &[Vec<&Pattern>], types: &[Ty], cases: &mut usize) -> Option<Vec<String>> {
        *cases += 1 + types.len();
        if *cases > MAX_CASES
            || types.iter().any(Ty::is_void)
            || rows.iter().any(|row| row.iter().all(|pattern| is_wild(pattern)))
        {
            return None;
        }
        let Some((first, rest)) = types.split_first().filter(|_| !rows.is_empty()) else {
            return Some(vec!["_".into(); types.len()]);
        };
        let Some(constructors) = self.constructors(first).filter(|_| !rows.iter().all(|row| is_wild(row[0])))
        else {
            let others: Vec<_> =
                rows.iter().filter(|row| is_wild(row[0])).map(|row| row[1..].to_vec()).collect();
            return self.missed(&others, rest, cases).map(|values| [vec!["_".into()], values].concat());
        };
        constructors.into_iter().find_map(|(constructor, fields)| {
            let opened = rows
                .iter()
                .filter_map(|row| Some([&open(row[0], &constructor, fields.len())?, &row[1..]].concat()));
            let mut values = self.missed(&opened.collect::<Vec<_>>(), &[&fields, rest].concat(), cases)?;
            let inner = values.drain(..fields.len()).collect::<Vec<_>>().join(", ");
            let name = match constructor {
                Constructor::Tuple => String::new(),
                Constructor::Variant(id) => self.compiler.model[id].name.clone(),
                Constructor::Constant(value) => {
                    colloquy_model::kernel::Names::plain(&self.compiler.model).show(&value)
                }
            };
            values.insert(0, if fields.is_empty() { name } else { format!("{name}({inner})") });
            Some(values)
        })
    }
}
