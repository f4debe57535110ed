//! Claims, performatives and compliance.

use serde_json::json;

use crate::minds::{holds, refused};
use crate::systems::{model, path, sources_in};
use crate::{Folder, colloquy};

pub fn example(name: &str) -> String {
    std::fs::read_to_string(path(&format!("examples/semantics/{name}.cq"))).unwrap()
}

/// What the check says of its counterexample, which must replay.
#[track_caller]
pub fn violated(text: &str, flags: &[&str]) -> String {
    let folder = model(text);
    let outcome = folder.run(&[&["check", "m.cq", "--json", "--trace", "t.jsonl"], flags].concat());
    assert_eq!(outcome.verdicts(), ["violated"], "{}", outcome.err);
    let choices: Vec<&str> = flags.iter().copied().filter(|flag| !flag.starts_with("--property")).collect();
    let replay = folder.run(&[&["replay", "m.cq", "t.jsonl"], &choices[..]].concat());
    assert_eq!(replay.status, 0, "{}{}", replay.out, replay.err);
    outcome.json()["results"][0]["notes"].to_string()
}

#[test]
fn each_example_but_the_liar_holds_and_runs() {
    for file in sources_in("examples/semantics") {
        let (outcome, is_liar) = (colloquy(&["check", &file]), file.ends_with("liar.cq"));
        assert!(
            outcome.status == i32::from(is_liar) && outcome.err.is_empty(),
            "{}{}",
            outcome.out,
            outcome.err
        );
        assert!(outcome.out.contains("nested at most 6 deep"));
        let runs = ["1", "2", "3", "4", "5", "6"].map(|seed| {
            let folder = Folder::with(&[]);
            let status = folder.run(&["run", &file, "--simulate", "--seed", seed, "--trace", "t"]).status;
            assert_eq!(folder.run(&["replay", &file, "t"]).status, 0);
            status
        });
        assert_eq!(runs.contains(&1), is_liar, "{file}");
    }
}

#[test]
fn a_lie_is_shown_with_the_belief_that_is_missing() {
    let notes = violated(&example("liar"), &["--property=sincere"]);
    assert!(notes.contains("its precondition `witness believes raining` does not hold"), "{notes}");
}

#[test]
fn one_program_is_checked_under_several_semantics() {
    let text = "agent A(b: Agent) { belief raining = true; belief that b believes raining; goal go
          plan go for go { send inform(that raining) to b } }
        agent B { plan hear on inform(_) {} }
        system S { b = B; a = A(b) }";
    let sincere =
        |name| model(text).run(&["check", "m.cq", "--semantics", name, "--property=sincere", "--json"]);
    assert_eq!(["Fipa", "parade"].map(|name| sincere(name).verdicts()), [["violated"], ["holds"]]);
    assert!(sincere("CohenPerrault").out.contains("which says nothing of `inform`"));
    sincere("Fippa").assert_refused("Fipa");
    let notes = violated(text, &["--semantics=Parade", "--property=effective"]);
    assert!(notes.contains("`b believes raining` never comes about"), "{notes}");
}

#[test]
fn kqml_needs_a_question_and_an_advertisement() {
    for (right, wrong, missing) in [
        ("belief that self wants self knows price(share, _)", "", "joe wants joe knows price"),
        (
            "send tell(that price(share, dollars))",
            "send tell(that price(\"SUN\", 9))",
            "stock_server knows joe wants",
        ),
        ("belief that self intends processed(ask_one(price(_, _)))", "", "stock_server intends processed"),
    ] {
        assert!(example("kqml_stock").contains(right));
        let notes = violated(&example("kqml_stock").replace(right, wrong), &["--property=sincere"]);
        assert!(notes.contains(missing), "{notes}");
    }
}

