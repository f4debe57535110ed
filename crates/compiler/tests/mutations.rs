//! Damaged copies of real models: the front end must lose no text and never panic, and what it accepts must run.

use colloquy_compiler::{Options, Program, Source, compile};
use colloquy_model::diagnostic::FileId;
use colloquy_syntax::{format, parse_file};
use fastrand::Rng;

const MODELS: [&str; 10] = [
    include_str!("../../../examples/commitments/netbill.cq"),
    include_str!("../../../examples/commitments/netbill_dltl.cq"),
    include_str!("../../cli/tests/models/protocols.cq"),
    include_str!("../../../examples/protocols/ticket_auction.cq"),
    include_str!("../../cli/tests/models/values.cq"),
    include_str!("../../cli/tests/models/steps.cq"),
    include_str!("../../cli/tests/models/objects.cq"),
    include_str!("../../../examples/nets/buyer_seller.cq"),
    include_str!("../../../examples/nets/object_net.cq"),
    include_str!("../../../examples/nets/philosophers.cq"),
];

/// Words, and single other characters, each with the space after it.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let pairs = text.char_indices().skip(1).zip(text.chars());
    let cuts = pairs
        .filter(|((_, this), before)| !(this.is_whitespace() || is_word(*this) && is_word(*before)))
        .map(|((at, _), _)| at);
    let cuts: Vec<usize> = [0].into_iter().chain(cuts).chain([text.len()]).collect();
    cuts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

fn damaged(rng: &mut Rng) -> String {
    let model = MODELS[rng.usize(..MODELS.len())];
    let (mut text, spare) =
        (pieces(model), pieces(if rng.bool() { model } else { MODELS[rng.usize(..MODELS.len())] }));
    for _ in 0..rng.usize(1..3) {
        let (at, from) = (rng.usize(..text.len() - 4), rng.usize(..spare.len() - 4));
        let (cut, pasted) = if rng.bool() { (1, 1) } else { (rng.usize(..4), rng.usize(..4)) };
        text.splice(at..at + cut, spare[from..from + pasted].iter().copied());
    }
    text.truncate(if rng.usize(..10) == 0 { rng.usize(..text.len()) } else { text.len() });
    text.concat()
}

fn walk(Program { model, initial, .. }: &Program, rng: &mut Rng) {
    let mut marking = initial.clone();
    for _ in 0..30 {
        let Some((_, _, step)) = rng.choice(marking.steps(model)) else { return };
        marking = marking.after(model, &step);
    }
}

#[test]
fn damaged_source_is_handled() {
    let (rounds, mut accepted) =
        (std::env::var("COLLOQUY_MUTATIONS").map_or(4000, |rounds| rounds.parse().unwrap()), 0);
    for mut rng in (0..rounds).map(Rng::with_seed) {
        let text = damaged(&mut rng);
        let survived = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            assert_eq!(parse_file(&text, FileId(0)).root.text(), text);
            if let Ok(tidy) = format(&text) {
                assert_eq!(format(&tidy).as_ref(), Ok(&tidy));
                assert!(
                    tidy.split_whitespace().collect::<String>()
                        == text.split_whitespace().collect::<String>()
                );
            }
            let compiled = compile(
                Source { name: "m".into(), text: text.clone() },
                &mut |_, _| Err("absent".into()),
                Options::default(),
            );
            compiled.program.map(|program| walk(&program, &mut rng))
        }));
        accepted += survived.unwrap_or_else(|_| panic!("on this text:\n{text}")).iter().count();
    }
    assert!(accepted > 100);
}
