//! A system must not pass a check because fairness, a reduction or a question has left a behaviour out.

use crate::minds::refused;
use crate::systems::model;

pub fn verdict(source: &str, property: &str, flags: &[&str]) -> String {
    model(source)
        .run(&[&["check", "m.cq", "--json", "--property", property], flags].concat())
        .verdicts()
        .remove(0)
}

pub fn is_violated_by_each_search(source: &str, property: &str) {
    for flags in [&[][..], &["--no-reduce"], &["--engine", "symbolic"]] {
        assert_eq!(verdict(source, property, flags), "violated", "{flags:?}: {source}");
    }
}

#[test]
fn fairness_makes_no_external_agent_crash_or_end() {
    for (flow, manner, must) in [
        ("loop { ROUND }", "may crash", "violated"),
        ("loop { ROUND; may end }", "", "violated"),
        ("repeat * { ROUND }", "unfair", "violated"),
        ("ROUND; may end; ROUND", "may crash", "holds"),
    ] {
        let flow = flow.replace("ROUND", "Source -> Sink: item; Sink -> Source: ok");
        let source = format!(
            "protocol Feed {{ role Source, Sink; {flow} }}
            agent Sink plays Feed.Sink {{ plan p on talk: Feed.item {{ talk.send ok }} }}
            system S {{ k = Sink; s = external Feed.Source(Sink: k) {manner}; property p: F G !(s sends item) }}"
        );
        assert_eq!(verdict(&source, "p", &[]), must, "{flow} {manner}");
    }
}

#[test]
fn a_refinement_that_is_blocked_is_not_passed_over() {
    let deciding = |stock: u8| {
        format!(
            "use std::gnet
            protocol P {{ role A, B; A -> B: ask; B -> A: yes }}
            agent Host plays P.B {{ planner Gnet; place stock = {stock}; incoming ask {{}}; refine sensor when false {{}}
              refine make_decision on talk: P.ask {{ take stock; talk.send yes }} }}
            system S {{ b = Host; a = external P.A(B: b); property p: F b sends yes }}"
        )
    };
    for property in ["p", "no_deadlock", "conforms"] {
        assert_eq!([0, 1].map(|stock| verdict(&deciding(stock), property, &[])), ["violated", "holds"]);
    }
    let source = |members: &str| {
        format!(
            "use std::gnet
            agent Base {{ planner Gnet; var ready = false; var fell = false; refine sensor when !fell {{ fell = true }} }}
            agent Sub extends Base {{ {members} }}
            system S {{ w = Sub; property p: EF w.fell }}"
        )
    };
    assert_eq!(verdict(&source("refine sensor { when ready }"), "p", &[]), "violated");
    assert_eq!(verdict(&source("refine sensor when ready {}"), "p", &[]), "holds");
    assert_eq!(verdict(&source("refine update { when ready }"), "no_deadlock", &[]), "violated");
}

#[test]
fn a_goal_is_stuck_even_while_its_agent_is_busy() {
    let source = |more: &str| {
        format!(
            "agent B {{
              belief key; belief open; goal enter until open
              plan unlock for enter when key {{ add open }}
              plan echo on ping from o {{ send pong to o }}
              {more}
            }}
            agent P(b: Agent) {{ goal go; plan p for go {{ loop {{ send ping to b; receive {{ pong => {{}} }} }} }} }}
            system S {{ b = B; p = P(b) }}"
        )
    };
    is_violated_by_each_search(&source(""), "no_deadlock");
    let told = model(&source("")).run(&["check", "m.cq"]).out;
    assert_eq!(told.matches("b has no plan left for its goal `enter`").count(), 1, "{told}");
    for cure in ["rest when true", "goal look; plan find_key for look { add key }"] {
        assert_eq!(verdict(&source(cure), "no_deadlock", &[]), "holds", "{cure}");
    }
}

