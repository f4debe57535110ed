//! What agents' declarations and statements mean, as small systems whose properties must come out as they say.

use serde_json::json;

use crate::systems::model;

#[track_caller]
pub fn holds(text: &str) {
    for flags in [&[][..], &["--no-reduce"]] {
        let outcome = model(text).run(&[&["check", "m.cq", "--time-limit", "60s"], flags].concat());
        assert!(
            outcome.status == 0 && !outcome.err.contains("error"),
            "{flags:?}\n{}{}",
            outcome.out,
            outcome.err
        );
    }
}

#[track_caller]
pub fn refused(text: &str, message: &str) {
    model(text).run(&["check", "m.cq"]).assert_refused(message);
}

const HAGGLE: &str = "protocol Haggle { role Buyer, Seller
  Buyer -> Seller: ask
  choice { Seller -> Buyer: offer(price: 1..3); Buyer -> Seller: pay } or { Seller -> Buyer: sorry } }
";

fn buyer(arms: &str, seller: &str, properties: &str) -> String {
    format!(
        "{HAGGLE}agent Buyer(seller: Agent) plays Haggle.Buyer {{ goal buy
           plan buy for buy {{ let talk = start Haggle(Seller: seller); talk.send ask; receive talk {{ {arms} }} }} }}
         system S {{ seller = {seller}; buyer = Buyer(seller); {properties} }}"
    )
}

#[test]
fn failure_tries_the_next_plan_by_priority_and_then_fails_the_parent() {
    holds(
        "agent A { var log: List<Int> = []; goal top
           plan main for top priority 1 { achieve sub; log = log.push(9) }
           plan fallback for top { log = log.push(3) }
           plan second for sub priority 1 { log = log.push(2); fail }
           plan first for sub priority 2 { log = log.push(1); fail } }
         system S { a = A; property order: F G a.log == [1, 2, 3] }",
    );
}

#[test]
fn a_goal_persists_until_it_is_reached_or_obsolete() {
    holds(
        "enum News { cancelled }
         agent A { var n: 0..3 = 0; belief is_off; goal count until n == 3 unless is_off
           plan step for count { n = n + 1 }
           plan hear on percept cancelled { add is_off } }
         system S { a = A; b = A; process { b.perceive(cancelled) }
           property reached: F G (a.n == 3 && !(a intends count))
           property dropped: EF (b.n == 1 && deadlock) && AG EF !(b intends count) }",
    );
}

#[test]
fn a_goal_without_a_plan_waits_for_the_beliefs_to_change() {
    let text = "enum News { key }
        agent A { belief has_key; belief is_in; goal enter
          plan try_door for enter { if !has_key { fail }; add is_in }
          plan get on percept key { add has_key } }
        system S { a = A; PROCESS }";
    holds(&text.replace("PROCESS", "process { a.perceive(key) }; property enters: F a believes is_in"));
    let outcome = model(&text.replace("PROCESS", "")).run(&["check", "m.cq"]);
    assert!(outcome.out.contains("a has no plan left for its goal `enter`"), "{}", outcome.out);
}

#[test]
fn events_suspend_wake_fail_and_complete_a_plan() {
    holds(
        "enum Sign { pause, resume, abort, enough }
         agent A { belief has_ticked; belief has_fallen_back; goal work
           plan tick for work priority 1 {
             suspend on percept pause; wake on percept resume; fail on percept abort; succeed on percept enough
             achieve inner
           }
           plan inner for inner { loop { add has_ticked; remove has_ticked } }
           plan other for work { add has_fallen_back } }
         system S { a = A; var sent: List<Sign> = []
           process { for _ in 1..2 { atomic { pick sign in Sign; a.perceive(sign); sent = sent.push(sign) } } }
           property no_deadlock fails
           property falls_back: AG (a believes has_fallen_back -> abort in sent) && EF a believes has_fallen_back
           property stands_still: EF (sent == [pause, pause] && deadlock && a intends inner)
           property goes_on: AG !(sent == [pause, resume] && deadlock)
           property completes: EF (sent == [resume, enough] && deadlock && !(a intends work) && !(a believes has_fallen_back)) }",
    );
}

#[test]
fn a_condition_ends_a_plan_with_its_subplans_before_their_next_step() {
    holds(
        "agent A { belief is_wet; belief went_on; belief is_home; goal trip
           plan walk for trip priority 1 { fail when is_wet; achieve stroll }
           plan stroll for stroll { add is_wet; add went_on }
           plan stay for trip { add is_home } }
         system S { a = A; property stops: AG !(a believes went_on); property recovers: F a believes is_home }",
    );
}

