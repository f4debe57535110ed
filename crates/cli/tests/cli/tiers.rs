//! Tiers, refinement, and the export of transition systems.

use std::collections::BTreeMap;

use crate::minds::{holds, refused};
use crate::semantics::{example, violated};
use crate::systems::{model, path};
use crate::{Folder, colloquy};

/// Each state's lines, and the arcs. A silent one has no label.
pub type Graph = (Vec<BTreeMap<String, String>>, Vec<(usize, String, usize)>);

pub fn exported(text: &str) -> Graph {
    let folder = model(text);
    let outcome = folder.run(&["export", "m.cq", "-o", "m.dot"]);
    assert_eq!(outcome.status, 0, "{text}\n{}", outcome.err);
    let (dot, mut graph) = (std::fs::read_to_string(folder.path("m.dot")).unwrap(), Graph::default());
    for line in dot.lines().skip(2).filter(|line| *line != "}") {
        let (ends, label) =
            (line.split('[').next().unwrap().trim(), line.split('"').nth(1).unwrap_or_default());
        match ends.split_once(" -> ") {
            Some((from, to)) => graph.1.push((from.parse().unwrap(), label.into(), to.parse().unwrap())),
            None => {
                let entries = label.split("\\n").filter_map(|entry| entry.split_once(": "));
                graph.0.push(entries.map(|(place, held)| (place.into(), held.into())).collect())
            }
        }
    }
    graph
}

#[test]
fn a_request_takes_the_seven_transitions_of_section_6_2() {
    let (states, arcs) = exported(
        "use std::acl\nuse std::attitudes\nuse std::parade\nuse std::tiers
         enum Words { j, phi }
         const B = that me sends inform(phi) to j
         const A = that j sends request(B) to me
         system S { core = Interaction({phi}); linguistic = Linguistic(Parade); social = Social(new Helpful)
           internal = Internal(new NoLaws)
           stack = core + linguistic + Domain(Ontology({that inform(_), that request(_)}, {}, {:})) + social + internal
           process { stack.input(A) } }",
    );
    let (b, a) = ("me sends inform(phi) to j", "j sends request(me sends inform(phi) to j) to me");
    let [done_a, wish, intention, done_b] = [
        format!("done({a})"),
        format!("j intends done({b})"),
        format!("me intends done({b})"),
        format!("done({b})"),
    ];
    // The label, what the mind gains, and the tiers that then hold something.
    let expected = [
        (format!("?{a}"), Some(&done_a), &["core.heard"][..]),
        (String::new(), None, &["linguistic.effects", "social.conclusions"]),
        (String::new(), Some(&wish), &["social.conclusions"]),
        (String::new(), Some(&intention), &[]),
        (String::new(), None, &["internal.doing"]),
        (String::new(), None, &["core.saying"]),
        (format!("!{b}"), Some(&done_b), &[]),
    ];
    let (mut at, mut mind) = (0, std::collections::BTreeSet::from(["phi"]));
    for (label, gain, holders) in &expected {
        mind.extend(gain.map(String::as_str));
        let fits = |state: &BTreeMap<String, String>| {
            let is_held = |(place, held): &(&String, &String)| {
                !["None", "{}"].contains(&held.as_str())
                    && !["core.mind", "internal.issued"].contains(&place.as_str())
            };
            mind == state["core.mind"].trim_matches(['{', '}']).split(", ").collect()
                && state.iter().filter(is_held).map(|(place, _)| place).eq(holders.iter())
        };
        let next = arcs.iter().find(|(from, own, to)| *from == at && own == label && fits(&states[*to]));
        at = next.unwrap_or_else(|| panic!("no step `{label}` to {mind:?} from {:?}", states[at])).2;
    }
}

#[test]
fn without_the_interaction_law_the_request_is_never_answered() {
    let text = example("parade_request");
    let notes = violated(&text, &["--set=HELPFUL=false", "--property=effective"]);
    assert!(notes.contains("`done(i sends inform(raining) to j)` never comes about"), "{notes}");
    let formula = ["check", "m.cq", "--set=HELPFUL=false", "--formula=AG !(i sends inform)", "--json"];
    assert_eq!(model(&text).run(&formula).verdicts(), ["holds"]);
}

#[test]
fn the_parade_tiers_drop_what_is_not_warranted() {
    let text = example("parade_request");
    for (right, wrong) in [("Interaction({raining})", "Interaction({})"), ("{that inform(raining), ", "{")] {
        assert!(text.contains(right));
        violated(&text.replace(right, wrong), &["--property=answered"]);
    }
    holds(
        "use std::attitudes\nuse std::parade\nuse std::tiers
         enum Words { wave, kick, jump, greeted, knock, noise }
         tier Ears { visible var got: Set<Term> = {}; on event what { got = got.insert(what) } }
         system S { ears = Ears
           s = Interaction({that me intends greeted}) + Domain(Ontology({}, {knock}, {wave: greeted, kick: 0})) + ears
             + Anything({knock, noise}, {wave, kick, jump})
           property acts: EF s believes done(wave) && AG !(s believes (done(kick) || done(jump)))
           property percepts: EF knock in ears.got && AG !(noise in ears.got) }",
    );
}