#[test]
fn what_is_only_asked_may_not_call_an_extern_fn() {
    let sensor = "class K { port ok { when well() } }\nsystem S { k = new K; var n = 0;";
    for (source, is_refused) in [
        ("agent A { goal go; plan p for go when well() { } }\nsystem S { a = A }".into(), true),
        ("agent A { goal go until well(); plan p for go { } }\nsystem S { a = A }".into(), true),
        (format!("{sensor} process {{ if !k.ok {{ n = 1 }} }} }}"), true),
        (format!("{sensor} property p: AG k.ok }}"), true),
        (format!("{sensor} process {{ atomic {{ not {{ when well() }}; n = 1 }} }} }}"), true),
        (format!("{sensor} process {{ k.ok; if !well() {{ n = 1 }} }} }}"), false),
        (
            "agent A { belief b; goal go; plan p for go { if well() { add b } } }\nsystem S { a = A }".into(),
            false,
        ),
    ] {
        let outcome = model(&format!("extern fn well() -> Bool\n{source}")).run(&["check", "m.cq"]);
        let is_told = outcome.err.contains("a condition that is only asked");
        assert_eq!(
            (outcome.status, is_told),
            (if is_refused { 2 } else { 0 }, is_refused),
            "{source}: {}",
            outcome.err
        );
    }
}

/// Two alike agents, each of which sends `vote(1)` or `vote(2)`.
fn with_voters(members: &str, property: &str) -> String {
    format!(
        "record Vote(who: Agent, n: Int)
        agent W(m: Agent) {{ goal go; plan p for go {{ choice {{ send vote(1) to m }} or {{ send vote(2) to m }} }} }}
        agent M {{ {members}; goal decide; rest when true }}
        system S {{ m = M; ws = {{W(m) for _ in 1..2}}; property p: {property} }}"
    )
}

#[test]
fn symmetry_hides_no_order_in_which_agents_are_gone_through() {
    for (first, second) in [(1, 2), (2, 1)] {
        let removed = format!(
            "belief peer: (Agent, Int)
            plan a on vote(n: Int) from w {{ add peer(w, n) }}
            plan s for decide when peer(_, 1) && peer(_, 2) {{ remove peer(_, _) }}
            plan one on remove peer(_, {first}) {{ fail on remove peer(_, {second}); when false }}
            plan two on remove peer(_, {second}) {{ fail on remove peer(_, {first}); when false }}"
        );
        is_violated_by_each_search(&with_voters(&removed, "AG (deadlock -> !(m intends one))"), "p");
        let quantified = format!(
            "var votes: Set<Vote> = {{}}; belief seen
            plan a on vote(n: Int) from w {{ votes = votes.insert(Vote(w, n)) }}
            plan c for decide when {{own.n for own in votes}}.len == 2 {{
              register(\"x\"); if exists own in votes: 10 / (own.n - {first}) != 0 {{ add seen }}
            }}"
        );
        is_violated_by_each_search(&with_voters(&quantified, "true"), "no_errors");
    }
}

#[test]
fn ltl_sees_whether_a_private_step_comes_before_a_deadlock() {
    let source = "class Gate { var open = true; port shut { open = false }; port pass { when open } }
        agent A(g: Gate) { var n = 0; goal go; plan p for go { n = 1; g.pass; loop { n = 3 - n } } }
        system S {
          g = new Gate; a = A(g); var done = false
          process { atomic { g.shut; done = true } }
          property p: !done W (done && !deadlock)
        }";
    assert_eq!(verdict(source, "p", &[]), "violated");
}

#[test]
fn a_place_that_would_overflow_gives_unknown() {
    let source = "system S {
        place p = 4294967295; var k = 0; rest when true
        transition t { when k < 3; k = k + 1; put p * 4294967295 } }";
    assert_eq!(verdict(source, "no_deadlock", &["--threads", "1"]), "unknown");
}

#[test]
fn refinement_keeps_an_object_that_reaches_the_stack_through_the_system() {
    let source = "use std::tiers
        core tier Echo { on input n: Int { output n } }
        core tier Small { on input n: Int when n < 5 { output n } }
        class Driver(house: House) { transition go { house.poke }; rest when true }
        system House {
          stack = Echo + Anything({1}, {}); driver = new Driver(self)
          port poke { stack.input(9) }
          property r: stack refines Small + Anything({1}, {})
        }";
    assert_eq!(verdict(source, "r", &[]), "violated");
}

