//! The engines against the reference explorer, on seeded random models.

mod classes;
mod formats;
mod limits;
mod ltl;
mod nets;
mod protocols;
mod random;
mod random_classes;
mod random_protocols;
mod structure;
mod unbounded;

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn tina(text: &str) -> colloquy_model::pt::Net {
    colloquy_formats::NetFormat::Tina.read(text.as_bytes()).unwrap().net
}
