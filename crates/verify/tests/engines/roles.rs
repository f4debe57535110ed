//! Following a role whose own steps are unseen, against taking each of those steps one by one.

use std::collections::BTreeSet;

use colloquy_model::kernel::{Oracle, Value, VariantId};
use colloquy_model::protocol::{ActId, Playbook, Script};
use fastrand::Rng;

use crate::protocols::compile;
use crate::random_protocols::Writer;
use crate::seeds;

type States = BTreeSet<Value>;

const MOST_STATES: usize = 400;

/// Each method gives `None` if the protocol goes wrong, or has too many states for the plain way.
struct Roles {
    playbook: Playbook,
    /// A message that could be in time is taken to be, so the role may then allow less than the plain way.
    has_deadlines: bool,
}

impl Roles {
    fn ask(&self, question: &str, arguments: &[&Value]) -> Option<Value> {
        let number = Playbook::QUESTIONS.iter().position(|own| *own == question).unwrap();
        self.playbook.answer(number as u32, &Vec::from_iter(arguments.iter().copied().cloned())).ok()
    }

    /// All the parts of the answers in all the states.
    fn gather(&self, question: &str, states: &States, rest: &[&Value]) -> Option<States> {
        let answers = states.iter().map(|state| self.ask(question, &[&[state], rest].concat()));
        Some(answers.collect::<Option<Vec<_>>>()?.iter().flat_map(Value::parts).cloned().collect())
    }

    fn count(&self, question: &str, states: &States) -> usize {
        states.iter().filter(|state| self.ask(question, &[state]) == Some(Value::Bool(true))).count()
    }

    fn after_own_steps(&self, mut states: States) -> Option<States> {
        let mut fresh = Vec::from_iter(states.clone());
        while let Some(state) = fresh.pop() {
            for step in self.ask("role_steps_", &[&state])?.parts() {
                let next = self.ask("role_decides_", &[&state, step])?;
                fresh.extend(states.insert(next.clone()).then_some(next));
            }
            (states.len() < MOST_STATES).then_some(())?;
        }
        Some(states)
    }

    fn after_sends(&self, states: &States, peers: [&Value; 2], content: &Value) -> Option<States> {
        peers.into_iter().try_fold(states.clone(), |states, peer| {
            self.gather(
                "role_says_",
                &self.after_own_steps(states)?,
                &[&Value::set(vec![peer.clone()]), content],
            )
        })
    }

    #[track_caller]
    fn assert_agree(&self, own: bool, plain: bool, about: impl std::fmt::Debug) {
        assert!(own == plain || plain && self.has_deadlines, "{about:?}: {own}, but plainly {plain}");
    }

    fn compare(&self, state: &Value, plain: &States) {
        let own = States::from([state.clone()]);
        let [sends, plain_sends] =
            [&own, plain].map(|states| self.gather("role_sends_", states, &[]).unwrap());
        for send in sends.union(&plain_sends) {
            self.assert_agree(sends.contains(send), plain_sends.contains(send), send);
        }
        for question in ["role_may_stop_", "role_listens_"] {
            self.assert_agree(self.count(question, &own) > 0, self.count(question, plain) > 0, question);
        }
        let excused = plain.len() - self.count("role_owes_", plain);
        self.assert_agree(self.count("role_owes_", &own) == 0, excused > 0, "excused");
        // A state that has yet to decide has no send due.
        let settled =
            plain.iter().filter(|state| self.ask("role_steps_", &[state]).unwrap().parts().is_empty());
        let due = self.gather("role_due_", &own, &[]).unwrap();
        for state in settled.filter(|_| !self.has_deadlines) {
            assert!(due.iter().all(|send| self.ask("role_due_", &[state]).unwrap().parts().contains(send)));
        }
    }