#[test]
fn a_higher_priority_goes_first_unless_it_waits_and_priorities_change() {
    holds(
        "agent A { var log: List<Str> = []; goal first
           plan high for first priority 2 { pursue second; after 1s; log = log.push(\"h\"); priority 0; log = log.push(\"l\") }
           plan middle for second priority 1 { log = log.push(\"m\") } }
         system S { a = A
           property may_pass_a_delay: EF a.log == [\"m\", \"h\", \"l\"]
           property gives_way: EF a.log == [\"h\", \"m\", \"l\"] }",
    );
    holds(
        "agent A { var log: List<Int> = []; goal low
           plan low for low { pursue high; when log == [1]; log = log.push(0) }
           plan high for high priority 1 { log = log.push(1); log = log.push(2) } }
         system S { a = A; property never_cuts_in: AG !(0 in a.log); property no_deadlock fails }",
    );
}

#[test]
fn a_metaplan_chooses_against_the_priorities() {
    holds(
        "agent A(is_raining: Bool) { belief went: Str; goal travel
           metaplan look for travel { if is_raining { adopt bus } }
           plan walk for travel priority 5 { add went(\"on foot\") }
           plan bus for travel { add went(\"by bus\") } }
         system S { wet = A(true); dry = A(false)
           property chooses: F G (wet believes went(\"by bus\") && wet.went == 1 && dry believes went(\"on foot\") && dry.went == 1) }",
    );
}

#[test]
fn a_plan_may_be_a_net() {
    holds(
        "agent A { belief did: 1..3; goal both
           plan net for both {
             place first = 1; place left; place right; place finished
             transition fork { take first; put left; put right }
             transition { take left; achieve part(1); put finished }
             transition { take right; add did(2); put finished }
             transition join { take finished * 2; add did(3); return }
           }
           plan part for part(n: 1..3) { add did(n) } }
         system S { a = A; property joins: F G a.did == 3; property in_order: AG (a believes did(3) -> a.did == 3) }",
    );
}

#[test]
fn beliefs_are_sets_and_their_changes_are_events() {
    holds(
        "agent A { belief at: 1..3 = [1]; var log: List<Int> = []; goal go
           plan go for go priority 1 { add at(1); atomic { remove at(_); add at(2); add at(2) }; set at(3) }
           plan came on add at(n) { log = log.push(n) }
           plan left on remove at(1) { log = log.push(-1) } }
         system S { a = A; property once: AG a.at == 1
           property noticed: F G (a.log.to_set == {-1, 2, 3} && a.log.len == 3 && a believes at(3)) }",
    );
}

#[test]
fn classes_are_searched_breadth_first_and_their_minds_are_merged() {
    holds(
        "abstract agent Root { belief knows: Str = [\"root\"]; var log: List<Str> = []
           incoming hello { say(\"root\") }; incoming bye { say(\"root bye\") }
           port say(what: Str) { log = log.push(what) }; method name -> Str { \"root\" } }
         agent Left extends Root { belief knows: Str = [\"left\"]; goal speak; plan speak for speak { let own = name; say(own) } }
         agent Right extends Root { belief knows: Str = [\"right\", \"root\"]
           incoming hello { super; say(\"right\") }; method name -> Str { \"right of \" + super.name } }
         agent Both extends Left, Right { without incoming bye; plan part on bye { say(\"plan\") } }
         agent Caller(other: Agent) { goal call; plan call for call { send hello to other; send bye to other } }
         system S { both = Both; caller = Caller(both)
           property merged: both.knows == 3
           property resolved: F G both.log.to_set == {\"right of root\", \"root\", \"right\", \"plan\"} }",
    );
}

#[test]
fn conflicts_among_parents_are_reported() {
    let with = |left: &str, right: &str, own: &str| {
        format!(
            "agent L {{ {left} }}\nagent R {{ {right} }}\nagent Both extends L, R {{ {own} }}\nsystem S {{ both = Both; property p: true }}"
        )
    };
    refused(
        &with("var cash = 1", "var cash = 2", ""),
        "`L` and `R` each give `cash` a different first value",
    );
    holds(&with("var cash = 1", "var cash = 2", "var cash = 3").replace("true", "both.cash == 3"));
    refused(&with("belief b: Int", "belief b: Str", ""), "give `b` a different meaning");
    refused(&with("goal g until true", "goal g until false", ""), "give `g` a different goal");
    refused(
        &with("belief at = [1]; port go { set at(2) }", "belief at = [3]", ""),
        "give `at` a different first value",
    );
    let diamond = "agent Top(n: Int) {}\nagent L extends Top(1) {}\nagent R extends Top(2) {}\nagent B extends L, R {}\nsystem S { b = B }";
    refused(diamond, "two heirs of `Top` give it different values of `n`");
}

#[test]
fn a_message_that_no_class_handles_is_found_and_is_not_understood() {
    for planner in ["", "planner Gnet; refine sensor when false {}"] {
        let text = format!(
            "use std::gnet\nagent Deaf {{ {planner} }}
             agent A(other: Agent) {{ belief knows; goal ask
               plan ask for ask {{ send hello to other; receive {{ not_understood => add knows }} }} }}
             system S {{ a = A(Deaf); property no_orphans fails; property learns: F a believes knows }}"
        );
        holds(&text);
        let run = model(&text).run(&["run", "m.cq", "--simulate", "--json"]);
        assert_eq!(
            (run.status, &run.json()["messages"], &run.json()["violations"]),
            (1, &json!(2), &json!(1))
        );
        assert!(run.out.contains("no class of Deaf#1 handles `hello` from a"));
    }
}

#[test]
fn an_agent_is_verified_alone_against_all_that_a_role_allows() {
    let (whole, seller) = ("offer(_) => talk.send pay; sorry => {}", "external Haggle.Seller");
    holds(&buyer(
        whole,
        seller,
        "property may_pay: EF buyer sends pay; property may_not fails: F buyer sends pay",
    ));
    let stuck = "property no_deadlock fails; property no_orphans fails; property conforms fails";
    holds(&buyer("offer(p) when p < 3 => talk.send pay; sorry => {}", seller, stuck));
    holds(&buyer("offer(_) => {}; sorry => {}", seller, "property conforms fails"));
    holds(&buyer(whole, "external Haggle.Seller may crash", "property no_deadlock fails"));
    let ends = "property ends: F G !(buyer intends buy)";
    holds(&buyer(whole, seller, ends));
    holds(&buyer(whole, "external Haggle.Seller unfair", &ends.replace("ends:", "ends fails:")));
    holds(&format!(
        "{HAGGLE}agent Seller plays Haggle.Seller {{ belief is_paid
           plan serve on talk: Haggle.ask {{ talk.send offer(2); receive talk {{ pay => add is_paid }} }} }}
         system S {{ seller = Seller; buyer = external Haggle.Buyer; property earns: F seller believes is_paid }}"
    ));
}

#[test]
fn a_mute_agent_is_found_while_others_stay_busy() {
    let busy = "var lamp = false; transition blink { lamp = !lamp }; property conforms fails";
    holds(&buyer("offer(_) => {}; sorry => {}", "external Haggle.Seller", busy));
}

#[test]
fn abstract_transitions_do_anything_that_the_roles_allow() {
    holds(&format!(
        "use std::gnet\n{HAGGLE}
         agent Buyer plays Haggle.Buyer {{ planner Gnet; incoming offer(_) {{}}; incoming sorry {{}} }}
         agent Seller plays Haggle.Seller {{ planner Gnet; incoming ask {{}}; incoming pay {{}}; refine sensor when false {{}} }}
         system S {{ buyer = Buyer; seller = Seller
           property anything: EF seller sends offer(3) && EF seller sends sorry && EF buyer sends pay
           property tagged: EF exists unit in seller.planner.in_units: unit.0 == private }}"
    ));
}

#[test]
fn agents_are_created_found_broadcast_to_and_ended() {
    holds(
        "agent Worker { goal sign_up
           plan sign_up for sign_up { register(\"printing\"); broadcast ready }
           plan work on job(n: Int) from boss { send done(n + 1) to boss; stop } }
         agent Boss { belief got: Int; goal lead
           plan lead for lead {
             Worker
             receive { ready => send job(1) to find(\"printing\") }
             receive { done(n: Int) => add got(n) }
           } }
         system S { boss = Boss
           property works: F boss believes got(2)
           property leaves: F G (find(\"printing\").is_empty && find(\"\") == {boss}) }",
    );
}

#[test]
fn an_agent_that_talks_for_ever_has_finitely_many_states() {
    let arms = "offer(_) => { talk.send pay; receive talk { bye => {} } }; sorry => {}";
    let text = buyer(arms, "external Haggle.Seller", "property again: G F buyer sends ask");
    holds(
        &text.replace("goal buy", "goal buy until false").replace(": pay }", ": pay; Seller -> Buyer: bye }"),
    );
}

#[test]
fn each_channel_model_lets_other_things_happen() {
    let text = "agent R { var log: List<Int> = []; incoming m(n: Int) { log = log.push(n) } }
        agent Sender(r: Agent) { goal go; plan go for go { send m(1) to r; send m(2) to r } }
        system S { r = R; sender = Sender(r) }";
    let can_end_with = |channels: &str, log: &str| {
        let formula = format!("EF (deadlock && r.log == {log})");
        model(text)
            .run(&["check", "m.cq", "--channels", channels, "--channel-bound", "4", "--formula", &formula])
            .status
            == 0
    };
    let logs = ["[1, 2]", "[2, 1]", "[2]", "[1, 1, 2]"];
    for (channels, expected) in [
        ("fifo", [1, 0, 0, 0]),
        ("mailbox", [1, 0, 0, 0]),
        ("unordered", [1, 1, 0, 0]),
        ("fifo,lossy", [1, 0, 1, 0]),
        ("duplicating", [1, 0, 0, 1]),
    ] {
        assert_eq!(logs.map(|log| u8::from(can_end_with(channels, log))), expected, "{channels}");
    }
    model(text)
        .run(&["check", "m.cq", "--channels", "sync"])
        .assert_refused("`sync` applies only to protocols");
}

#[test]
fn a_full_channel_is_a_frontier_and_never_a_deadlock() {
    let text = "agent Sink { RULE }
        agent Source(sink: Agent) { goal go; plan go for go { loop { send drip to sink } } }
        system S { source = Source(Sink) }";
    let report = model(&text.replace("RULE", "incoming drip {}")).run(&["check", "m.cq", "--json"]);
    assert_eq!(report.verdicts(), ["holds"; 3]);
    assert!(report.out.contains("channel_bound"));
    let blocked =
        model(&text.replace("RULE", "plan never on drip when false {}")).run(&["check", "m.cq", "--json"]);
    assert_eq!(
        (blocked.status, blocked.verdicts()),
        (3, ["holds", "unknown", "holds"].map(String::from).into())
    );
}

#[test]
fn mistakes_are_refused_in_the_modeller_s_words() {
    let seller = "agent Seller plays Haggle.Seller { method price -> Int { 1 }; plan p on Haggle.ask {}; plan q on Haggle.pay {} }";
    for (body, message) in [
        ("let n = other.price", "`price` is a private utility of `Seller`"),
        ("let any: Agent = other; any.deliver_(1)", "`deliver_` is private to `std`"),
        ("let any: Agent = other; any.owes(1)", "`owes` cannot be reached inside another agent"),
        ("let talk = start Haggle(Seller: other); talk.send offer(1)", "`Haggle.Buyer` never sends `offer`"),
        (
            "let talk = start Haggle(Seller: other); receive talk { offer => {} }",
            "`offer` has 1 field, not 0",
        ),
        ("let talk = start Haggle(Buyer: other)", "`Buyer` does not play `Haggle.Seller`"),
        ("let talk = start Haggle(Seler: other)", "`Haggle` has no role `Seler`"),
        ("achieve by", "there is no plan for `by`"),
        ("add own", "did you mean `owns`"),
        ("put owns", "change it with `add`, `remove` or `set`"),
        ("send hello", "this has no receiver"),
        ("add owns; fail when owns", "this belongs at the start of its plan"),
        ("adopt buy", "only a `metaplan` can adopt a plan"),
        ("atomic { achieve buy }", "cannot wait for a subgoal"),
    ] {
        let buyer = format!(
            "agent Buyer(other: Seller) plays Haggle.Buyer {{ belief owns; goal buy; plan buy for buy {{ {body} }} }}"
        );
        refused(&format!("{HAGGLE}{seller}\n{buyer}\nsystem S {{ b = Buyer(Seller) }}"), message);
    }
    for (text, message) in [
        ("abstract agent A {}\nsystem S { a = A }", "`A` is abstract"),
        ("agent A { method m }\nsystem S {}", "`A` is abstract: `m` has no body"),
        ("agent A {}\nsystem S { a = new A }", "leave out `new`"),
        ("agent A extends A {}", "defined in terms of itself"),
        ("class C {}\nagent A extends C {}", "`C` is not an agent"),
        ("class C { belief b }", "only an `agent` can have `belief`"),
        ("system S { process { send hello to self } }", "only an agent can send a message"),
        ("agent A { process { } }", "an agent acts through its planner"),
        ("agent A { refine sensor {} }", "`Bdi` has no abstract transition `sensor`"),
        (
            "use std::gnet\nagent A { planner Gnet; goal g; plan p for g {} }",
            "the planner `Gnet` runs no plans",
        ),
        ("class P {}\nagent A { planner P }", "`P` is not a planner"),
        ("agent A { without plan p }", "`A` inherits no `plan p`"),
        ("agent A { plan p for g {} }", "no agent ever has the goal `g`"),
        ("agent A {}\nsystem S { a = A; property p: a sends hello }", "no agent sends `hello`"),
    ] {
        refused(text, message);
    }
}
