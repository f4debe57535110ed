//! Writes small random systems of agents: a boss, workers who are alike, and a board that they share.

use fastrand::Rng;

pub struct Writer {
    rng: Rng,
    names: u32,
}

const PRELUDE: &str = "protocol Job { role Boss, Hand[1..]
  Boss -> Hand: go
  within 1s at Boss { each h in Hand { choice { h -> Boss: yes(n: 0..1) } or { h -> Boss: no } } } else { late _ {} }
  each h in Hand { choice { Boss -> h: thanks } or {} }
}
enum Sign { bell }
class Board {
  var mark = false
  place ticket = 1
  port flip { mark = !mark }
  port is_marked { when mark }
  port grab { take ticket }
  port give { when !ticket; clear ticket; put ticket }
}
";

impl Writer {
    fn one_of(&mut self, texts: &[&str]) -> String {
        crate::random::one_of(&mut self.rng, texts)
    }

    fn condition(&mut self) -> String {
        self.one_of(&["p", "!p", "q(0)", "!q", "board.is_marked", "p && q"])
    }

    fn statement(&mut self, other: &str, depth: u8) -> String {
        let block = |writer: &mut Self| writer.block(other, depth.saturating_sub(1));
        match self.rng.u8(..if depth == 0 { 12 } else { 18 }) {
            0..=2 => self.one_of(&["add p", "remove p", "set q(0)", "add q(1)", "remove q(_)"]),
            3 => self.one_of(&["board.flip", "board.flip", "board.grab", "board.give"]),
            4..=5 => format!("send {} to {other}", self.one_of(&["ping", "pong"])),
            6 => self.one_of(&["achieve side", "pursue side", "priority 1", "after 1s"]),
            7 => format!("if {} {{ {} }}", self.condition(), self.one_of(&["fail", "return", "stop"])),
            8 => format!(
                "receive {{ pong => add p; {} }}",
                self.one_of(&["", "after 1s => {}", "after 1s => {}"])
            ),
            9 => {
                self.names += 1;
                format!("pick w{0} in find(Job.Hand); send ping to w{0}", self.names)
            }
            10 => self.one_of(&["think", "assert !p && !board.is_marked"]),
            11 => format!("when {}", self.condition()),
            12..=13 => format!("choice {{ {} }} or {{ {} }}", block(self), block(self)),
            14..=15 => format!("if {} {{ {} }} else {{ {} }}", self.condition(), block(self), block(self)),
            16 => format!("par {{ {} }} and {{ {} }}", block(self), block(self)),
            _ => format!(
                "while {} {{ {} }}",
                self.condition(),
                self.one_of(&["board.flip", "add p; remove p", "think"])
            ),
        }
    }

    fn block(&mut self, other: &str, depth: u8) -> String {
        (0..self.rng.u8(..3)).map(|_| self.statement(other, depth)).collect::<Vec<_>>().join("\n")
    }

    fn members(&mut self) -> String {
        let reaction = self.one_of(&[
            "",
            "",
            "fail on ping;",
            "suspend on add p; wake on percept bell;",
            "succeed when q(1);",
        ]);
        format!(
            "belief p; belief q: 0..1
             method think {{ {} }}
             plan aside for side {{ {reaction} {} }}
             plan answer on ping from other {{ {} }}
             plan note on pong {{}}
             {}",
            self.one_of(&["add q(0)", "choice { add p } or {}", "board.flip"]),
            self.one_of(&["add p", "set q(1); remove p", "board.flip", "fail"]),
            self.one_of(&["", "add p", "send pong to other", "if !p { add p; send pong to other }"]),
            self.one_of(&[
                "",
                "",
                "plan rung on percept bell { add q(1) }",
                "incoming pong { remove p }",
                "outgoing ping { think }"
            ]),
        )
    }

    fn atom(&mut self) -> String {
        self.one_of(&[
            "boss believes p",
            "boss believes q(1)",
            "board.mark",
            "(exists h in hands: h believes p)",
            "(forall h in hands: h believes q)",
            "boss intends side",
            "(exists h in hands: h sends yes(1))",
            "boss sends ping",
            "deadlock",
        ])
    }

    fn property(&mut self) -> String {
        let (first, second) = (self.atom(), self.atom());
        match self.rng.u8(..9) {
            0 => format!("AG !({first} && {second})"),
            1 => format!("EF ({first} && !{second})"),
            2 => format!("AG EF {first}"),
            3 => format!("F {first}"),
            4 => format!("G ({first} -> F {second})"),
            5 => format!("F G !{first}"),
            6 => format!("(!{first}) W {second}"),
            7 => format!("EF AG {first}"),
            _ => format!("forall h in hands: G (h believes p -> F {first})"),
        }
    }

    pub fn system(seed: u64) -> String {
        let mut writer = Self { rng: Rng::with_seed(seed), names: 0 };
        let (boss, hand) = (writer.members(), writer.members());
        let [before, after] = [(); 2].map(|()| writer.block("find(Job.Hand)", 1));
        let (working, goal) = (
            writer.block("talk.Boss", 1),
            writer.one_of(&["", "", " until q(1)", " unless board.is_marked"]),
        );
        let answer = writer.one_of(&[
            "talk.send no",
            "choice { talk.send yes(1) } or { talk.send no }",
            "talk.send yes(0)",
            "if !p { talk.send no }",
        ]);
        let thanks = writer.one_of(&["", "", "talk.send thanks to h"]);
        let hand_value = if writer.rng.u8(..6) == 0 {
            "Hand(board); spare = external Job.Hand may crash"
        } else {
            "Hand(board)"
        };
        let (value, spare) = hand_value.split_once(';').unwrap_or((hand_value, ""));
        let properties: Vec<String> =
            (0..3).map(|number| format!("property p{number}: {}", writer.property())).collect();
        format!(
            "{PRELUDE}
agent Boss(board: Board) plays Job.Boss {{
  {boss}
  belief has_asked
  goal lead{goal}
  plan lead for lead when !has_asked {{
    add has_asked
    {before}
    let talk = start Job(Hand: find(Job.Hand))
    talk.send go
    receive talk {{ yes(_) from h => {{ send pong to h; {thanks} }}; no => {{}}; after 1s => {{}} }}
    {after}
  }}
  plan late_yes on Job.yes(_) {{}}
  plan late_no on Job.no {{}}
  rest when true
}}
agent Hand(board: Board) plays Job.Hand {{
  {hand}
  plan work on talk: Job.go {{
    {working}
    {answer}
  }}
  plan thanked on Job.thanks {{}}
  plan unused for lead {{ achieve side; send ping to self }}
}}
system Random {{
  channels {}
  board = new Board
  boss = Boss(board)
  hands = {{{value} for _ in 1..{}}}; {spare}
  {}
  {}
}}",
            writer.one_of(&["fifo", "fifo", "fifo", "mailbox", "unordered", "fifo, lossy"]),
            writer.rng.u8(1..3).max(if spare.is_empty() { 2 } else { 1 }),
            writer.one_of(&["", "", "process { boss.perceive(bell) }"]),
            properties.join("\n  "),
        )
    }
}
