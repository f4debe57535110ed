//! What can be known of the running timers: bounds on the differences between them (a DBM).
//!
//! A timer runs out no earlier than its duration, and nothing in its block is received later than that.

use super::{Event, Kind, Outlook, Stage, State, Trigger};

const UNBOUNDED: i128 = i128::MAX / 4;

/// Clock 0 stays at zero. Entry `[i][j]` is the most that clock `i` can be ahead of clock `j`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Zone {
    /// The event that started each timer, and its duration.
    timers: Vec<(Event, i128)>,
    bounds: Vec<Vec<i128>>,
}

impl Zone {
    fn clock(&self, timeout: &Event) -> Option<usize> {
        let started = |(start, _): &(Event, _)| {
            (start.who, start.act) == (timeout.who, timeout.act) && timeout.others.starts_with(&start.others)
        };
        Some(1 + self.timers.iter().position(started)?)
    }

    fn remove(&mut self, clock: usize) {
        self.timers.remove(clock - 1);
        self.bounds.remove(clock);
        self.bounds.iter_mut().for_each(|row| _ = row.remove(clock));
    }

    fn start(&mut self, event: &Event, duration: i128) {
        self.clock(event).into_iter().for_each(|clock| self.remove(clock));
        if self.bounds.is_empty() {
            self.bounds = vec![vec![0]];
        }
        let clock = 1 + self.timers.partition_point(|(other, _)| other < event);
        self.timers.insert(clock - 1, (event.clone(), duration));
        self.bounds.iter_mut().for_each(|row| row.insert(clock, row[0]));
        self.bounds.insert(clock, self.bounds[0].clone());
    }

    /// False if the bounds contradict each other.
    fn tighten(&mut self) -> bool {
        let clocks = self.bounds.len();
        for (via, from, to) in
            (0..clocks.pow(3)).map(|at| (at / clocks / clocks, at / clocks % clocks, at % clocks))
        {
            let legs = [self.bounds[from][via], self.bounds[via][to]];
            if !legs.contains(&UNBOUNDED) {
                self.bounds[from][to] = self.bounds[from][to].min(legs[0] + legs[1]);
            }
        }
        (0..clocks).all(|clock| self.bounds[clock][clock] >= 0)
    }

    /// Lets time pass, and forgets how far a timer is past its duration, so that zones are finitely many.
    fn wait(&mut self) {
        let duration = |clock: usize| clock.checked_sub(1).map_or(0, |timer| self.timers[timer].1);
        for (from, row) in self.bounds.iter_mut().enumerate() {
            for (to, bound) in row.iter_mut().enumerate() {
                let is_open = from != to && (to == 0 || *bound > duration(from));
                *bound = if is_open { UNBOUNDED } else { (*bound).max(-duration(to) - 1) };
            }
        }
        self.tighten();
    }
}

impl Stage<'_> {
    /// `None` if the event cannot happen at this time. `outlook` has its rivals.
    pub(super) fn zone_after(&self, state: &State, event: &Event, outlook: &Outlook) -> Option<Zone> {
        let mut zone = state.zone.clone();
        let duration = self.protocol().guarded.iter().find_map(|block| match block.trigger {
            Trigger::Timer(duration) if block.act == event.act => Some(i128::from(duration)),
            _ => None,
        });
        let is_rival = |other: &&Event| other.kind == Kind::Timeout && other.act != event.act;
        let rivals = outlook.offers.iter().map(|offer| &offer.event).filter(is_rival);
        let in_same_thread = |rival: &&Event| match event.kind {
            Kind::Timeout => rival.others == event.others && self.times_out(outlook, rival, event),
            _ => event.kind == Kind::Receive && self.times_out(outlook, rival, event),
        };
        for clock in rivals.filter(in_same_thread).filter_map(|rival| state.zone.clock(rival)) {
            zone.bounds[clock][0] = zone.bounds[clock][0].min(zone.timers[clock - 1].1);
        }
        let expired = zone.clock(event).filter(|_| event.kind == Kind::Timeout);
        if let Some(clock) = expired {
            zone.bounds[0][clock] = zone.bounds[0][clock].min(-zone.timers[clock - 1].1);
        }
        zone.tighten().then_some(())?;
        expired.into_iter().for_each(|clock| zone.remove(clock));
        duration
            .filter(|_| event.kind == Kind::StartTimer)
            .into_iter()
            .for_each(|time| zone.start(event, time));
        zone.wait();
        Some(zone)
    }

    /// Whether the receive, or the inner timer, is inside the block of that timeout.
    fn times_out(&self, outlook: &Outlook, timeout: &Event, receive: &Event) -> bool {
        let protocol = self.protocol();
        let block = protocol.guarded.iter().find(|block| block.act == timeout.act);
        let sites =
            outlook.offers.iter().filter(|offer| offer.event == *receive).flat_map(|offer| &offer.sites);
        let is_own = timeout.others.iter().all(|member| receive.others.contains(member));
        is_own && block.is_some_and(|block| sites.into_iter().all(|site| block.inside.contains(&site.0)))
    }
}
