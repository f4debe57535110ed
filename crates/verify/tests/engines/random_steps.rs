//! Random systems of transitions alone, whose steps do several things to one place, from any first marking.

use fastrand::Rng;

use crate::random::one_of;

fn tokens(rng: &mut Rng) -> String {
    format!("{:?}", Vec::from_iter((0..rng.usize(..5)).map(|_| rng.u8(..2))))
}

fn clause(rng: &mut Rng, depth: usize) -> String {
    let (place, name) = (one_of(rng, &["a", "a", "b"]), format!("x{}", rng.u32(..)));
    let (pattern, value) = (one_of(rng, &["0", "1", "v", "_"]), one_of(rng, &["0", "1", "v", "1 - v"]));
    let (times, inner) =
        (one_of(rng, &["", "", " * 2", " * 3", " * (v + 1)"]), |rng: &mut Rng| clauses(rng, depth - 1));
    match rng.usize(..if depth == 0 { 13 } else { 18 }) {
        0..3 => format!("take {place}({pattern}){times}"),
        3..5 => format!("put {place}({value}){times}"),
        5 => format!("take {place}({name}); put {}({name})", one_of(rng, &["a", "b"])),
        6 => format!("read {place}({pattern})"),
        7 => format!("not {place}({pattern})"),
        8 => format!("clear {}", one_of(rng, &["a", "b", "line"])),
        9 => one_of(rng, &["v = 1 - v", "v = 0", "when v == 1", "v = v + 1", "assert v == 0 || b(1)"]),
        10 => one_of(
            rng,
            &["one.give(v)", "two.give(1)", "not two.give(v)", "one.give(0); one.give(0)", "two.reset"],
        ),
        11 => format!("if {place}({pattern}) {{ v = {value} }}"),
        12 => one_of(
            rng,
            &[
                "when a > 1",
                "take line(0)",
                "put line(v)",
                "not line(1)",
                "v = drain b(_).len() % 2",
                "when b",
            ],
        ),
        13..15 => format!("not {{ take {place}({pattern}){times}; take a(_) }}"),
        15 => format!("choice {{ {} }} or {{ {} }}", inner(rng), inner(rng)),
        16 => format!("if v == 0 {{ {} }} else {{ {} }}", inner(rng), inner(rng)),
        _ => format!("for _ in 1..2 {{ {} }}", inner(rng)),
    }
}

fn clauses(rng: &mut Rng, depth: usize) -> String {
    Vec::from_iter((0..rng.usize(1..4)).map(|_| clause(rng, depth))).join("; ")
}

/// It has the names that `random_classes` has, and ends since each step burns fuel.
pub fn system(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let [shelf, own] = [(); 2].map(|()| {
        let [a, b, line] = [(); 3].map(|()| tokens(rng));
        format!(
            "place a: Bit = {a}; place b: Bit = {b}; queue line: Bit = {line}; var v: Bit = {}",
            rng.u8(..2)
        )
    });
    let steps = String::from_iter(
        (0..rng.usize(2..5)).map(|_| format!("transition {{ take fuel; {} }}\n", clauses(rng, 1))),
    );
    format!(
        "type Bit = 0..1
         class Shelf {{
           {shelf}
           port give(x: Bit) {{ take a(x); v = x }}
           port reset {{ clear a; put b(v) }}
         }}
         system Main {{
           {own}
           place fuel = 3
           one = new Shelf; two = new Shelf
           {steps}
           property p: AG EF one.v == two.v
         }}"
    )
}
