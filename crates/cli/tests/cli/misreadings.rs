//! Message logs, spans and nets that could be read as something else than they say.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Folder, Outcome};

const FINAL: &str = "expect r: cancel => never inform";

fn monitor(rules: &str, log: &str, flags: &[&str]) -> Outcome {
    let folder = Folder::with(&[("m.cq", &format!("protocol P {{ {rules} }}")), ("log", log)]);
    folder.run(&[&["monitor", "m.cq", "log"], flags].concat())
}

#[track_caller]
fn assert_violated(rules: &str, log: &str, flags: &[&str]) {
    let outcome = monitor(rules, log, flags);
    assert_eq!(outcome.status, 1, "{log}\n{}{}", outcome.out, outcome.err);
}

#[test]
fn a_reply_is_in_the_conversation_of_what_it_answers() {
    let (cancel, inform) = ("(cancel :sender a :receiver s", "(inform :sender s :receiver a :in-reply-to q)");
    assert_violated(FINAL, &format!("{cancel} :conversation-id c :reply-with q)\n{inform}"), &[]);
    assert_violated(
        FINAL,
        &format!("(ask :sender a :in-reply-to old :reply-with q)\n{cancel} :reply-with q)\n{inform}"),
        &[],
    );
    let passed_on =
        "(forward :sender s :receiver t :reply-with q)\n(inform :sender t :receiver s :in-reply-to q)";
    assert_violated(FINAL, &format!("{cancel} :reply-with q)\n{passed_on}"), &[]);
    let asks = "(ask :sender a :receiver s :reply-with q)\n(ask :sender b :receiver s :reply-with q)\n";
    let [to_a, to_b] = ["a", "b"].map(|name| format!("(tell :sender s :receiver {name} :in-reply-to q)\n"));
    assert_violated("expect r: ask => tell", &format!("{asks}{to_a}"), &[]);
    assert_eq!(monitor("expect r: ask => tell", &format!("{asks}{to_a}{to_b}"), &[]).status, 0);
}

#[test]
fn a_bare_carriage_return_ends_a_line_of_messages() {
    for end in ["\n", "\r\n", "\r"] {
        let lines = ["(cancel :conversation-id c)", "; a comment", "(inform :conversation-id c)", ""];
        let outcome = monitor(FINAL, &lines.join(end), &[]);
        assert!(outcome.out.contains("log:3: r is violated"), "{end:?}: {}{}", outcome.out, outcome.err);
    }
}

