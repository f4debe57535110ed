//! What an heir gets from several parents, and what it may not.

use crate::Folder;
use crate::minds::refused;
use crate::systems::model;

fn verdict(source: &str) -> String {
    model(source).run(&["check", "m.cq", "--json", "--property", "p"]).verdicts().remove(0)
}

#[test]
fn parents_disagree_also_where_their_texts_are_equal() {
    let parents = |goal: &str| {
        format!(
            "abstract agent R {{ belief owns: Str; plan buy for own(x: Str) {{ add owns(x) }} }}
            agent P(item: Str) extends R {{ {goal} }}; agent Q(item: Str) extends R {{ {goal} }}
            agent C extends P(\"book\"), Q(\"pen\") {{}}; system S {{ c = C; property p: F c believes owns(_) }}"
        )
    };
    refused(&parents("goal own(item) until owns(item)"), "a different goal");
    refused(&parents("goal own(self.item) until owns(self.item)"), "a different goal");
    assert_eq!(verdict(&parents("goal own(\"map\") until owns(\"map\")")), "holds");
    Folder::with(&[
        ("one.cq", "const K = 1; agent P { var x = K }"),
        ("two.cq", "const K = 2; agent Q { var x = K }"),
        ("m.cq", "use one; use two; agent C extends P, Q {}; system S { c = C }"),
    ])
    .run(&["check", "m.cq"])
    .assert_refused("a different first value");
}

#[test]
fn a_belief_and_a_port_cannot_share_a_name() {
    for parents in ["P, Q", "Q, P"] {
        let classes = "agent P { belief ok = false }; agent Q { port ok { when true } }";
        refused(
            &format!("{classes}; agent C extends {parents} {{}}; system S {{ c = C }}"),
            "a different meaning",
        );
    }
}

#[test]
fn only_a_value_settles_two_first_values() {
    let source = |value: &str| {
        format!(
            "agent P {{ belief at: Int = [1] }}; agent Q {{ belief at: Int = [2] }}
            agent C extends P, Q {{ belief at: Int {value}; plan q on percept 0 {{ set at(3) }} }}
            system S {{ c = C; property p: c believes at(5) }}"
        )
    };
    refused(&source(""), "a different first value");
    assert_eq!(verdict(&source("= [5]")), "holds");
}

#[test]
fn a_plan_that_is_taken_away_hides_no_other() {
    let source = "agent A { plan q on percept 1 {} }; agent A2 extends A { without plan q }
        agent B { belief got; plan q on percept 1 { add got } }; agent B2 extends B {}
        agent C extends A2, B2 {}
        system S { c = C; process { c.perceive(1) }; property p: F c believes got }";
    assert_eq!(verdict(source), "holds");
}

#[test]
fn a_transition_that_a_process_replaces_is_not_fireable() {
    let source = "class B { transition t { when true }; rest when true }
        class D extends B { process t { when false } }
        system S { b: B = new D; property p: AG !fireable(b.t) }";
    assert_eq!(verdict(source), "holds");
}

#[test]
fn two_protocols_that_are_played_cannot_share_a_name() {
    let file = |class: &str| {
        format!("protocol T {{ role A, B; A -> B: hi }}; agent {class} plays T.B {{ plan p on T.hi {{}} }}")
    };
    Folder::with(&[
        ("one.cq", &file("P")),
        ("two.cq", &file("Q")),
        ("m.cq", "use one; use two; system S { p = P; q = Q }"),
    ])
    .run(&["check", "m.cq"])
    .assert_refused("another protocol called `T`");
}