#[test]
fn faulty_tiers_break_the_properties_of_section_7() {
    let text = example("parade_tiers");
    let shuffler = "tier Shuffler { var held: Set<Term> = {}
        on update revision: Revision { held = held.insert(revision) }
        transition release { pick revision in held; held = held.remove(revision); lower revision } }\n";
    violated(
        &(text.replace("+ counter", "+ Shuffler + counter") + shuffler),
        &["--property=updates_are_in_order"],
    );
    let forgetful = "tier Forgetful { on event act { lower Revision({}, {that done(act)}) } }\n";
    violated(
        &(text.replace("= core + ", "= core + Forgetful + ") + forgetful),
        &["--property=inputs_are_believed"],
    );
}

#[test]
fn a_policy_holds_for_any_agent_and_its_absence_is_caught() {
    let text = example("payment_policy");
    for wrapped in ["own = Cap(LIMIT) + ", "theirs = Cap(LIMIT) + "] {
        violated(&text.replace(wrapped, wrapped.trim_end_matches("Cap(LIMIT) + ")), &["--property=capped"]);
    }
    violated(&text.replace("lower that owner sends decline to payee", ""), &["--property=conforms"]);
    let notes = violated(&text, &["--property=no_looser"]);
    assert!(notes.contains("after `?invoice from shop`, `own` can go on with `!pay(2) to shop`"), "{notes}");
}

#[test]
fn refinement_is_not_misled_by_errors_bounds_or_silence() {
    let check = |left: &str, right: &str| {
        let text = format!(
            "core tier Says(most: Int) {{ var n = 0; transition {{ when n < most; n = n + 1; output 6 / (3 - n) }} }}
             agent Sink {{ plan hear on ping {{}} }}
             agent Pings(sink: Agent, count: Int) {{ goal go; plan go for go {{ atomic {{ for _ in 1..count {{ send ping to sink }} }} }} }}
             system S {{ sink = Sink; property p: {left} refines {right} }}"
        );
        model(&text).run(&["check", "m.cq", "--property=p", "--json"])
    };
    assert_eq!(check("Says(1)", "Says(2)").verdicts(), ["holds"]);
    assert!(check("Says(3)", "Says(3)").out.contains("meets an error at m.cq:1: division by zero"));
    assert!(check("Says(0)", "Says(1)").out.contains("never has an input or an output"));
    assert_eq!(check("Pings(sink, 2)", "Pings(sink, 3)").verdicts(), ["holds"]);
    assert_eq!(check("Pings(sink, 3)", "Pings(sink, 2)").verdicts(), ["violated"]);
    assert_eq!(check("Pings(sink, 3)", "Pings(sink, 4)").verdicts(), ["unknown"]);
    assert!(check("Pings(sink, 4)", "Pings(sink, 1)").out.contains("channel_bound"));
    check("Says(1)", "sink").assert_refused("compares two agents or two stacks");
}

#[test]
fn mistakes_in_tiers_are_refused() {
    let core = "core tier C { visible var shown = 0; var hidden = 0 }\n";
    for (tier, stack, message) in [
        ("tier T over C { transition { when hidden == 0 } }", "C + T", "there is no name `hidden`"),
        ("tier T over C { transition { shown = 1 } }", "C + T", "cannot be assigned"),
        ("tier T over C { var copy = shown }", "C + T", "no value until"),
        ("tier T over C {}\ntier U {}", "U + T", "needs `C` below it"),
        ("tier T {}", "T + C", "a core must be the first"),
        ("tier T { var n = 0; on event x { raise x; n = 1 } }", "C + T", "must be the last thing"),
        ("tier T { transition { output 1 } }", "C + T", "only a core has outputs"),
        ("tier T { on input _ {} }", "C + T", "gets no inputs"),
        ("class T { visible var n = 0 }", "C", "only a `tier`"),
        ("tier T {}", "C + new T", "leave out `new`"),
    ] {
        refused(&format!("{core}{tier}\nsystem S {{ s = {stack} }}"), message);
    }
}