#[test]
fn to_intend_some_payment_is_not_to_intend_each() {
    let judged = |amount| {
        let source = format!(
            "semantics S {{ performative promise(n: Int) from i to j {{ pre (i intends pay(_) -> i intends pay(n)) }} }}
            agent A(b: Agent) {{ goal pay(1); plan p for pay(_) {{ send promise({amount}) to b }} }}
            agent B {{ plan l on promise(_) {{}} }}
            system Y {{ semantics S; b = B; a = A(b) }}"
        );
        verdict(&source, "sincere", &[])
    };
    assert_eq!([1, 3].map(judged), ["holds", "violated"]);
}

#[test]
fn a_message_that_a_tier_has_changed_is_not_taken_for_a_later_one() {
    let source = "use std::tiers
        semantics S { performative ok from i to j { pre i believes x } }
        tier T { on update that _ sends no to b { lower that owner sends ok to b } }
        agent A(b: Agent) { belief x = true; goal g; plan p for g { atomic { send no to b; send ok to b; remove x } } }
        agent B { plan p on ok {} }
        system Y { semantics S; b = B; a = T + A(b) }";
    assert_eq!(verdict(source, "sincere", &[]), "violated");
}

#[test]
fn a_verdict_says_which_messages_it_has_not_judged() {
    let partial = "semantics S { performative pay(n: Int) from i to j { when n < 3; pre i believes rich } }
        agent A(b: Agent) { belief rich; goal g; plan p for g { send pay(3) to b } }
        agent B { plan l on pay(_) {} }
        system Y { semantics S; b = B; a = A(b) }";
    let screened = "use std::tiers
        protocol P { role C, S; C -> S: ask; S -> C: answer }
        tier T { on update that _ sends answer { } }
        system Y { s = T + external P.S; c = external P.C(S: s) }";
    for (source, assumed) in
        [(partial, "cannot be carried out: `pay`"), (screened, "does not judge an `external`")]
    {
        let told = model(source).run(&["check", "m.cq"]).out;
        assert!(told.contains(assumed), "{told}");
    }
}

#[test]
fn an_agent_does_what_the_manual_says_in_its_corners() {
    for (agents, system, formula) in [
        // Each way to bind a context is tried.
        (
            "agent A { belief b: Int = [1, 2]; var n = 0; plan p on percept 0 when b(s) && s > 0 { n = n + 1; fail } }",
            "process { a.perceive(0) }",
            "AG a.n <= 1",
        ),
        // Another class's `set` is about another belief.
        (
            "abstract agent Base { belief b: Int = [1] }; agent A extends Base { belief b: Int = [2] }
            agent Other { belief b: Int; plan p on percept 0 { set b(9) } }",
            "",
            "!(a believes b(1))",
        ),
        // One that has stopped starts no plan.
        (
            "agent A { belief b; goal go; plan p for go { atomic { add b; stop } }; plan q on add b { broadcast bye } }
            agent C { belief told; plan p on bye { add told } }",
            "c = C",
            "EF c believes told",
        ),
        // A name stands for its goals with any number of fields.
        (
            "agent A { goal go; plan p for go { pursue go(1) }; plan q for go(_) { receive { never => {} } } }",
            "",
            "F G !(a intends go)",
        ),
    ] {
        let source = format!("{agents}\nsystem S {{ a = A\n{system}\nproperty p: {formula} }}");
        assert_eq!(verdict(&source, "p", &[]), "violated", "{source}");
    }
    refused("system S { var deadlock = false; property p: AG !deadlock }", "rename the system's own");
    for (one, other) in [(r#""a b""#, r#""ab""#), ("[[[1]], []]", "[[], [[1]]]")] {
        let parents = format!("abstract agent P {{ var s = {one} }}; abstract agent Q {{ var s = {other} }}");
        refused(&format!("{parents}; agent A extends P, Q {{ }}; system S {{ a = A }}"), "first value");
    }
}

#[test]
fn a_port_does_not_take_an_unbound_argument_for_any_value() {
    for first in [
        "not taken(j)",
        "when taken(j)",
        "not is_taken(j)",
        "drain taken(j)",
        "is_untaken(j)",
        "if job > 2 { read job(j) }; not taken(j)",
    ] {
        let ports = "port is_taken(j: Int) { read taken(j) }; port is_untaken(j: Int) { not taken(j) }";
        let system = |body: String| {
            format!(
                "system S {{ place job: Int = [1, 2]; place taken: Int = [2]; {ports}
                port free(j: Int) {{ {body} }}; property p: AG !free(_) }}"
            )
        };
        refused(&system(format!("{first}; read job(j)")), "`S.free` needs a value for `j`");
        assert_eq!(verdict(&system(format!("read job(j); {first}")), "p", &[]), "violated", "{first}");
    }
}

