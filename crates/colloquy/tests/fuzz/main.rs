//! Damaged copies of good input: each reader must refuse or accept them, and never panic.
//!
//! `COLLOQUY_FUZZ=N` makes each test N times as long.

mod readers;
mod source;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use fastrand::Rng;

const EXTREMES: [&str; 26] = [
    "0",
    "-1",
    "1e999",
    "NaN",
    "255",
    "65536",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551616",
    "é",
    "\u{1f980}",
    "\u{feff}",
    "\0",
    "\r",
    "\n",
    "\"",
    "\\",
    "\\ud800",
    "&#0;",
    "#9\"",
    "null",
    "[]",
    "{}",
    "()",
];

fn file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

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

fn damaged(samples: &[Vec<&str>], rng: &mut Rng) -> String {
    let own = &samples[rng.usize(..samples.len())];
    let (mut text, spare) =
        (own.clone(), if rng.bool() { own } else { &samples[rng.usize(..samples.len())] });
    for _ in 0..rng.usize(1..3) {
        let (at, from) = (rng.usize(..=text.len()), rng.usize(..spare.len()));
        let numbers =
            (0..text.len()).filter(|at| text[*at].starts_with(|first: char| first.is_ascii_digit()));
        let (at, cut, pasted) = match rng.u8(..8) {
            0 => (at, rng.usize(..2), &EXTREMES[rng.usize(..EXTREMES.len())..][..1]),
            1 => (rng.choice(Vec::from_iter(numbers)).unwrap_or(at), 1, &EXTREMES[rng.usize(..11)..][..1]),
            2..5 => (at, 1, &spare[from..=from]),
            5 => (at, rng.usize(..30), &spare[from..spare.len().min(from + rng.usize(..30))]),
            _ => (at, rng.usize(..4), &spare[from..spare.len().min(from + rng.usize(..4))]),
        };
        text.splice(at..text.len().min(at + cut), pasted.iter().copied());
    }
    text.truncate(if rng.usize(..10) == 0 { rng.usize(..=text.len()) } else { text.len() });
    text.concat()
}

/// `read` says whether it accepts a text. It must accept each sample, and some but not all of the damaged copies.
fn fuzz(rounds: u64, samples: &[impl AsRef<str>], read: impl Fn(&str, &mut Rng) -> bool) {
    let rounds = rounds * std::env::var("COLLOQUY_FUZZ").map_or(1, |times| times.parse().unwrap());
    for sample in samples {
        assert!(read(sample.as_ref(), &mut Rng::with_seed(0)), "this is refused:\n{}", sample.as_ref());
    }
    let samples: Vec<_> = samples.iter().map(|sample| pieces(sample.as_ref())).collect();
    let is_accepted = |seed: &u64| {
        let mut rng = Rng::with_seed(*seed);
        let text = damaged(&samples, &mut rng);
        catch_unwind(AssertUnwindSafe(|| read(&text, &mut rng)))
            .unwrap_or_else(|_| panic!("on this text:\n{text}"))
    };
    assert!((1..rounds as usize).contains(&(0..rounds).filter(is_accepted).count()));
}

/// Now and then, with a byte that breaks the encoding.
fn bytes(text: &str, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    if rng.get_seed() != 0 && rng.u8(..20) == 0 {
        bytes.insert(rng.usize(..=bytes.len()), rng.u8(128..));
    }
    bytes
}