#[test]
fn an_exported_transition_system_has_the_states_that_are_counted() {
    for (file, flags) in [
        ("examples/nets/two_locks.net", &[][..]),
        ("examples/nets/philosophers.cq", &[]),
        ("examples/semantics/sincere.cq", &[]),
        ("examples/protocols/contract_net.cq", &["--set=Bidder=2"]),
    ] {
        let (folder, file) = (Folder::with(&[]), path(file));
        assert_eq!(folder.run(&[&["export", &file, "-o", "m.aut"], flags].concat()).status, 0);
        let (aut, counts) = (
            std::fs::read_to_string(folder.path("m.aut")).unwrap(),
            colloquy(&[&["analyze", &file, "--count", "--json"], flags].concat()).json(),
        );
        let [arcs, states] = ["arcs", "states"].map(|key| counts[key].as_str().unwrap());
        assert_eq!(aut.lines().next().unwrap(), format!("des (0, {arcs}, {states})"), "{file}");
        assert_eq!((aut.lines().count() - 1).to_string(), arcs);
    }
}

#[test]
fn labels_stay_text_and_an_endless_system_is_not_written() {
    let folder =
        Folder::with(&[("n.net", "pl p (1)\ntr i p -> q\ntr {a\"\\\\n&lt;} q -> r"), ("u.net", "tr t -> p")]);
    let written = |name| {
        assert_eq!(folder.run(&["export", "n.net", "-o", name]).status, 0);
        std::fs::read_to_string(folder.path(name)).unwrap()
    };
    assert_eq!(written("n.aut"), "des (0, 2, 3)\n(0, \"`i`\", 1)\n(1, \"a'\\n&lt;\", 2)\n");
    assert!(written("n.dot").contains(r#"[label="a\"\\n&amp;lt;"]"#));
    let endless = folder.run(&["export", "u.net", "-o", "u.aut", "--max-states=1000"]);
    assert!(endless.status == 3 && !folder.path("u.aut").exists(), "{}", endless.err);
}

#[test]
fn a_tier_that_passes_everything_changes_nobodys_sincerity() {
    for (steps, verdict) in [
        ("add raining; send inform(that raining) to b; remove raining", "holds"),
        ("send inform(that raining) to b; add raining", "violated"),
    ] {
        for stack in ["", "Pass + "] {
            let text = format!(
                "use std::acl\ntier Pass {{}}
                 agent A(b: Agent) {{ belief raining = false; goal go; plan go for go {{ {steps} }} }}
                 agent B {{ plan hear on inform(_) {{}} }}
                 system S {{ semantics Fipa; b = {stack}B; a = {stack}A(b) }}"
            );
            let outcome = model(&text).run(&["check", "m.cq", "--property=sincere", "--json"]);
            assert_eq!(outcome.verdicts(), [verdict], "{text}\n{}", outcome.err);
        }
    }
}

#[test]
fn a_message_that_a_tier_drops_has_no_effect_on_the_agent() {
    holds(
        "use std::acl\ntier Deaf { on event _ {} }
         agent A(b: Agent) { belief raining = true; goal go; plan go for go { send inform(that raining) to b } }
         agent B { plan hear on inform(_) {} }
         system S { semantics Fipa; b = Deaf + B; a = A(b); property unmoved: AG !(b believes a believes raining) }",
    );
}

#[test]
fn me_is_the_agent_of_the_stack() {
    holds(
        "use std::attitudes\nuse std::parade\nuse std::tiers\nenum Words { tea }
         system S { a = Interaction({that me wants tea}) + Idle; property own: a wants tea }",
    );
}

#[test]
fn refinement_tells_apart_what_differs_and_only_that() {
    let sender = |name: &str, step: &str| {
        format!("agent {name}(log: Agent) {{ goal go; plan go for go {{ {step} }} }}\n")
    };
    let rest = "enum Words { same }\ntier A {}\ntier Mute { on update _ {} }
        protocol P { role L, R; L -> R: ping }
        agent Log plays P.R { plan hear on say(_) {}; plan serve on _: P.ping {}; plan stray on ping {} }
        agent Calm { plan feel on percept _ {} }\n";
    let agents = sender("Ex", "send say(that !(log believes same)) to log")
        + &sender("Why", "send say(that (!log) believes same) to log")
        + &sender("Stray", "send ping to log")
        + &sender("Orderly", "let talk = start P(R: log); talk.send ping")
            .replace(") { goal", ") plays P.L { goal");
    for (members, sides, verdict) in [
        ("good = Ex(log)", "Why(log) refines good", "violated"),
        ("good = Ex(log)", "Ex(log) refines good", "holds"),
        ("good = Orderly(log)", "Stray(log) refines good", "violated"),
        ("top = A; whole = top + Ex(log)", "top refines Mute", "violated"),
        ("top = Mute; whole = top + Ex(log)", "A refines top", "violated"),
        ("calm = A + Calm; process { calm.perceive(1) }", "calm refines Calm", "holds"),
    ] {
        let text = format!("{rest}{agents}system S {{ log = Log; {members}\nproperty r: {sides} }}");
        let outcome = model(&text).run(&["check", "m.cq", "--property=r", "--json"]);
        assert_eq!(outcome.verdicts(), [verdict], "{text}\n{}", outcome.err);
    }
}