#[test]
fn a_condition_sees_every_token_of_a_queue() {
    let source = "system S { queue q: Int = [1]; process { put q(2) }; property p: AG !q(2) }";
    is_violated_by_each_search(source, "p");
    let source =
        "system S { queue q: Int = [1, 2]; process { not q(2); assert false }; property p: AG !q(3) }";
    assert_eq!(["no_errors", "p"].map(|check| verdict(source, check, &[])), ["holds"; 2]);
}

#[test]
fn a_name_that_cannot_mean_what_it_seems_to_is_refused() {
    for statement in ["pick b in Block", "let b = at", "let (x, b) = (1, at)"] {
        let source =
            format!("enum Block {{ a, b }}; system S {{ var at = a; transition {{ {statement} }} }}");
        refused(&source, "`b` is a value of an enum");
    }
    let source = "fn F(x: Bool) -> Bool { false }; system S { var y = 0; property p: F(y == 0) }";
    refused(source, "is a temporal operator");
    assert_eq!(verdict(&source.replace("F(y", "`F`(y"), "p", &[]), "violated");
}

#[test]
fn a_lock_that_is_released_twice_in_one_step_is_an_error() {
    let source =
        "use std::sync\nsystem S { l = new Lock; process { l.acquire; atomic { l.release; l.release } } }";
    assert_eq!(verdict(source, "no_errors", &[]), "violated");
}

#[test]
fn a_claim_counts_beside_a_goal_or_a_belief_of_its_name() {
    let source = "semantics M { performative order(p: Term) from i to j { pre !(i intends p) } }
        agent A(b: Agent) { belief at: Int = [0]; goal at(1) until at(1)
          plan p for at(1) { send order(that at(1)) to b; set at(1) } }
        agent B { plan l on order(_) {} }
        system S { semantics M; b = B; a = A(b) }";
    assert_eq!(verdict(source, "sincere", &[]), "violated");
    for (never, must) in [
        ("b intends pay(1)", "violated"),
        ("b intends pay", "violated"),
        ("b intends pay(3)", "holds"),
        ("b believes price(_)", "violated"),
        ("b believes price(2)", "holds"),
        ("b believes price(any)", "violated"),
        ("b intends pay(any)", "violated"),
    ] {
        let source = format!(
            "semantics M {{ performative ask(n: Int) from i to j {{ effect j intends pay(n); effect j believes price(5) }} }}
            agent A(b: Agent) {{ goal g; plan p for g {{ send ask(1) to b }} }}
            agent B {{ belief price: 1..3; plan l on ask(_) {{}}; plan q for pay(_) {{}}
              plan r on percept 1 {{ pursue pay(2) }} }}
            system S {{ semantics M; b = B; a = A(b); property p: AG !({never}) }}"
        );
        assert_eq!(verdict(&source, "p", &[]), must, "{never}");
    }
}

#[test]
fn an_unrefined_g_net_may_say_what_it_does_not_owe_and_need_not() {
    for formula in ["AG !(host sends extra)", "F host sends extra"] {
        let source = format!(
            "use std::gnet
            protocol P {{ role A, B; A -> B: hello; B -> A: welcome; may end; B -> A: extra }}
            agent Host plays P.B {{ planner Gnet; incoming hello {{}}; refine sensor when false {{}} }}
            system S {{ host = Host; guest = external P.A(B: host); property p: {formula} }}"
        );
        assert_eq!(verdict(&source, "p", &[]), "violated", "{formula}");
    }
}

