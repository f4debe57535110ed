//! Replays a counterexample with all the members and no reduction, and cuts out the steps that it does not need.

use colloquy_model::protocol::{Move, Run, Stage, State};

use super::assessment::{Party, all_moves, unserved, violations};
use super::{Check, Counterexample, Halt, Method, Setup};
use crate::Limit;

/// Trying to leave out each step takes a replay.
const LONGEST_SHORTENED: usize = 150;

/// Projecting the roles costs as much as a small search, so the counterexamples of one search share it.
pub struct Theatre<'a> {
    stage: Stage<'a>,
    initial: State,
}

impl<'a> Theatre<'a> {
    fn new(setup: Setup<'a>) -> Option<Self> {
        let mut stage = Stage::new(setup.protocol, setup.model, setup.options(setup.has_rival_timers()));
        Some(Self { initial: stage.start(u32::MAX)?, stage })
    }
}

struct Player<'t, 'a> {
    stage: &'t mut Stage<'a>,
    initial: State,
    check: Check,
}

impl Player<'_, '_> {
    /// The steps that can be taken, and where they lead. One that the check does not get past is the last.
    fn play(&mut self, steps: &[Move]) -> (Vec<Move>, State) {
        let (mut state, mut taken) = (self.initial.clone(), Vec::new());
        for step in steps {
            if let Some(real) = self.stage.find(&state, &step.event, step.mishap) {
                state = self.stage.after(&state, &real);
                taken.push(real);
            }
            if state.run == Run::Broken || state.has_failed() && self.check == Check::NoErrors {
                break;
            }
        }
        (taken, state)
    }

    fn is_violation(&mut self, state: &State) -> bool {
        let moves = if matches!(self.check, Check::Faithful | Check::NoErrors) {
            Vec::new()
        } else {
            all_moves(self.stage, state)
        };
        violations(state, &self.stage.standstill(state, &moves))[self.check as usize]
    }

    /// Leaving out a step also leaves out those that are then impossible.
    fn shorten(&mut self, mut steps: Vec<Move>) -> Vec<Move> {
        for position in (0..steps.len()).rev() {
            let (Some(before), Some(after)) = (steps.get(..position), steps.get(position + 1..)) else {
                continue;
            };
            let (fewer, state) = self.play(&[before, after].concat());
            if self.is_violation(&state) && !self.stage.terms.is_overwhelmed {
                steps = fewer;
            }
        }
        steps
    }
}

/// `starved` are those whom the search saw never served from the last state on, if it could name them.
pub fn confirm<'a>(
    theatre: &mut Option<Theatre<'a>>,
    setup: Setup<'a>,
    method: Method,
    check: Check,
    steps: Vec<Move>,
    starved: &[Party],
) -> Result<Counterexample, Halt> {
    // An overwhelmed stage has kept worthless answers.
    theatre.take_if(|used| used.stage.terms.is_overwhelmed);
    *theatre = theatre.take().or_else(|| Theatre::new(setup));
    let Theatre { stage, initial } = theatre.as_mut().ok_or(Limit::Size)?;
    let (is_timed, mut initial) = (stage.options.is_timed, initial.clone());
    initial.run = if check == Check::Faithful { initial.run } else { Run::Untracked };
    let mut player = Player { stage, initial, check };
    let (mut taken, mut state) = player.play(&steps);
    let is_evident = player.is_violation(&state);
    if player.stage.terms.is_overwhelmed {
        return Err(Limit::Size.into());
    }
    if !is_evident && (taken.len() < steps.len() || matches!(check, Check::Faithful | Check::NoErrors)) {
        let plainer = Method { is_timed, follows: method.follows, ..Method::PLAIN };
        return Err(if plainer == method { Limit::Unconfirmed.into() } else { Halt::Retry(plainer) });
    }
    if is_evident && taken.len() <= LONGEST_SHORTENED {
        let shorter = player.shorten(taken);
        (taken, state) = player.play(&shorter);
    }
    let (stage, mut found) = (player.stage, Counterexample { steps: taken, ..Counterexample::default() });
    let moves = all_moves(stage, &state);
    if is_evident {
        let standstill = stage.standstill(&state, &moves);
        return Ok(Counterexample { stuck: standstill.stuck, orphans: standstill.orphans, ..found });
    }
    let is_dead = moves.iter().all(|own| own.all.is_empty());
    for party in
        unserved(stage, &state, &moves).into_iter().filter(|party| is_dead || starved.contains(party))
    {
        match party {
            Party::Agent(who) => found.stuck.push(who),
            Party::Letter(letter) => found.orphans.push(letter),
            Party::HeldBack(_) => {}
        }
    }
    Ok(found)
}
