//! The engines against the reference explorer, on seeded random models.

mod agents;
mod classes;
mod formats;
mod limits;
mod ltl;
mod nets;
mod protocols;
mod random;
mod random_agents;
mod random_classes;
mod random_loops;
mod random_protocols;
mod random_races;
mod random_steps;
mod rivals;
mod roles;
mod runs;
mod structure;
mod techniques;
mod unbounded;

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// `COLLOQUY_SEEDS=first..last` tries others.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let stated = std::env::var("COLLOQUY_SEEDS").ok();
    let range = stated.as_ref().and_then(|text| text.split_once(".."));
    range.map_or(0..usual, |(first, last)| first.parse().unwrap()..last.parse().unwrap())
}

fn tina(text: &str) -> colloquy_model::pt::Net {
    colloquy_formats::NetFormat::Tina.read(text.as_bytes()).unwrap().net
}
