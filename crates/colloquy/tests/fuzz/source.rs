//! The front end must lose no text, and what it accepts must run.

use colloquy::{LoadOptions, Model};
use colloquy_compiler::{Options, Program, Source, compile};
use colloquy_model::diagnostic::{FileId, Severity};
use colloquy_syntax::{format, parse_file};
use fastrand::Rng;

use crate::{file, fuzz};

fn walk(Program { model, initial, .. }: &Program, rng: &mut Rng) {
    let mut marking = initial.clone();
    for _ in 0..30 {
        let Some((_, _, step)) = rng.choice(marking.steps(model)) else { return };
        marking = marking.after(model, &step);
    }
}

fn compiles(text: &str, rng: &mut Rng) -> bool {
    assert_eq!(parse_file(text, FileId(0)).root.text(), text);
    if let Ok(tidy) = format(text) {
        assert_eq!(format(&tidy).as_ref(), Ok(&tidy));
        assert!(tidy.split_whitespace().collect::<String>() == text.split_whitespace().collect::<String>());
    }
    let source = Source { name: "m".into(), text: text.into() };
    let compiled = compile(source, &mut |_, _| Err("absent".into()), Options::default());
    compiled.program.iter().for_each(|program| walk(program, rng));
    compiled.diagnostics.iter().all(|own| own.severity != Severity::Error)
}

#[test]
fn protocols_and_classes() {
    let models = [
        "examples/commitments/netbill.cq",
        "examples/commitments/netbill_dltl.cq",
        "examples/protocols/ticket_auction.cq",
        "examples/nets/buyer_seller.cq",
        "examples/nets/object_net.cq",
        "examples/nets/philosophers.cq",
        "crates/cli/tests/models/protocols.cq",
        "crates/cli/tests/models/values.cq",
        "crates/cli/tests/models/steps.cq",
        "crates/cli/tests/models/objects.cq",
    ];
    fuzz(3000, &models.map(file), compiles);
}

#[test]
fn agents_tiers_and_wires_with_their_diagnostics() {
    let models = [
        "examples/tutorial/booking.cq",
        "examples/agents/blocks_world.cq",
        "examples/agents/marketplace.cq",
        "examples/semantics/liar.cq",
        "examples/semantics/payment_policy.cq",
        "examples/guard/payments.cq",
    ];
    let loads =
        |text: &str, _: &mut Rng| Model::from_bytes("m.cq", text.as_bytes(), &LoadOptions::default()).is_ok();
    fuzz(300, &models.map(file), loads);
}
