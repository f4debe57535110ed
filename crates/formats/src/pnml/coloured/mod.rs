//! Symmetric nets (ISO/IEC 15909-2), which are unfolded to P/T nets, and written as source for the high-level kernel.

mod sorts;
mod source;
mod terms;
mod unfold;

use colloquy_model::diagnostic::unknown_name;
use indexmap::IndexMap;
use sorts::{Declarations, Sort};
use terms::{Bag, Guard};

use super::labels::{check_children, display_name, further_attributes};
use crate::xml::Element;
use crate::{Permit, ReadNet, Result, fail};

struct Place<'a> {
    element: &'a Element,
    sort: Sort,
    initial: Bag,
}

struct Transition<'a> {
    element: &'a Element,
    guard: Guard,
    /// Each with its place.
    inputs: Vec<(usize, Bag)>,
    outputs: Vec<(usize, Bag)>,
}

/// What a label says in its `<structure>`. Its text is only for people.
fn structure<'a>(owner: &'a Element, label: &str) -> Result<Option<&'a Element>> {
    let Some(label) = owner.only(label)? else { return Ok(None) };
    match label.only("structure")?.map(|own| &own.children[..]) {
        Some([only]) => Ok(Some(only)),
        _ => fail(
            label.line,
            format!("<{}> needs a <structure> with one element; its text alone cannot be read", label.name),
        ),
    }
}

fn gather<'a>(page: &'a Element, all: &mut Vec<&'a Element>) -> Result<()> {
    check_children(page, &[&["page", "place", "transition", "arc", "declaration"]])?;
    all.extend(&page.children);
    page.named("page").try_for_each(|inner| gather(inner, all))
}

pub fn read(net: &Element, may_go_on: Permit) -> Result<ReadNet> {
    let mut all = Vec::new();
    gather(net, &mut all)?;
    let of = |name: &'static str| all.iter().copied().filter(move |own| own.name == name);
    for element in of("place").chain(of("transition")).chain(of("arc")) {
        let is_usual = |key: &str| key == "type" && element.attribute(key) == Some("normal");
        if let Some(key) = further_attributes(element).find(|key| !is_usual(key)) {
            return fail(element.line, format!("the attribute `{key}` cannot be read in a symmetric net"));
        }
    }
    let known = Declarations::read(of("declaration"))?;
    let (mut places, mut transitions) = (IndexMap::new(), IndexMap::new());
    for element in of("place").chain(of("transition")) {
        let id = element.required("id")?;
        if places.contains_key(id) || transitions.contains_key(id) {
            return fail(element.line, format!("the id `{id}` is used twice"));
        }
        if element.name == "transition" {
            check_children(element, &[&["condition"]])?;
            let guard = structure(element, "condition")?
                .map_or(Ok(Guard::All(Vec::new())), |own| known.guard(own))?;
            transitions.insert(id, Transition { element, guard, inputs: Vec::new(), outputs: Vec::new() });
            continue;
        }
        check_children(element, &[&["type", "hlinitialMarking"]])?;
        let sort = known.sort(
            structure(element, "type")?.ok_or_else(|| element.problem("this place has no <type>"))?,
            0,
        )?;
        let initial = structure(element, "hlinitialMarking")?
            .map_or(Ok(Bag::Sum(Vec::new())), |own| known.bag(own, &sort))?;
        if !initial.variables().is_empty() {
            return fail(element.line, "an initial marking cannot have a variable");
        }
        places.insert(id, Place { element, sort, initial });
    }
    for arc in of("arc") {
        check_children(arc, &[&["hlinscription"]])?;
        let (source, target) = (arc.required("source")?, arc.required("target")?);
        if let Some(id) =
            [source, target].into_iter().find(|id| !places.contains_key(id) && !transitions.contains_key(id))
        {
            return fail(
                arc.line,
                unknown_name("place or transition", id, places.keys().chain(transitions.keys()).copied()),
            );
        }
        let (is_input, misplaced) =
            (places.contains_key(source), || arc.problem("an arc must join a place and a transition"));
        let (place, transition) = if is_input { (source, target) } else { (target, source) };
        let ((at, _, place), transition) =
            places.get_full(place).zip(transitions.get_mut(transition)).ok_or_else(misplaced)?;
        let bag = match structure(arc, "hlinscription")? {
            Some(term) => known.bag(term, &place.sort)?,
            None if known.size(&place.sort) == 1 => Bag::Each(0..1),
            None => return fail(arc.line, "this arc has no <hlinscription>"),
        };
        if is_input { &mut transition.inputs } else { &mut transition.outputs }.push((at, bag));
    }
    if places.is_empty() && transitions.is_empty() {
        return fail(net.line, "the file has no places and no transitions");
    }
    let (places, transitions) =
        (Vec::from_iter(places.into_values()), Vec::from_iter(transitions.into_values()));
    let mut unfolded = unfold::unfold(&known, &places, &transitions, may_go_on)?;
    unfolded.name = display_name(net).or(net.attribute("id")).unwrap_or("").into();
    Ok(ReadNet {
        arcs: unfolded.links().map(|link| link.arcs().count()).sum(),
        net: unfolded,
        source: Some(source::write(&known, &places, &transitions)),
        ..ReadNet::default()
    })
}
