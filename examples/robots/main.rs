//! Couples `robots.cq` with a world, runs that for 100 seeds, and draws the run with the longest formation.
//!
//! `cargo run --release --example robots -- OUT.svg`

mod arena;
mod picture;

use std::time::Duration;

use arena::{Arena, TICK};
use colloquy::devs::Coordinator;
use colloquy::{Error, LoadOptions, RunOptions, RunReport, System, Timing};

const SEEDS: u64 = 100;
const LENGTH: Duration = Duration::from_secs(180);

fn load() -> Result<System, Error> {
    System::from_bytes("robots.cq", include_bytes!("robots.cq"), &LoadOptions::default())
}

fn run(system: &System, seed: u64) -> Result<(Arena, RunReport), Error> {
    let mut options = RunOptions::default();
    (options.timing, options.seed) = (Timing::Virtual, seed);
    let (mut agents, mut arena) = (system.start(&options)?, Arena::new(seed));
    let mut coordinator = Coordinator::default();
    let (minds, world) = (coordinator.add(&mut agents), coordinator.add(&mut arena));
    coordinator.couple((world, "readings"), (minds, "readings")).couple((minds, "orders"), (world, "orders"));
    coordinator.run(LENGTH)?;
    Ok((arena, agents.stop()?))
}

fn time_in_formation(arena: &Arena) -> Duration {
    TICK * arena.history.iter().filter(|both| both.iter().all(|robot| robot.is_lit)).count() as u32
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (system, path) = (load()?, std::env::args().nth(1).unwrap_or("robots.svg".into()));
    let runs = (0..SEEDS).map(|seed| run(&system, seed)).collect::<Result<Vec<_>, _>>()?;
    let formed = runs.iter().filter(|(arena, _)| !time_in_formation(arena).is_zero()).count();
    let total: Duration = runs.iter().map(|(arena, _)| time_in_formation(arena)).sum();
    let violations: u64 = runs.iter().map(|(_, report)| report.violations).sum();
    println!("The robots formed up in {formed} of {SEEDS} runs of {} s.", LENGTH.as_secs());
    println!(
        "They spent {:.0}% of the time in formation, with {violations} violations.",
        100.0 * total.div_duration_f64(LENGTH) / SEEDS as f64
    );
    if let Some((arena, _)) = runs.iter().max_by_key(|(arena, _)| time_in_formation(arena)) {
        std::fs::write(&path, picture::svg(arena))?;
        println!("{path} shows the run with the most.");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arena::distance;

    #[test]
    fn the_robots_form_up_side_by_side_within_their_protocol() {
        let (system, mut formed) = (load().unwrap(), 0);
        for seed in 0..16 {
            let (arena, report) = run(&system, seed).unwrap();
            assert_eq!(report.violations, 0, "{:?}", report.notes);
            let first = arena.history.iter().find(|both| both.iter().all(|robot| robot.is_lit));
            formed += u32::from(first.is_some_and(|[one, other]| distance(one.at, other.at) < 2.0));
        }
        // They meet by chance, in about half of all runs, and any change to the scheduler deals the seeds anew.
        assert!(formed >= 4, "{formed}");
    }

    #[test]
    fn a_seed_decides_the_picture() {
        let [first, again, other] =
            [1, 1, 2].map(|seed| picture::svg(&run(&load().unwrap(), seed).unwrap().0));
        assert!(first == again && first != other && first.contains("animateTransform"));
    }
}