    /// Tries each message with each peer, and goes on with one that is allowed. Counts the steps that followed a decision.
    fn walk(&self, cast: &Value, contents: &[Value], rng: &mut Rng, decided: &mut usize) -> Option<()> {
        let agents = Vec::from_iter(cast.parts().iter().flat_map(Value::parts));
        let who = if rng.u8(..5) > 0 { agents[0] } else { rng.choice(&agents)? };
        let start = |is_exact| self.ask("role_start_", &[&Value::Int(0), cast, who, &Value::Bool(is_exact)]);
        let (mut state, mut plain) = (start(false)?, States::from([start(true)?]));
        for _ in 0..12 {
            let before = plain.len();
            plain = self.after_own_steps(plain)?;
            *decided += usize::from(plain.len() > before + 2);
            self.compare(&state, &plain);
            let mut allowed = Vec::new();
            for (peer, content) in agents.iter().flat_map(|peer| contents.iter().map(move |own| (*peer, own)))
            {
                for (question, peer) in
                    [("role_says_", &Value::set(vec![peer.clone()])), ("role_hears_", peer)]
                {
                    let next = self.gather(question, &plain, &[peer, content])?;
                    let own = self.ask(question, &[&state, peer, content]).unwrap();
                    self.assert_agree(!own.parts().is_empty(), !next.is_empty(), (question, peer, content));
                    allowed.extend(own.parts().first().map(|own| (own.clone(), next)));
                }
            }
            let pair = [*rng.choice(&agents)?, *rng.choice(&agents)?];
            for content in contents.iter().filter(|_| pair[0] != pair[1]) {
                let both = Value::set(pair.map(Value::clone).into());
                if let [own] = self.ask("role_says_", &[&state, &both, content]).unwrap().parts() {
                    let next = &self.after_sends(&plain, pair, content)?
                        | &self.after_sends(&plain, [pair[1], pair[0]], content)?;
                    assert!(!next.is_empty(), "{both:?} {content:?}");
                    allowed.push((own.clone(), next));
                }
            }
            (state, plain) = rng.choice(allowed)?;
        }
        Some(())
    }
}

/// It starts with decisions about members, which the writer seldom makes.
fn protocol(seed: u64, rng: &mut Rng) -> String {
    let count = ["1", "0..1", "1..2", "2", "*"][rng.usize(..5)];
    let pick = format!("pick w: {count} in M at A");
    let start = [
        format!("{pick}\nA -> w: yes"),
        format!("{pick}\nA -> M - w: no\nA -> w: yes"),
        format!("{pick}\neach m in M {{ if m in w {{ A -> m: yes; g = g + m }} else {{ A -> m: no }} }}"),
        format!("each m in M {{ m -> A: hi }}\n{pick}\ng = w"),
        format!(
            "{pick}\npick v: 1 in M - w at A\neach m in w {{ each k in v {{ A -> k: yes; A -> m: no }} }}"
        ),
        "each m in M { within 1s at A { m -> A: hi } else { late _ {}; drop m } }\nA -> M: yes".into(),
        "each m in M { each k in M { if n == 0 { n = 1; g = m + k } } }\nA -> g: yes".into(),
    ];
    let group = "var g in M at A";
    Writer::protocol(seed).replace(group, &format!("{group}\n{}", start[rng.usize(..start.len())]))
}

#[test]
fn unseen_steps_allow_what_they_do_one_by_one() {
    let mut decided = 0;
    for seed in seeds(120) {
        let mut rng = Rng::with_seed(seed);
        let text = protocol(seed, &mut rng);
        let Some(compiled) = compile(&text) else { continue };
        let protocol = compiled.conversations[0].protocol.clone();
        let has_deadlines = text.contains("within");
        let extra = usize::from(!has_deadlines);
        let mut numbers = (0..).map(Value::Int);
        let mut agents = |count| Value::set(numbers.by_ref().take(count).collect());
        let cast =
            protocol.roles.iter().map(|role| agents(role.size.map_or(1, |size| size as usize + extra)));
        let cast = Value::List(cast.collect());
        let (mut acts, mut contents) = (Vec::new(), Vec::new());
        for (act, fields) in (0..protocol.acts.len()).flat_map(|act| [(act, 0), (act, 1)]) {
            let variant = VariantId::new(1000 + acts.len());
            acts.push((ActId::new(act), fields, variant));
            contents.push(Value::Variant(variant, vec![Value::Int(1); fields].into_iter().collect()));
        }
        let playbook = Playbook::new(vec![Script { protocol, acts }], compiled.definitions.clone(), false);
        let roles = Roles { playbook, has_deadlines };
        println!("seed {seed}\n{text}");
        for _ in 0..3 {
            roles.walk(&cast, &contents, &mut rng, &mut decided);
        }
    }
    assert!(decided >= 150, "only {decided} steps followed decisions");
}