/// The semantics, a message, and two minds: one that warrants it and one that does not.
const ACTS: [(&str, &str, &str, &str); 32] = [
    ("Fipa", "inform(p)", "p", "(p && j suspects !p)"),
    ("Fipa", "confirm(p)", "(p && j suspects p)", "p"),
    ("Fipa", "disconfirm(p)", "(!p && j believes p)", "!p"),
    ("Fipa", "inform_if(p)", "!p", "q"),
    ("Fipa", "inform_ref(that cost(_))", "cost(1)", "q"),
    ("Fipa", "request(job)", "q", "j intends done(job)"),
    ("Fipa", "query_if(p)", "q", "self suspects p"),
    ("Fipa", "query_ref(that cost(_))", "q", "cost(1)"),
    ("Fipa", "agree(job, true)", "self intends done(job)", "q"),
    ("Fipa", "cancel(job)", "j believes self intends done(job)", "q"),
    ("Fipa", "failure(job, q)", "(!done(job) && q)", "(!done(job) && q && self intends done(job))"),
    ("Fipa", "not_understood(job, q)", "(!understood(job) && q)", "q"),
    ("Fipa", "refuse(job, q)", "(!feasible(job) && q && j intends done(job))", "(q && j intends done(job))"),
    ("Fipa", "cfp(job, true)", "q", "j intends done(job)"),
    ("Fipa", "propose(job, true)", "(j intends done(job) -> self intends done(job))", "q"),
    ("Fipa", "accept_proposal(job, p)", "(p -> self intends done(job))", "p"),
    ("Fipa", "reject_proposal(job, true, q)", "q", "(q && self intends done(job))"),
    ("Fipa", "request_when(job, p)", "self intends (j believes p -> done(job))", "q"),
    ("Fipa", "request_whenever(job, p)", "self intends each_time(j believes p, job)", "q"),
    (
        "Fipa",
        "subscribe(p)",
        "self intends each_time(j believes changed(p), j sends inform_ref(p) to self)",
        "q",
    ),
    ("Fipa", "proxy(job, 1)", "self intends done(j sends job to 1)", "q"),
    ("Fipa", "propagate(that inform(p), 1)", "p", "q"),
    ("Kqml", "tell(p)", "(p && j wants j knows p)", "p"),
    ("Kqml", "reply(p)", "(p && j wants j knows p)", "j wants j knows p"),
    ("Kqml", "advertise(job)", "self intends processed(job)", "q"),
    ("Kqml", "ask_one(p)", "(self wants self knows p && j intends processed(_))", "self wants self knows p"),
    ("Kqml", "ask_all(p)", "(self wants self knows p && j intends processed(_))", "j intends processed(_)"),
    ("Kqml", "achieve(p)", "(self wants p && j intends processed(_))", "self wants p"),
    ("ProactiveKqml", "tell(p)", "p", "q"),
    ("CohenPerrault", "request(job)", "(can_do(j, job) && j believes can_do(j, job))", "can_do(j, job)"),
    ("Parade", "inform(p)", "p", "!p"),
    ("Parade", "inform(that (p && q))", "(q && p)", "(q || p)"),
];

#[test]
fn each_standard_act_has_a_mind_that_warrants_it_and_one_that_does_not() {
    for (semantics, act, warranted, unwarranted) in ACTS {
        let (name, fields) = act.split_once('(').unwrap();
        let any = vec!["_"; fields.matches(", ").count() + 1].join(", ");
        for (mind, verdict) in [(warranted, "holds"), (unwarranted, "violated")] {
            let text = format!(
                "use std::acl\nenum Words {{ p, q, job }}
                 agent I(j: Agent) {{ belief cost: Int; belief that {mind}; goal go; plan go for go {{ send {act} to j }} }}
                 agent J {{ belief that (self intends self knows p && self intends processed(_)); plan hear on {name}({any}) {{}} }}
                 system S {{ semantics {semantics}; j = J; i = I(j) }}"
            );
            let outcome = model(&text).run(&["check", "m.cq", "--json"]);
            assert_eq!(outcome.verdicts(), ["holds", "holds", verdict, "holds"], "{act} by {mind}");
        }
    }
}

#[test]
fn a_derived_act_is_completed_by_any_of_its_ways() {
    let text = example("sincere");
    let silent = text.replace("else { send inform(that !raining) to asker }", "");
    assert!(
        violated(&silent, &["--property=effective"])
            .contains("`done(witness sends inform_if(raining) to traveller)` never")
    );
}

#[test]
fn a_belief_that_the_same_step_removes_warrants_nothing() {
    let text = "use std::acl
        agent A { belief wet = true; goal go; plan go for go { atomic { remove wet; send inform(that wet) to self } }
          plan hear on inform(_) {} }
        system S { semantics Parade; a = A }";
    violated(text, &["--property=sincere"]);
    holds(&text.replace("wet = true", "wet").replace("remove wet", "add wet"));
}