#[test]
fn a_denied_conjunction_is_judged_in_each_mind_that_it_is_about() {
    let source = "semantics M { performative say(p: Term) from i to j {
          effect j believes !(i believes land); completion !(i believes land && j believes sea) } }
        agent X(mate: Agent) { belief land = true; goal g; plan p for g { send say(1) to mate } }
        agent Y { belief sea = true; plan l on say(_) {} }
        system S { semantics M; y = Y; x = X(y); property effective }";
    assert_eq!(verdict(source, "effective", &[]), "violated");
}

#[test]
fn a_message_that_is_stuck_in_a_parade_tier_is_work_pending() {
    let source = "use std::parade
        agent A(o: Agent) { goal g; plan p for g { send hi to o } }
        tier Jammed { on event _ { when false } }
        agent B { plan p on hi {} }
        system S { b = Interaction({}) + Jammed + B; a = A(b) }";
    assert_eq!(verdict(source, "no_deadlock", &[]), "violated");
    assert_eq!(verdict(&source.replace("+ Jammed", ""), "no_deadlock", &[]), "holds");
}

#[test]
fn an_agent_that_does_not_understand_an_early_message_does_not_conform() {
    let source = "protocol P { role A, B, V; A -> B: go; A -> V: a; B -> V: b; V -> A: done }
        agent V plays P.V { plan r on t: P.a { t.send done } }
        agent A(b: Agent, v: Agent) plays P.A { goal g; plan d on done {}
          plan p for g { let t = start P(B: b, V: v); t.send go; receive { sent => t.send a } } }
        agent B plays P.B { plan p on t: P.go from a { t.send b; receive t { not_understood => send sent to a } } }
        system S { v = V; b = B; a = A(b, v) }";
    assert_eq!(verdict(source, "conforms", &[]), "violated");
}

#[test]
fn an_external_agent_that_crashes_may_leave_the_directory() {
    let source = "protocol T { role A, B; A -> B: hi }
        system S { b = external T.B may crash; process { after 2s; assert !find(T.B).is_empty } }";
    assert_eq!(verdict(source, "no_errors", &[]), "violated");
    assert_eq!(verdict(&source.replace("may crash", ""), "no_errors", &[]), "holds");
}

#[test]
fn a_first_value_may_look_into_the_directory() {
    let source = "agent A {}; system S { a = A; all = find(\"\"); property p: a in all }";
    assert_eq!(verdict(source, "p", &[]), "holds");
}

#[test]
fn a_plan_that_is_awake_keeps_its_turn() {
    let source = "agent A { var mid = false; var seen = false; goal g; goal h
          plan p for g { wake on percept 1; mid = true; mid = false }; plan q for h { seen = mid } }
        system S { a = A; process { a.perceive(1) }; property p: AG !a.seen }";
    assert_eq!(verdict(source, "p", &[]), "holds");
}

#[test]
fn an_open_intention_fits_each_pattern_that_shares_an_instance() {
    for (pattern, must) in [
        (r#"pay("a", Some(1))"#, "violated"),
        ("pay(_, Some(1))", "violated"),
        ("pay(_who, Some(1))", "violated"),
        ("pay(_, Some(_))", "violated"),
        (r#"pay("b", Some(_))"#, "holds"),
        (r#"pay("b", _)"#, "holds"),
    ] {
        let source = format!(
            r#"agent M {{ subgoal pay(who: Str, n: Option<Int>); belief that self intends pay("a", _) }}
            system S {{ m = M; property p: AG !(m intends {pattern}) }}"#
        );
        assert_eq!(verdict(&source, "p", &[]), must, "{pattern}");
    }
}

#[test]
fn a_busy_gnet_hides_no_stuck_goal() {
    let source = |more: &str| {
        format!(
            "use std::gnet
            agent G {{ planner Gnet; belief done; belief tick; goal g until done
              refine sensor on percept 1 {{ add tick }}
              refine sensor on add tick {{ remove tick }}; refine sensor on remove tick {{ add tick }}
              refine update when false {{}}; {more} }}
            system S {{ a = G; process {{ a.perceive(1) }} }}"
        )
    };
    is_violated_by_each_search(&source(""), "no_deadlock");
    for excuse in ["refine sensor for g { add done }", "refine sensor {}", "rest when true"] {
        assert_eq!(verdict(&source(excuse), "no_deadlock", &[]), "holds", "{excuse}");
    }
}
