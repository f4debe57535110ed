//! Random protocols, as text. Whoever has just been told something usually speaks next, so that many are sound.

use fastrand::Rng;

pub struct Writer {
    rng: Rng,
    /// The agents that can be named here.
    agents: Vec<String>,
    speaker: String,
    has_set: bool,
    in_loop: bool,
    in_guarded: bool,
    budget: i32,
    acts: u32,
}

impl Writer {
    pub fn protocol(seed: u64) -> String {
        let mut rng = Rng::with_seed(seed);
        let (has_set, budget) = (rng.u8(..3) > 0, rng.i32(4..11));
        let agents: Vec<String> = ["A", "B", "C"][..if has_set { rng.usize(1..3) } else { 3 }]
            .iter()
            .map(|name| name.to_string())
            .collect();
        let crash = |rng: &mut Rng| if rng.u8(..10) == 0 { " may crash" } else { "" };
        let mut roles: Vec<String> = agents.iter().map(|name| format!("{name}{}", crash(&mut rng))).collect();
        roles.extend(has_set.then(|| format!("M[{}]{}", rng.u8(2..4), crash(&mut rng))));
        let group = if has_set { "var g in M at A" } else { "" };
        let mut writer = Self {
            rng,
            agents,
            speaker: "A".into(),
            has_set,
            in_loop: false,
            in_guarded: false,
            budget,
            acts: 0,
        };
        format!(
            "protocol P {{\nrole {}\nvar n = 0 at A\n{group}\n{}\n{}\n}}\n",
            roles.join(", "),
            writer.block(),
            writer.block()
        )
    }

    fn agent(&mut self) -> String {
        self.agents[self.rng.usize(..self.agents.len())].clone()
    }

    fn member(&self) -> Option<String> {
        self.agents.iter().rfind(|name| name.starts_with('m')).cloned()
    }

    fn act(&mut self) -> String {
        self.acts += 1;
        if self.rng.u8(..4) == 0 { "same".into() } else { format!("a{}", self.acts) }
    }

    fn message(&mut self) -> String {
        let from = if self.rng.u8(..8) > 0 && self.agents.contains(&self.speaker) {
            self.speaker.clone()
        } else {
            self.agent()
        };
        let to = match self.member() {
            Some(member) if self.rng.u8(..10) > 0 => {
                if member == from {
                    "A".into()
                } else {
                    member
                }
            }
            _ => self.agent(),
        };
        let act = self.act();
        if from == to {
            return if self.has_set && self.member().is_none() {
                format!("{from} -> M: {act}")
            } else {
                String::new()
            };
        }
        self.speaker = if self.rng.u8(..4) > 0 { to.clone() } else { from.clone() };
        let kind = ["sync ", "delayed "].get(self.rng.usize(..50)).unwrap_or(&"");
        let value = ["(x: 0..1)", "(1)"].get(self.rng.usize(..10)).unwrap_or(&"");
        format!("{kind}{from} -> {to}: {act}{value}")
    }

    fn block(&mut self) -> String {
        (0..self.rng.u8(1..3)).map(|_| self.statement() + "\n").collect()
    }

    fn branches(&mut self, keyword: &str, separator: &str) -> String {
        let speaker = self.speaker.clone();
        let mut branch = || {
            self.speaker = speaker.clone();
            if self.rng.u8(..12) == 0 { String::new() } else { self.message() + "\n" + &self.statement() }
        };
        format!("{keyword} {{\n{}\n}} {separator} {{\n{}\n}}", branch(), branch())
    }

    fn each(&mut self) -> String {
        let (name, group) =
            (format!("m{}", self.agents.len()), ["M", "M", "all M", "g", "M - g"][self.rng.usize(..5)]);
        self.agents.push(name.clone());
        let in_loop = self.in_loop;
        self.in_loop &= self.rng.u8(..6) == 0;
        self.speaker = if self.rng.bool() { name.clone() } else { "A".into() };
        let body = match self.rng.u8(..8) {
            0 => format!("repeat {}..2 {{ {} }}\n", self.rng.u8(..2), self.message()),
            _ => self.message() + "\n" + &self.block(),
        };
        (self.speaker, self.in_loop) = ("A".into(), in_loop);
        self.agents.pop();
        format!("each {name} in {group} {{\n{body}}}")
    }

    fn guarded(&mut self) -> String {
        let (kind, outer) = (self.rng.u8(..4), self.in_guarded);
        self.in_guarded = kind < 3;
        let body = self.block();
        self.in_guarded = outer;
        let late = if body.contains("->") && self.rng.u8(..5) > 0 { "late _ {}\n" } else { "" };
        self.speaker = "A".into();
        let after = if self.rng.bool() { self.statement() } else { String::new() };
        match (kind, self.agents.last().filter(|other| *other != "A").cloned()) {
            (3, Some(other)) => {
                format!("try {{\n{body}}} interrupt A -> {other}: stop {{\n{late}{after}\n}}")
            }
            (2, _) => format!("try at A {{\n{body}}} else {{\n{late}{after}\n}}"),
            _ => format!("within {}s at A {{\n{body}}} else {{\n{late}{after}\n}}", self.rng.u8(1..4)),
        }
    }

    fn statement(&mut self) -> String {
        self.budget -= 1;
        let member = self.member();
        match self.rng.u8(..24) {
            _ if self.budget < 0 => self.message(),
            0..=2 => self.branches("choice", "or"),
            3 => self.branches("par", "and"),
            4 if self.rng.bool() => self.branches("some", "or"),
            4 => format!("repeat {} {{\n{}}}", ["0..1", "1..2", "*"][self.rng.usize(..3)], self.block()),
            5 => {
                let outer = std::mem::replace(&mut self.in_loop, true);
                let (speaker, body) = (self.speaker.clone(), self.message() + "\n" + &self.block());
                (self.in_loop, self.speaker) = (outer, speaker);
                format!("loop {{ choice {{\n{body}}} or {{\n{}\nbreak\n}} }}", self.message())
            }
            6 if self.in_loop => format!("choice {{\n{}\nbreak\n}} or {{}}", self.message()),
            7 | 8 => self.guarded(),
            9 if self.in_guarded => "fail".into(),
            10 => "n = min(n + 1, 2)".into(),
            11 => {
                let on_members = member.map_or("g.is_empty".into(), |member| format!("{member} in g"));
                let condition = if self.has_set && self.rng.bool() {
                    on_members
                } else {
                    format!("n == {}", self.rng.u8(..3))
                };
                self.speaker = "A".into();
                self.branches(&format!("if {condition}"), "else")
            }
            12 if self.rng.u8(..4) == 0 => "assert n < 2".into(),
            13 if let Some(member) = &member => format!("drop {member}"),
            14 | 15 if let Some(member) = &member => {
                format!("g = {}{member}", ["", "g + "][self.rng.usize(..2)])
            }
            13 if self.has_set => format!("pick g: {} in M at A", ["0..1", "1", "*"][self.rng.usize(..3)]),
            14..=19 if self.has_set && (member.is_none() || self.rng.u8(..10) == 0) => self.each(),
            _ => self.message(),
        }
    }
}