#[test]
fn a_mind_is_revised_and_questioned() {
    holds(
        "enum Words { p, q }
         agent A(b: Agent) { belief at: (Int, Int); var seen: List<Term> = []; goal go
           belief that (p && b believes (p && !q))
           plan go for go { add that !p; add that at(1, 2); add that at(\"x\", 2); remove that b believes _; pursue look }
           plan note on remove that b believes what { seen = seen.push(what) }
           plan look for look when self believes at(x: Int, y) && x == 1 { seen = seen.push(y) } }
         agent B {}
         system S { b = B; a = A(b)
           property first: a believes p && a believes b believes !q && !(a believes q) && !(a believes !q)
           property own: a intends go && a believes a intends go && a believes !(a believes q)
           property last: F G (a believes !p && !(a believes p) && a.at == 1 && !(a believes b believes p))
           property noticed: F G (p in a.seen && 2 in a.seen && a.seen.len == 3) }",
    );
}

#[test]
fn the_depth_of_attitudes_is_bounded_and_stated() {
    let text = "agent A(b: Agent) { belief that b believes self believes b believes 1 }\nagent B {}
        system S { b = B; a = A(b); property deep: a believes b believes a believes b believes 1 }";
    let check = |depth| model(text).run(&["check", "m.cq", "--property=deep", "--json", "--set", depth]);
    assert_eq!(
        [check("ATTITUDE_DEPTH=4").verdicts(), check("ATTITUDE_DEPTH=3").verdicts()],
        [["holds"], ["violated"]]
    );
    let assumes = &check("ATTITUDE_DEPTH=4").json()["results"][0]["assumes"];
    assert_eq!(
        assumes[1],
        json!({"kind": "attitudes", "text": "a mind keeps attitudes that are nested at most 4 deep"})
    );
}

#[test]
fn mistakes_are_refused() {
    for (members, message) in [
        ("belief that rainig", "did you mean `raining`"),
        ("belief that raining(1)", "`raining` has 0 fields, not 1"),
        ("plan p on percept _ when other believes raining {}", "only a property can look"),
        ("plan p on percept _ { set that raining }", "`set` needs a `belief`"),
        ("performative ask {}", "only a `semantics` can have"),
        ("semantics Fipa", "only a `system` can name"),
    ] {
        refused(
            &format!("use std::acl\nagent A(other: A) {{ belief raining; {members} }}\nsystem S {{}}"),
            message,
        );
    }
    refused("agent A {}\nsystem S { a = A; property effective }", "`effective` needs a semantics");
    refused("class C {}\nsystem S { semantics C }", "`C` is not a semantics");
    refused("semantics M { var n = 1 }\nsystem S {}", "has only performatives");
    let unquoted =
        model(&example("liar").replace("inform(that raining)", "inform(raining)")).run(&["check", "m.cq"]);
    assert!(unquoted.err.contains("write `that raining`"), "{}", unquoted.err);
}

#[test]
fn a_mind_gives_up_whatever_contradicts_its_news() {
    for (before, news) in [
        ("price(3)", "!price(_)"),
        ("!price(_)", "price(3)"),
        ("s believes p", "s believes !p"),
        ("s knows p", "s believes !p"),
        ("s knows p", "!(s believes p)"),
        ("!(s believes p)", "s knows p"),
        ("s intends p", "!(s wants p)"),
        ("self intends p", "!(self wants p)"),
        ("(p || q)", "(!p && !q)"),
        ("(!q && (p || q))", "!p"),
        ("(p && q)", "!(p && q)"),
        ("(!p && !q)", "(p || q)"),
    ] {
        holds(&format!(
            "enum Words {{ s, p, q }}
             agent A {{ belief price: Int; goal go
               plan go for go {{ add that {before}; assert self believes {before}; add that {news}
                 assert self believes {news}; assert !(self believes {before}) }} }}
             system S {{ a = A }}"
        ));
    }
    holds(
        "agent A { belief price: Int; belief that !price(_); goal go
           plan go for go { add price(3); assert !(self believes !price(_)) } }
         system S { a = A }",
    );
    for beliefs in
        ["belief that !raining; belief raining = true", "belief raining = true; belief that !raining"]
    {
        refused(&format!("agent A {{ {beliefs} }}\nsystem S {{ a = A }}"), "contradict each other");
    }
}

#[test]
fn a_derivation_that_cannot_be_judged_is_refused() {
    let text = |acts: &str| {
        format!(
            "enum Words {{ p, q }}
             semantics M {{ {acts} }}
             agent A(b: Agent) {{ belief that p; goal go; plan go for go {{ send one to b }} }}
             agent B {{ belief that q; plan hear on one {{}} }}
             system S {{ semantics M; b = B; a = A(b) }}"
        )
    };
    refused(
        &text("performative one { means two }; performative two { means one }"),
        "makes `one` mean itself",
    );
    let mixed = text(
        "performative one { means two or three }
         performative two { pre p; pre receiver believes p }; performative three { pre q; pre receiver believes q }",
    );
    let outcome = model(&mixed).run(&["check", "m.cq"]);
    assert!(outcome.status == 1 && outcome.out.contains("but not of both"), "{}", outcome.out);
    model(&example("sincere")).run(&["check", "m.cq", "--set=ATTITUDE_DEPTH=0"]).assert_refused("at least 1");
}
