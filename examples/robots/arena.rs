//! A flat world with walls, round obstacles and robots, as a DEVS component. Lengths are metres, angles degrees.

use std::time::Duration;

use colloquy::Error;
use colloquy::devs::{Component, Message};
use serde::Deserialize;
use serde_json::json;

pub const SIZE: [f64; 2] = [8.0, 6.0];
pub const ROBOT_RADIUS: f64 = 0.22;
pub const TICK: Duration = Duration::from_millis(100);

const SPEED: f64 = 0.4;
const TURNING_SPEED: f64 = 90.0;
const SONAR_RANGE: f64 = 2.5;

/// The most by which a sonar and the compass err, and the share of echoes that are missed.
const SONAR_NOISE: f64 = 0.03;
const COMPASS_NOISE: f64 = 2.0;
const MISSED_ECHOES: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Disc {
    pub centre: [f64; 2],
    pub radius: f64,
}

#[derive(Clone, Copy)]
pub struct Robot {
    pub at: [f64; 2],
    pub heading: f64,
    /// It shows that the robot is in a formation.
    pub is_lit: bool,
    is_advancing: bool,
    left_to_turn: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Command {
    Forward,
    Halt,
    Turn { degrees: f64 },
    Light { is_on: bool },
}

#[derive(Deserialize)]
struct Order {
    robot: usize,
    command: Command,
}

pub struct Arena {
    pub obstacles: Vec<Disc>,
    /// The robots at each tick so far.
    pub history: Vec<[Robot; 2]>,
    robots: [Robot; 2],
    random: fastrand::Rng,
}

fn direction(angle: f64) -> [f64; 2] {
    [angle.to_radians().cos(), angle.to_radians().sin()]
}

pub fn distance(from: [f64; 2], to: [f64; 2]) -> f64 {
    (to[0] - from[0]).hypot(to[1] - from[1])
}

impl Arena {
    pub fn new(seed: u64) -> Self {
        let (mut random, mut discs) = (fastrand::Rng::with_seed(seed), Vec::<Disc>::new());
        while discs.len() < 6 {
            let radius = if discs.len() < 2 { ROBOT_RADIUS } else { 0.2 + 0.3 * random.f64() };
            let centre = SIZE.map(|side| 1.0 + (side - 2.0) * random.f64());
            if discs.iter().all(|other| distance(other.centre, centre) > other.radius + radius + 0.8) {
                discs.push(Disc { centre, radius });
            }
        }
        let robot = |at: usize| Robot {
            at: discs[at].centre,
            heading: 360.0 * random.f64(),
            is_lit: false,
            is_advancing: false,
            left_to_turn: 0.0,
        };
        let robots = [0, 1].map(robot);
        Self { obstacles: discs.split_off(2), history: Vec::new(), robots, random }
    }

    /// How far it is from a robot's rim to the first thing in this direction.
    fn free_way(&self, own: usize, angle: f64) -> f64 {
        let (at, way) = (self.robots[own].at, direction(angle));
        let walls = [0, 1]
            .map(|axis| (if way[axis] > 0.0 { SIZE[axis] - at[axis] } else { at[axis] }) / way[axis].abs());
        let other = Disc { centre: self.robots[1 - own].at, radius: ROBOT_RADIUS };
        let discs = self.obstacles.iter().chain([&other]).filter_map(|Disc { centre, radius }| {
            let along = (centre[0] - at[0]) * way[0] + (centre[1] - at[1]) * way[1];
            let inside = radius.powi(2) - (distance(at, *centre).powi(2) - along.powi(2));
            (along > 0.0 && inside >= 0.0).then(|| along - inside.sqrt())
        });
        discs.chain(walls).fold(f64::INFINITY, f64::min) - ROBOT_RADIUS
    }

    /// The nearest thing in each of eight sectors of 45 degrees.
    fn sectors(&self, own: usize) -> [f64; 8] {
        std::array::from_fn(|sector| {
            let angles =
                (-4..=4).map(|ray| self.robots[own].heading + 45.0 * sector as f64 + 5.0 * f64::from(ray));
            angles.map(|angle| self.free_way(own, angle)).fold(f64::INFINITY, f64::min)
        })
    }

    fn step(&mut self, own: usize) -> Message {
        let (seconds, before) = (TICK.as_secs_f64(), self.sectors(own));
        let robot = &mut self.robots[own];
        let turn = robot.left_to_turn.clamp(-TURNING_SPEED * seconds, TURNING_SPEED * seconds);
        (robot.heading, robot.left_to_turn) = (robot.heading + turn, robot.left_to_turn - turn);
        let is_pressed = |gap: f64| gap < 1.5 * SPEED * seconds;
        if robot.is_advancing && ![7, 0, 1].into_iter().any(|sector| is_pressed(before[sector])) {
            robot.at = [0, 1].map(|axis| robot.at[axis] + direction(robot.heading)[axis] * SPEED * seconds);
        }
        let (robot, gaps, random) = (self.robots[own], self.sectors(own), &mut self.random);
        let compass =
            (robot.heading + COMPASS_NOISE * (2.0 * random.f64() - 1.0)).round().rem_euclid(360.0) as i64;
        let sonars = gaps.map(|gap| {
            let echo = if random.f64() < MISSED_ECHOES {
                SONAR_RANGE
            } else {
                gap + SONAR_NOISE * (2.0 * random.f64() - 1.0)
            };
            (100.0 * echo.clamp(0.0, SONAR_RANGE)).round() as i64
        });
        let is_moving = robot.is_advancing || robot.left_to_turn != 0.0;
        let view = json!({"sonars": sonars, "compass": compass});
        (
            "readings".into(),
            json!({"robot": own, "view": view, "bumpers": gaps.map(is_pressed), "is_moving": is_moving}),
        )
    }
}

impl Component for Arena {
    fn next_time(&mut self) -> Option<Duration> {
        Some(TICK * self.history.len() as u32)
    }

    fn internal(&mut self, _: Duration, _: &[&str]) -> Result<Vec<Message>, Error> {
        let readings = vec![self.step(0), self.step(1)];
        self.history.push(self.robots);
        Ok(readings)
    }

    fn external(&mut self, _: Duration, inputs: Vec<Message>) -> Result<(), Error> {
        for (_, order) in inputs {
            let Order { robot, command } = serde_json::from_value(order).map_err(Error::new)?;
            let robot = &mut self.robots[robot];
            match command {
                Command::Light { is_on } => robot.is_lit = is_on,
                Command::Turn { degrees } => (robot.is_advancing, robot.left_to_turn) = (false, degrees),
                Command::Forward | Command::Halt => {
                    (robot.is_advancing, robot.left_to_turn) = (matches!(command, Command::Forward), 0.0)
                }
            }
        }
        Ok(())
    }
}
