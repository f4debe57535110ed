//! Parallel DEVS: components that keep their own time, coupled under a coordinator.
//!
//! A [`Running`] system is such a component, and its own places are its ports. So a model can be set in a simulated
//! world, as PNagent's robots are.

use std::time::Duration;

pub use serde_json::Value;

use super::Running;
use crate::Error;

/// So many rounds at one instant are taken for a loop in which time never passes.
const MOST_ROUNDS: u32 = 100_000;

/// A port's name, and a value that enters or leaves by it.
pub type Message = (String, Value);

/// An atomic component. Times count from the start.
pub trait Component {
    /// When its next internal transition is due: the time of its latest transition, plus its time advance.
    fn next_time(&mut self) -> Option<Duration>;

    /// Takes the internal transition that is due now, and gives what it puts out. `ports` are those that are coupled.
    fn internal(&mut self, now: Duration, ports: &[&str]) -> Result<Vec<Message>, Error>;

    /// If an internal transition is due at the same time, that has been taken first.
    fn external(&mut self, now: Duration, inputs: Vec<Message>) -> Result<(), Error>;
}

/// Names a component of one coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComponentId(usize);

/// Moves time from one transition to the next, and passes each output on to the inputs that it is coupled with.
#[derive(Default)]
pub struct Coordinator<'a> {
    components: Vec<&'a mut dyn Component>,
    couplings: Vec<[(ComponentId, String); 2]>,
}

impl<'a> Coordinator<'a> {
    pub fn add(&mut self, component: &'a mut dyn Component) -> ComponentId {
        self.components.push(component);
        ComponentId(self.components.len() - 1)
    }

    pub fn couple(&mut self, output: (ComponentId, &str), input: (ComponentId, &str)) -> &mut Self {
        self.couplings.push([output, input].map(|(component, port)| (component, port.into())));
        self
    }

    /// Takes every transition up to this time.
    pub fn run(&mut self, until: Duration) -> Result<(), Error> {
        let (mut latest, mut rounds) = (None, 0);
        loop {
            let times: Vec<Option<Duration>> =
                self.components.iter_mut().map(|component| component.next_time()).collect();
            let Some(now) = times.iter().flatten().copied().min().filter(|now| *now <= until) else {
                return Ok(());
            };
            rounds = if latest.replace(now) == Some(now) { rounds + 1 } else { 0 };
            if rounds > MOST_ROUNDS {
                return Err(Error::new(format_args!("the components answer each other for ever at {now:?}")));
            }
            let mut inputs = vec![Vec::new(); times.len()];
            for at in (0..times.len()).filter(|at| times[*at] == Some(now)) {
                let own = || self.couplings.iter().filter(|[(from, _), _]| from.0 == at);
                let ports: Vec<&str> = own().map(|[(_, port), _]| port.as_str()).collect();
                for (port, value) in self.components[at].internal(now, &ports)? {
                    for [_, (to, input)] in own().filter(|[(_, output), _]| *output == port) {
                        inputs[to.0].push((input.clone(), value.clone()));
                    }
                }
            }
            for (component, inputs) in
                self.components.iter_mut().zip(inputs).filter(|(_, inputs)| !inputs.is_empty())
            {
                component.external(now, inputs)?;
            }
        }
    }
}

/// Its timing must not be real. An internal transition is all the steps that it can take at one time.
impl Component for Running<'_> {
    fn next_time(&mut self) -> Option<Duration> {
        Running::next_time(self)
    }

    fn internal(&mut self, now: Duration, ports: &[&str]) -> Result<Vec<Message>, Error> {
        self.advance(now)?;
        let mut outputs = Vec::new();
        for port in ports {
            outputs.extend(self.take(port)?.into_iter().map(|value| (port.to_string(), value)));
        }
        Ok(outputs)
    }

    fn external(&mut self, now: Duration, inputs: Vec<Message>) -> Result<(), Error> {
        self.advance(now)?;
        inputs.into_iter().try_for_each(|(port, value)| self.put(&port, value))
    }
}
