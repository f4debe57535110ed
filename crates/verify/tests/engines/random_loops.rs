//! Small random protocols in which a loop runs in a block that can be given up.

use fastrand::Rng;

fn any<'t>(rng: &mut Rng, texts: &[&'t str]) -> &'t str {
    texts[rng.usize(..texts.len())]
}

/// Between `A` and the other.
fn looped(rng: &mut Rng, other: &str) -> String {
    let round = any(rng, &["A -> _: ask; _ -> A: aye", "_ -> A: ask; A -> _: aye", "A -> _: tick"]);
    let head =
        any(rng, &["loop {", "loop {", "repeat * {", "loop { choice at A { A -> _: go } or { break };"]);
    format!("{head} {round} }}").replace('_', other)
}

pub fn protocol(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let body = match rng.u8(..4) {
        0 => looped(rng, "B"),
        1 => looped(rng, "M"),
        _ => format!("each m in M {{ {} }}", looped(rng, "m")),
    };
    let (start, trigger) = match rng.bool() {
        true => ("within 1s at A", "else"),
        false => ("try", any(rng, &["interrupt A -> B: cancel", "interrupt B -> A: cancel"])),
    };
    let told = any(rng, &["", "A -> all M: quit", "A -> M: quit", "A -> B: quit"]);
    let last = any(rng, &["", "", "A -> B: bye", "B -> A: bye", "A -> M: bye", "M -> A: bye"]);
    format!(
        "protocol P {{ role A, B, M[2]\n{start} {{ {body} }} {trigger} {{ late _ {{}}\n{told} }}\n{last} }}"
    )
}
