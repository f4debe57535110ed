//! Small random protocols in which anybody speaks at any time, so that messages race, come late and come twice.

use fastrand::Rng;

pub struct Racer {
    rng: Rng,
    /// Those who can be named here. `M` is the whole set, and `m` one of its members.
    agents: Vec<&'static str>,
    acts: u32,
    /// One message in so many has the same act.
    echoes: u8,
}

impl Racer {
    pub fn protocol(seed: u64) -> String {
        let mut rng = Rng::with_seed(seed);
        let casts: [&[&str]; 5] =
            [&["A", "B", "M"], &["A", "B", "M"], &["A", "M"], &["A", "B", "C"], &["A", "B"]];
        let agents = casts[rng.usize(..casts.len())].to_vec();
        let echoes = [2, 6][rng.usize(..2)];
        let (roles, depth) = (agents.join(", ").replace('M', "M[2]"), rng.u8(1..4));
        let group = if agents.contains(&"M") { "var g in M at A" } else { "" };
        let mut racer = Self { rng, agents, acts: 0, echoes };
        let main = racer.block(depth, 1);
        (racer.agents, racer.acts) = (vec!["X", "Y"], 0);
        let spawned = racer.block(1, 1);
        format!("protocol P {{\nrole {roles}\n{group}\n{main}\n}}\nprotocol Q {{ role X, Y; {spawned} }}\n")
    }

    fn message(&mut self, among: &[&str]) -> String {
        let ends = self.rng.choose_multiple(among, 2);
        let first = usize::from(self.rng.bool());
        self.acts += 1;
        let act = if self.rng.u8(..self.echoes) == 0 { 1 } else { self.acts };
        let manner = if self.rng.u8(..16) == 0 { "delayed " } else { "" };
        format!("{manner}{} -> {}: a{act}", ends[first], ends[1 - first])
    }

    fn block(&mut self, depth: u8, least: u8) -> String {
        let count = [least, 1, 1, 2, 3 - depth.min(2)][self.rng.usize(..5)];
        Vec::from_iter((0..count).map(|_| self.statement(depth))).join("; ")
    }

    fn handler(&mut self, depth: u8) -> String {
        let late = match self.rng.u8(..8) {
            0 | 1 => "",
            2 if self.agents.contains(&"M") => "late _ { g = M }\n",
            _ => "late _ {}\n",
        };
        format!("{{ {late}{} }}", self.block(depth, 0))
    }

    fn statement(&mut self, depth: u8) -> String {
        let agents = self.agents.clone();
        let Some(depth) = depth.checked_sub(1) else { return self.message(&agents) };
        let singles = Vec::from_iter(agents.iter().copied().filter(|own| *own != "M"));
        match self.rng.u8(..16) {
            0..=2 => {
                let owner = singles[self.rng.usize(..singles.len())];
                format!("within 1s at {owner} {{ {} }} else {}", self.block(depth, 1), self.handler(depth))
            }
            3..=5 if singles.len() > 1 => {
                let (body, trigger) = (self.block(depth, 1), self.message(&singles));
                format!("try {{ {body} }} interrupt {trigger} {}", self.handler(depth))
            }
            6 | 7 => {
                format!(
                    "repeat {} at {} {{ {} }}",
                    ["2", "1..2"][self.rng.usize(..2)],
                    agents[0],
                    self.block(depth, 1)
                )
            }
            8..=10 if agents.contains(&"M") => {
                self.agents = [singles, vec!["m"]].concat();
                let body = self.block(depth, 2);
                self.agents = agents;
                format!("each m in {} {{ {body} }}", ["g", "M", "M", "M"][self.rng.usize(..4)])
            }
            11 => format!("par {{ {} }} and {{ {} }}", self.block(depth, 1), self.block(depth, 1)),
            12 => format!("choice {{ {} }} or {{ {} }}", self.block(depth, 1), self.block(depth, 0)),
            13 if agents.contains(&"B") => "spawn Q(A, B)".into(),
            14 if agents.contains(&"m") => ["drop m", "g = g + m"][self.rng.usize(..2)].into(),
            _ => self.message(&agents),
        }
    }
}
