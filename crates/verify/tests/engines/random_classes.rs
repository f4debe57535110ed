//! Random source text for small systems that use every kind of member and statement.

use fastrand::Rng;

pub struct Writer {
    pub rng: Rng,
    /// Whether to use what cannot be unfolded: queues, counts, new objects and abandoned calls.
    pub dynamic: bool,
}

impl Writer {
    fn one_of(&mut self, options: &[&str]) -> String {
        crate::random::one_of(&mut self.rng, options)
    }

    fn value(&mut self) -> String {
        self.one_of(&["0", "1", "v", "1 - v", "v", "any()", "any() * v"])
    }

    /// Part of one step. It adds no token without taking one.
    fn clause(&mut self, with_ports: bool) -> String {
        let [from, to] = [(); 2].map(|()| self.one_of(&["a", "b"]));
        let (value, name) = (self.value(), format!("x{}", self.rng.u16(..)));
        match self.rng.usize(..if with_ports { 15 } else { 12 }) {
            0..3 => format!(
                "take {from}({name}); put {to}({})",
                self.one_of(&[&name, &value, &format!("1 - {name}")])
            ),
            3 => format!(
                "take {from}({}) * {}; put {to}({value})",
                self.one_of(&["0", "v", "_"]),
                self.rng.usize(1..3)
            ),
            4 => format!("read {from}({name}); v = {name}"),
            5 => format!("not {from}({})", self.one_of(&["0", "v", "_"])),
            6 => format!("not {{ take a({name}); take {from}({name}) }}"),
            7 => format!("if {from}(v) {{ v = {value} }} else {{ when v == {} }}", self.rng.usize(..2)),
            8 => self.one_of(&["v = 1 - v", "v = 1 - v", "v = v + 1", "clear b", "assert v == 0 || a"]),
            9 if self.dynamic => self
                .one_of(&["take a(q); put line(q)", "take line(q); put a(q)", "when a <= 1"])
                .replace('q', &name),
            10 if self.dynamic => self.one_of(&[
                "held = Some(new Box(v))",
                "held = None",
                "if held == None { held = Some(new Busy(v)) }",
            ]),
            9..12 => format!("pick {name} in Bit when {name} >= v; v = {name}"),
            12 => format!("give({name}); put {to}({name})"),
            13 => "give(_); give(v); put a(0)".into(),
            _ => "not give(1)".into(),
        }
    }

    fn clauses(&mut self, with_ports: bool) -> String {
        (0..self.rng.usize(1..3)).map(|_| self.clause(with_ports)).collect::<Vec<_>>().join("; ")
    }

    fn statement(&mut self, depth: usize, calls: &[&str]) -> String {
        let inner = |writer: &mut Self| writer.statements(depth.saturating_sub(1), calls);
        match self.rng.usize(..if depth == 0 { 5 } else { 10 }) {
            0..2 => format!("atomic {{ {} }}", self.clauses(true)),
            2..4 if !calls.is_empty() => format!("v = {}", self.one_of(calls)),
            2..5 => self.one_of(&["v = any()", "when v == 0", "after 1s", "let w = v; v = 1 - w"]),
            5 => format!("choice {{ {} }} or {{ {} }}", inner(self), inner(self)),
            6 => format!("par {{ {} }} and {{ {} }}", self.statement(0, calls), self.statement(0, calls)),
            7 => format!("if v == 0 {{ {} }} else {{ {} }}", inner(self), inner(self)),
            8 => format!("while v == 0 {{ {} }}", inner(self)),
            _ => format!("for _ in 1..2 {{ {} }}", self.statement(0, calls)),
        }
    }

    fn statements(&mut self, depth: usize, calls: &[&str]) -> String {
        (0..self.rng.usize(1..3)).map(|_| self.statement(depth, calls)).collect::<Vec<_>>().join("; ")
    }

    fn behaviour(&mut self, name: &str, calls: &[&str]) -> String {
        match self.rng.usize(..8) {
            0..3 => format!("transition {name} {{ {} }}", self.clauses(true)),
            3 => format!("transition {name} {{ take a(_); put b({}) }}", self.one_of(calls)),
            4 => format!("process {name} {{ loop {{ {} }} }}", self.statement(1, calls)),
            5 => format!("process {name} {{ {}; stop }}", self.statement(0, calls)),
            6 => format!("process {name} {{ {} }}", self.statements(1, calls)),
            _ => String::new(),
        }
    }

    pub fn system(&mut self) -> String {
        let places = "place a: Bit = [0, 1]; place b: Bit; queue line: Bit; var v: Bit = 0; var held: Option<Box> = None";
        let race =
            if self.dynamic { "par { return plain(0) } and { return netted(1) }" } else { "return plain(1)" };
        let (calls, outer) =
            (["plain(v)", "netted(0)", "race"], ["one.plain(v)", "two.netted(1)", "two.plain(0)"]);
        format!(
            "type Bit = 0..1
             extern fn any() -> Bit
             class Box(bit: Bit) {{}}
             class Busy extends Box(0) {{ var done = false; process {{ done = true }} }}
             class Base {{
               {places}
               port give(x: Bit) {{ take a(x) }}
               method plain(x: Bit) -> Bit {{ {}; return x }}
               method netted(x: Bit) -> Bit {{
                 place go = 1; place mid
                 transition {{ take go; {}; put mid }}
                 transition {{ take mid; return x * v }}
               }}
               method race -> Bit {{ {race} }}
               {}
             }}
             class Derived extends Base {{
               port give(x: Bit) {{ choice {{ super.give(x) }} or {{ take b(x) }} }}
               method plain(x: Bit) -> Bit {{ 1 - super.plain(x) }}
               {}
               {}
             }}
             system Main {{
               {places}
               one = new Base; two: Base = new Derived
               port give(x: Bit) {{ {}.give(x) }}
               {}
               {}
               property p: AG EF one.v == two.v
               property q: AG (two.give(1) || a(0))
             }}",
            self.statement(1, &[]),
            self.clause(false),
            self.behaviour("act", &calls),
            {
                let name = self.one_of(&["act", "act", "more"]);
                self.behaviour(&name, &calls)
            },
            self.one_of(&["", "rest when v == 0"]),
            self.one_of(&["one", "two"]),
            self.behaviour("main", &outer),
            self.one_of(&["", "rest when true"]),
        )
        .replace("Busy(v)", "Busy")
    }
}
