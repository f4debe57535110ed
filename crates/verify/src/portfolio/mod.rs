//! Answers questions about a net by every technique in turn, each for a time that grows from round to round.
//!
//! The explicit search goes first, so a small net gets the same answers and shortest traces every time.

mod analysis;
mod board;
mod resets;
mod simplify;
mod techniques;

use std::sync::Mutex;
use std::time::Duration;

pub use analysis::{Overview, analyze};
use board::{Asked, Board};
use colloquy_logic::Question;
use colloquy_model::pt::{Fairness, Net, TransitionId};
pub use resets::Leaking;
use techniques::{Searches, Sets, Table};

use crate::pt::lean::Lean;
use crate::pt::{self, Checked};
use crate::{Answer, Budget, Limit};

/// So many markings are enumerated before anything else is tried.
const FIRST_STATES: u64 = 10_000;
/// Without a time limit, so many are enumerated for a trace that is shortest, or for any at all.
const STATES_FOR_A_TRACE: u64 = 3_000_000;

const FIRST_ROUND: Duration = Duration::from_millis(25);
/// Without a time limit, an unbounded net gets no longer round than this.
const LAST_ROUND: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    Auto,
    Explicit,
    Symbolic,
}

impl Engine {
    /// `--max-states` is a limit of the explicit search alone, and so asks for it.
    pub(crate) fn within(self, budget: &Budget) -> Self {
        if self == Self::Auto && budget.max_states.is_some() { Self::Explicit } else { self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    Explicit,
    Simplification,
    Coverability,
    Walk,
    StateEquation,
    Stubborn,
    Local,
    Symbolic,
}

impl Technique {
    pub fn name(self) -> &'static str {
        match self {
            Self::Explicit => "explicit",
            Self::Simplification => "simplification",
            Self::Coverability => "coverability",
            Self::Walk => "random_walk",
            Self::StateEquation => "state_equation",
            Self::Stubborn => "stubborn_sets",
            Self::Local => "local_ctl",
            Self::Symbolic => "symbolic",
        }
    }
}

pub(crate) fn rounds() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(FIRST_ROUND), |time| {
        Some(time.saturating_mul(3).min(Duration::from_secs(1 << 30)))
    })
}

/// Does the first on all threads but one, and the second on that.
fn side_by_side<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(rayon::current_num_threads() - 1)
        .stack_size(crate::stack_bytes());
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new()
            .stack_size(crate::stack_bytes())
            .spawn_scoped(scope, second)
            .expect("a thread can be started");
        (
            pool.build().expect("threads can be started").install(first),
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    })
}

fn own_budget(is_auto: bool, budget: &Budget) -> Budget {
    let searches = if is_auto { rayon::current_num_threads().min(2) } else { 1 };
    Budget { is_needless: Default::default(), ..budget.among(searches) }
}

fn up_to(states: u64, budget: &Budget) -> Budget {
    Budget { max_states: Some(states), ..budget.clone() }
}

/// Calls each technique in each round, until none is worth calling again.
pub(crate) fn take_turns(budget: &Budget, mut round: impl FnMut(Duration) -> bool) {
    rounds().take_while(|_| budget.poll().is_ok()).all(|time| {
        // The last round is cut to fit, so that each technique has its share of it.
        let left =
            budget.deadline.map(|deadline| deadline.saturating_duration_since(std::time::Instant::now()));
        round(left.filter(|left| *left < 2 * time).unwrap_or(time))
    });
}

/// Each answer that is not unknown comes with its technique.
pub fn check(net: &Net, questions: &[Asked], engine: Engine, budget: &Budget) -> (Checked, Vec<Technique>) {
    let engine = engine.within(budget);
    let (mut checked, techniques) = match (Lean::of(net), engine) {
        (None, Engine::Auto) => resets::check(net, questions, budget),
        (Some(lean), Engine::Auto | Engine::Symbolic) => {
            at_the_board(net, &lean, questions, engine == Engine::Auto, budget)
        }
        _ => (pt::check(net, questions, budget), vec![Technique::Explicit; questions.len()]),
    };
    if engine == Engine::Auto && budget.deadline.is_none() {
        shorten_traces(net, questions, &mut checked.answers, &techniques, budget);
    }
    (checked, techniques)
}

fn at_the_board(
    net: &Net,
    lean: &Lean,
    questions: &[Asked],
    is_auto: bool,
    budget: &Budget,
) -> (Checked, Vec<Technique>) {
    let own = own_budget(is_auto, budget);
    let is_fair = net.transitions.iter().any(|transition| transition.fairness != Fairness::None);
    let table = Table {
        net,
        lean,
        board: Mutex::new(Board::new(lean, questions, &own)),
        budget: &own,
        is_fair,
        is_unbounded: false.into(),
    };
    let (mut searches, mut sets) = (Searches::new(&table), Sets::new(&table));
    if is_auto {
        searches.enumerate(&up_to(FIRST_STATES, &own), true);
    }
    table.board().conclude(Technique::Simplification);
    match is_auto {
        _ if own.poll().is_err() => {}
        false => take_turns(&own, |time| sets.round(time)),
        true if rayon::current_num_threads() > 1 => {
            side_by_side(
                || take_turns(&own, |time| searches.round(time)),
                || take_turns(&own, |time| sets.round(time)),
            );
        }
        true => take_turns(&own, |time| searches.round(time / 2) | sets.round(time / 2)),
    }
    let limit = budget.poll().err().unwrap_or(if is_auto { searches.limit } else { sets.limit });
    let (explored, pump) = (searches.explored, searches.pump.take());
    drop((searches, sets));
    let outcome = |task: board::Task| {
        let at_least = matches!(task.question, Question::Bound(_)).then_some(task.best);
        task.answer.unwrap_or((Answer::Unknown { limit, at_least }, Technique::Explicit))
    };
    let (answers, techniques): (Vec<_>, Vec<_>) =
        std::mem::take(&mut table.board().tasks).into_iter().map(outcome).unzip();
    (Checked { answers, explored, pump }, techniques)
}

fn shorten_traces(
    net: &Net,
    questions: &[Asked],
    answers: &mut [Answer<TransitionId>],
    techniques: &[Technique],
    budget: &Budget,
) {
    let is_worth_a_search = |at: &usize| match &answers[*at] {
        _ if techniques[*at] == Technique::Explicit => false,
        Answer::Violated(None) => true,
        answer => answer.trace().is_some_and(|trace| !trace.steps.is_empty()) && answer.truth().is_some(),
    };
    let wanted: Vec<usize> = (0..answers.len()).filter(is_worth_a_search).collect();
    if !wanted.is_empty() {
        let again = pt::check(
            net,
            &Vec::from_iter(wanted.iter().map(|at| questions[*at].clone())),
            &up_to(STATES_FOR_A_TRACE, budget),
        );
        for (at, answer) in
            wanted.into_iter().zip(again.answers).filter(|(_, answer)| answer.truth().is_some())
        {
            assert_eq!(answer.truth(), answers[at].truth(), "two techniques disagree");
            answers[at] = answer;
        }
    }
}

pub(crate) fn is_final(limit: Limit) -> bool {
    !matches!(limit, Limit::Time | Limit::Interrupted | Limit::States)
}