#[test]
fn a_message_keeps_its_values() {
    for (rule, message) in [
        (r#"never inform(id = "42")"#, r#"(inform :content "{\"id\": \"42\"}")"#),
        (r#"never tell(path = "C:\\x")"#, r#"(tell :sender a :content (file :path "C:\\x"))"#),
        ("never tell(amount = 500)", "(tell :sender a :content '(buy :amount 500))"),
        ("never _ -> Bob: inform", "(inform :sender alice :receiver (set bob))"),
        ("never bad", "(inform :sender alice :X-act bad)"),
    ] {
        assert_violated(&format!("expect r: {rule}"), message, &[]);
    }
    let rules =
        r#"role A, B; action A -> B: request(language: Str); expect r: never request(language = "fr")"#;
    let message = r#"(request :content "fr" :language plain)"#;
    monitor(rules, message, &[]).assert_refused("may be its content or its `:language`");
    assert_violated(rules, message, &["--map", "language=content"]);
    assert_violated("expect r: never tell", "(tell :sender a :X-actor b :receiver (set b c))", &[]);
}

#[test]
fn a_map_holds_for_messages_or_is_refused() {
    let log = "(cancel :sender a :conversation-id x :X-user Eve :content (c :order 7))
        (inform :sender b :conversation-id y :X-user Bob :content (c :order 7))";
    assert_violated(FINAL, log, &["--map", "conversation=order"]);
    assert_violated("expect r: never Eve -> _: cancel", log, &["--map", "from=X-user"]);
    assert_violated("expect r: never A -> _: cancel", log, &["--map", "from=sender,act=performative"]);
    monitor(FINAL, log, &["--map", "conversation=oder"]).assert_refused("no `oder`");
}

fn export(spans: &[(&str, u32, Value)]) -> String {
    let span = |(name, time, attributes): &(&str, u32, Value)| {
        let pairs = attributes.as_object().into_iter().flatten();
        let attributes =
            Vec::from_iter(pairs.map(|(key, text)| json!({"key": key, "value": {"stringValue": text}})));
        json!({"traceId": "t", "name": name, "startTimeUnixNano": time, "attributes": attributes})
    };
    json!({"resourceSpans": [{"scopeSpans": [{"spans": Vec::from_iter(spans.iter().map(span))}]}]})
        .to_string()
        + "\n"
}

#[test]
fn a_field_of_a_span_is_the_attribute_that_fits_best() {
    let call = |attributes| export(&[("call", 1, attributes)]);
    let (by_name, by_tool) = (r#"expect r: never call(name = "rm")"#, r#"expect r: never call(tool = "rm")"#);
    let outcome = monitor(by_name, &call(json!({"gen_ai.tool.name": "rm"})), &[]);
    assert!((outcome.out + &outcome.err).contains("is a span's own name"));
    assert_violated(by_tool, &call(json!({"gen_ai.tool.name": "rm"})), &["--map", "tool=tool.name"]);
    assert_violated(by_tool, &call(json!({"x.tool": "ls", "Tool": "cp", "tool": "rm"})), &[]);
    assert_violated(by_tool, &call(json!({"x.tool": "ls", "Tool": "rm"})), &[]);
}

#[test]
fn no_span_is_lost_in_silence() {
    let [cancel, inform] =
        [("cancel", 2), ("inform", 3)].map(|(name, time)| export(&[(name, time, Value::Null)]));
    let both = format!("{cancel}{inform}");
    assert_violated(FINAL, &both.replace("scopeSpans", "instrumentationLibrarySpans"), &[]);
    assert_violated(FINAL, &(both.clone() + &export(&[("root", 1, Value::Null)])), &["--at", "2"]);
    monitor(FINAL, &both, &["--map", "conversation=sesion"]).assert_refused("no span has `sesion`");
    monitor(FINAL, &both, &["--map", "time=sent"]).assert_refused("`time=end`");
    assert_eq!(monitor(FINAL, &format!("{cancel}{{\"act\": \"inform\"}}"), &[]).status, 2);
    assert_eq!(monitor(FINAL, &format!("{cancel}{{\"resourceLogs\": []}}"), &[]).status, 0);
    let cut_off = monitor(FINAL, &format!("{both}{{\"resourceSpans\": ["), &[]);
    assert!(cut_off.status == 2 && cut_off.out.contains("r is violated"));
}

fn events(all: &[(&str, u32)]) -> String {
    all.iter()
        .map(|(act, time)| json!({"conversation": "c", "act": act, "time": time}).to_string() + "\n")
        .collect()
}

#[test]
fn what_a_checkpoint_holds_back_is_judged_in_its_turn() {
    for skew in [&["--skew", "1h"][..], &[]] {
        let folder = Folder::with(&[("m.cq", &format!("protocol P {{ {FINAL} }}"))]);
        let piped = |log: String, flags: &[&str]| {
            let mut command =
                folder.command(&[&["monitor", "m.cq", "-", "--checkpoint", "saved"], flags].concat());
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(log.as_bytes()).unwrap();
            child.wait().unwrap().code()
        };
        assert_eq!(piped(events(&[("cancel", 5)]), &["--skew", "1h", "--open"]), Some(0));
        assert_eq!(piped(events(&[("inform", 5)]), skew), Some(1));
    }
}

#[test]
fn what_may_hide_a_violation_draws_a_warning() {
    let warns = |outcome: Outcome, text: &str| (outcome.out + &outcome.err).contains(text);
    let late = events(&[("inform", 20), ("other", 30), ("cancel", 10)]);
    assert!(warns(monitor(FINAL, &late, &["--skew", "2s"]), "goes back by 20s"));
    assert!(!warns(monitor(FINAL, &late, &["--skew", "20s"]), "goes back"));
    let log = |second: Value| {
        format!("{}\n{}", json!({"act": "cancel", "id": 17}), json!({"act": "inform", "id": second}))
    };
    let rule = "expect r: cancel(id) => never inform(id)";
    assert!(warns(monitor(rule, &log(json!("17")), &[]), "17 is a text in `id` and a number in line 1"));
    assert!(!warns(monitor(rule, &log(json!("18")), &[]), "is a text"));
    for (ban, is_doubted) in
        [(r#"(id = "17")"#, true), (r#"(id) when id in {"17", "a"}"#, true), ("(id = 17)", false)]
    {
        let outcome = monitor(&format!("expect r: never cancel{ban}"), "act,id\ncancel,17\n", &[]);
        assert_eq!(warns(outcome, "17 is a number in `id` and a text in a rule"), is_doubted, "{ban}");
    }
    let other = r#"expect r: never inform(id = "17"); expect s: never cancel(id = 1)"#;
    assert!(!warns(monitor(other, "act,id\ncancel,17\n", &[]), "in a rule"));
}

#[test]
fn a_house_rule_that_would_do_nothing_draws_a_warning() {
    let source = r#"use std::mcp; protocol House extends Mcp { wire wipe when param.name == "wipe"; expect kept: never wipe }"#;
    let folder = Folder::with(&[("m.cq", source)]);
    let check = ["check", "m.cq", "--max-states", "100"];
    assert!(folder.screen(&check).lines().last().unwrap().contains("`kept` is not checked"));
    let warnings = folder.run(&check).err;
    assert!(
        warnings.contains("did you mean `params`") && warnings.contains("`kept` is not checked"),
        "{warnings}"
    );
    folder.run(&["guard", "m.cq", "python", "server.py"]).assert_refused("put `--` before");
}

#[test]
fn a_run_for_ctl_is_said_to_be_perhaps_unfair() {
    let folder = Folder::with(&[("n.net", "pl p (1)\npl q (1)\ntr idle p -> p\ntr go q ->\n")]);
    assert!(folder.run(&["check", "n.net", "--fair", "--formula", "AF !q"]).out.contains("may be unfair"));
    assert_eq!(folder.run(&["check", "n.net", "--fair", "--formula", "F !q"]).status, 0);
    let by_diagrams = folder.run(&["check", "n.net", "--fair", "--formula", "F !q", "--engine=symbolic"]);
    let told = "F !q: unknown: a run breaks it, but this search cannot tell whether a fair one does";
    assert!(by_diagrams.out.contains(told) && !by_diagrams.out.contains("initial"), "{}", by_diagrams.out);
}

#[test]
fn a_place_in_quotes_is_to_go_in_backticks() {
    let folder = Folder::with(&[("n.net", "pl {a b} (1)\n")]);
    for formula in [r#"AF "a b""#, r#"AF "a b" > 0"#] {
        folder.run(&["check", "n.net", "--formula", formula]).assert_refused("put the place in backticks");
    }
}

fn check(net: &str, formula: &str) -> Outcome {
    Folder::with(&[("n.pnml", net)]).run(&["check", "n.pnml", "--formula", formula])
}

#[test]
fn a_plain_net_is_refused_where_it_could_behave_otherwise() {
    let net = |beside: &str, nodes: &str| {
        format!(
            "<pnml>{beside}<net id='n'><place id='p' name='p' initialMarking='0'/><transition id='t'/>{nodes}</net></pnml>"
        )
    };
    let ranked = |priority: &str| {
        net("", &format!("<transition id='u' priority='{priority}'/>"))
            .replace("id='t'", "id='t' priority='1'")
    };
    check(&ranked("2"), "AG !p").assert_refused("priority");
    assert_eq!(check(&ranked("1"), "AG !p").status, 0);
    check(&net("<shared-place name='p' initialMarking='2'/>", ""), "AG !p")
        .assert_refused("`initialMarking`");
    check(&net("<shared-transition name='t' urgent='true'/>", ""), "AG !p").assert_refused("`urgent`");
    assert_eq!(
        check(&net("<shared-place name='p' initialMarking='0' invariant='&lt; inf'/>", ""), "AG -p <= 0")
            .status,
        0
    );
    assert!(check(&net("", "<arc source='p' target='t' guard='false'/>"), "AG !p").err.contains("`guard`"));
    check(&net("", ""), "EF fireable(p)").assert_refused("`p` is a place");
    check(&net("", ""), "E !p U p").assert_refused("E[a U b]");
    let ina = Folder::with(&[(
        "n.pnt",
        "P M PRE,POST NETZ 1\n0 0 0\n@\nplace nr. name capacity time\n0: p 0 0\n@\ntrans nr. name priority time\n0: t 0 0\n@\n",
    )]);
    ina.run(&["export", "n.pnt", "-o", "n.pnml"]).assert_refused("capacity 0");
}

#[test]
fn a_name_in_a_coloured_net_is_not_taken_for_another() {
    let net = |places: &[(&str, &str, &str)]| {
        let place = |(id, label, tokens): &(&str, &str, &str)| {
            format!(
                "<place id='{id}'><name><text>{label}</text></name><type><structure><usersort declaration='C'/></structure></type>
                <hlinitialMarking><structure>{tokens}</structure></hlinitialMarking></place>"
            )
        };
        format!(
            "<pnml><net id='n' type='symmetricnet'>{}<declaration><structure><declarations><namedsort id='C' name='C'>
            <cyclicenumeration><feconstant id='a' name='a'/><feconstant id='b' name='b'/></cyclicenumeration>
            </namedsort></declarations></structure></declaration></net></pnml>",
            String::from_iter(places.iter().map(place))
        )
    };
    let a = "<useroperator declaration='a'/>";
    check(&net(&[("p", "p", a), ("p-1", "p-1", a)]), "AG p-1 <= 0").assert_refused("a place called `p-1`");
    assert!(check(&net(&[("p", "q", a), ("q", "p", a)]), "AG p").err.contains("as a label"));
    assert!(check(&net(&[("p", "p", a), ("p_a", "p_a", a)]), "AG p_a").err.contains("`p_a_2`"));
    check(&net(&[("p", "p", a)]), "AG !p_b").assert_refused("can never occur");
    check(&net(&[("p", "p", "<booleanconstant value='yes'/>")]), "AG p").assert_refused("`yes`");
    let product = format!("<numberof><subterm>{a}</subterm><subterm>{a}</subterm></numberof>");
    check(&net(&[("p", "p", &product)]), "bound(p)").assert_refused("<numberconstant>");
}
