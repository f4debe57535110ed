//! Wires, `std::mcp` and `std::a2a` on logs, spans, and reports for CI.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::minds::refused;
use crate::systems::{model, path};
use crate::{Folder, Outcome, colloquy};

/// Each finding as `rule@line`, a warning with `?` before it.
fn findings(outcome: &Outcome) -> Vec<String> {
    let notices = outcome.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let shown = |own: Value| {
        Some(format!(
            "{}{}@{}",
            if own["kind"] == "warning" { "?" } else { "" },
            own["rule"].as_str()?,
            own["line"]
        ))
    };
    assert!(outcome.status < 2, "{}{}", outcome.out, outcome.err);
    notices.filter_map(shown).collect()
}

/// Each step is `>` or `<` and a message.
fn log(server: &str, steps: &[String]) -> String {
    let line = |step: &String| {
        let (ends, mut message) = (["client", server], serde_json::from_str::<Value>(&step[1..]).unwrap());
        let from = usize::from(step.starts_with('<'));
        message["jsonrpc"] = "2.0".into();
        format!("{}\n", json!({"from": ends[from], "to": ends[1 - from], "message": message}))
    };
    steps.iter().map(line).collect()
}

fn judged(module: &str, log: &str) -> Vec<String> {
    findings(&Folder::with(&[("l", log)]).run(&["monitor", module, "l", "--json"]))
}

fn ask(id: u32, method: &str, params: Value) -> String {
    format!(">{}", json!({"id": id, "method": method, "params": params}))
}

fn reply(id: u32, result: Value) -> String {
    format!("<{}", json!({"id": id, "result": result}))
}

#[test]
fn mcp_catches_each_fault_and_excuses_each_race() {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}, "progressToken": "p"});
    let (call, old_call) =
        (|id| ask(id, "tools/call", json!({"_meta": meta})), |id| ask(id, "tools/call", json!({})));
    let (done, hello) = (|id| reply(id, json!({})), || ask(1, "initialize", json!({})));
    let note = |way: &str, name: &str, params: Value| {
        format!("{way}{}", json!({"method": format!("notifications/{name}"), "params": params}))
    };
    let (ready, cancel) =
        (|| note(">", "initialized", json!({})), |id: u32| note(">", "cancelled", json!({"requestId": id})));
    let progress = |number: f64| note("<", "progress", json!({"progressToken": "p", "progress": number}));
    let (question, answer) =
        (|| ask(2, "roots/list", json!({})).replace('>', "<"), || done(2).replace('<', ">"));
    let update =
        || note("<", "tools/list_changed", json!({"_meta": {"io.modelcontextprotocol/subscriptionId": 1}}));
    for (steps, expected) in [
        (vec![call(1), progress(0.5), progress(1.0), done(1), call(1), progress(0.5), done(1)], &[][..]),
        (vec![call(1), cancel(1), progress(1.0), done(1)], &[]),
        (vec![call(1), done(1), cancel(1)], &[]),
        (vec![call(1), progress(5.0), cancel(1), call(2), progress(6.0), progress(1.0), done(2)], &[]),
        (vec![hello(), done(1), ready(), old_call(2), question(), answer(), done(2)], &[]),
        (vec![call(1), done(1), done(1)], &["one_response@3"]),
        (vec![call(1)], &["answered@1"]),
        (
            vec![call(1), progress(1.0), progress(1.0), done(1), progress(2.0)],
            &["progress_rises@3", "progress_asked@5"],
        ),
        (vec![call(1), call(2), done(1), done(2)], &["fresh_token@2"]),
        (vec![call(1), cancel(2), done(1)], &["cancel_asked@2"]),
        (vec![call(1), question(), answer(), done(1)], &["server_asks_in_session@2"]),
        (
            vec![call(1), note("<", "cancelled", json!({"requestId": 1})), done(1)],
            &["server_cancels_its_own@2"],
        ),
        (vec![call(1), reply(1, json!({"resultType": "input_required"}))], &["input_well_asked@2"]),
        (vec![call(1).replace("clientCapabilities", "other"), done(1)], &["capabilities_stated@1"]),
        (vec![call(1).replace("tools/call", "subscriptions/listen"), update()], &["subscription_first@2"]),
        (vec![old_call(1), done(1)], &["handshake_first@1"]),
        (vec![hello(), done(1), old_call(2), done(2)], &["handshake_first@3"]),
        (vec![hello(), ready(), done(1)], &["handshake_first@2"]),
        (vec![hello(), cancel(1), done(1)], &["initialize_kept@2"]),
        (vec![hello(), done(1), cancel(1)], &["initialize_kept@3"]),
        (vec![call(1).replace("\"id\":1,", "")], &["well_formed@1"]),
        (vec![hello(), done(1), ready(), old_call(1), done(1)], &["fresh_id@4"]),
        (vec![hello(), done(1), hello(), done(1)], &["one_handshake@3"]),
        (vec![hello(), done(1), question(), answer()], &["?server_waits@3"]),
        (vec!["<{\"id\":1}".into()], &["well_formed@1"]),
    ] {
        let text = log("server", &steps);
        assert_eq!(judged("std::mcp", &text), expected, "{text}");
        assert_eq!(
            judged("std::mcp", &text.replace("\"client\"", "\"ide\"").replace("\"server\"", "\"tools\""))
                .len(),
            expected.len()
        );
    }
}

#[test]
fn a2a_catches_each_fault_and_excuses_each_race() {
    let send = |id, method, task: &str| ask(id, method, json!({"message": {"taskId": task}}));
    let whole = |state: &str| json!({"id": "t", "contextId": "c", "status": {"state": format!("TASK_STATE_{state}")}});
    let (task, about) = (
        |id, state| reply(id, json!({"task": whole(state)})),
        |id, method| ask(id, method, json!({"id": "t"})),
    );
    let status =
        |id, state| reply(id, json!({"statusUpdate": {"taskId": "t", "status": whole(state)["status"]}}));
    let cancelled = || vec![about(2, "CancelTask"), reply(2, whole("CANCELED"))];
    let elsewhere = ask(2, "SendMessage", json!({"message": {"taskId": "t", "contextId": "d"}}));
    for (steps, expected) in [
        ([cancelled(), vec![status(1, "CANCELED")]].concat(), &[][..]),
        (vec![about(2, "GetTask"), status(1, "COMPLETED"), reply(2, whole("WORKING"))], &[]),
        ([cancelled(), vec![status(1, "WORKING"), status(1, "CANCELED")]].concat(), &["?not_behind@5"]),
        ([cancelled(), vec![status(1, "COMPLETED")]].concat(), &["stays_finished@5"]),
        ([cancelled(), vec![status(1, "WORKING")]].concat(), &["?not_behind@5", "answered@1"]),
        (
            vec![about(2, "CancelTask"), reply(2, whole("WORKING")), status(1, "COMPLETED")],
            &["cancel_cancels@4"],
        ),
        (vec![status(1, "COMPLETED"), status(1, "WORKING")], &["one_response@4"]),
        (vec![status(1, "FAILED"), about(2, "GetTask"), reply(2, whole("WORKING"))], &["stays_finished@5"]),
        (vec![status(1, "FAILED"), send(2, "SendMessage", "t"), task(2, "FAILED")], &["must_refuse@5"]),
        (vec![status(1, "INPUT_REQUIRED"), elsewhere, task(2, "COMPLETED")], &["must_refuse@5"]),
        (vec![status(1, "COMPLETED").replace("\"t\"", "\"u\"")], &["same_task@3"]),
        (vec![reply(1, json!({"message": {}}))], &["message_alone@3"]),
    ] {
        let text =
            log("agent", &[vec![send(1, "SendStreamingMessage", ""), task(1, "WORKING")], steps].concat());
        assert_eq!(judged("std::a2a", &text), expected, "{text}");
    }
    let old = |state| {
        vec![
            ask(1, "message/send", json!({"configuration": {"blocking": true}})),
            reply(1, json!({"kind": "task", "id": "t", "status": {"state": state}})),
        ]
    };
    assert_eq!(
        ["completed", "working"].map(|state| judged("std::a2a", &log("agent", &old(state))).len()),
        [0, 1]
    );
}

#[test]
fn an_endless_hand_off_is_caught_and_a_busy_pair_is_not() {
    let turn = |id: u32, steps: Vec<String>| {
        let [from, to] =
            if id % 2 == 1 { ["\"triage\"", "\"billing\""] } else { ["\"billing\"", "\"triage\""] };
        log("agent", &steps).replace("\"client\"", from).replace("\"agent\"", to)
    };
    let (send, answer) = (|id| ask(id, "SendMessage", json!({})), |id| reply(id, json!({"message": {}})));
    let endless: String = (1..=9).map(|id| turn(id, vec![send(id)])).collect();
    assert_eq!(judged("std::a2a", &endless)[0], "hand_offs_end@9");
    assert!(
        judged("std::a2a", &String::from_iter((1..30).map(|id| turn(id, vec![send(id), answer(id)]))))
            .is_empty()
    );
}

#[test]
fn exactly_three_recordings_violate() {
    let Some(corpus) = crate::corpus::corpus() else { return };
    let mut found = Vec::new();
    for file in std::fs::read_dir(corpus + "/conversations")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|own| own.extension().unwrap() == "jsonl")
    {
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let outcome =
            colloquy(&["monitor", &format!("std::{}", &name[..3]), file.to_str().unwrap(), "--json"]);
        assert_eq!(outcome.err, "");
        found.extend((!findings(&outcome).is_empty()).then_some((name, outcome.status)));
    }
    found.sort();
    let expected = [
        ("a2a-input-required-streaming", 1),
        ("a2a-suspect-never-finishes", 1),
        ("a2a-suspect-state-goes-back", 0),
        ("mcp-suspect-progress-goes-back", 1),
    ];
    assert_eq!(found, expected.map(|(name, status)| (name.to_owned(), status)));
}

#[test]
fn the_two_protocols_hold_but_not_without_their_care_for_races() {
    for (module, right, wrong, rule) in [
        ("mcp", "active(token) || loose(token)", "active(token)", "progress_asked"),
        ("mcp", "cancel_asked: open(id) || used(id)", "cancel_asked: open(id)", "cancel_asked"),
        (
            "a2a",
            "interrupt Client -> Agent: cancel {\n    late _ {}",
            "interrupt Client -> Agent: cancel {",
            "no_orphans",
        ),
    ] {
        assert_eq!(colloquy(&["check", &format!("std::{module}")]).status, 0);
        let text = std::fs::read_to_string(path(&format!("std/{module}.cq"))).unwrap().replace(right, wrong);
        assert!(model(&text).run(&["check", "m.cq"]).out.contains(&format!("{rule}: violated")), "{rule}");
    }
}

#[test]
fn a_stored_recording_is_judged_as_its_guard_did() {
    let outcome = colloquy(&[
        "monitor",
        &path("examples/guard/payments.cq"),
        &path("crates/cli/tests/frozen/guard-v1.jsonl"),
        "--json",
    ]);
    assert_eq!(findings(&outcome), ["approved@1"]);
    Folder::with(&[("l", "{\"guard\":2}")])
        .run(&["monitor", "std::mcp", "l"])
        .assert_refused("later version");
}

#[test]
fn a_log_of_messages_is_read_as_people_save_it() {
    let (rules, clean) = (
        path("examples/guard/payments.cq"),
        std::fs::read_to_string(path("examples/guard/paid_twice.jsonl")).unwrap(),
    );
    let bare = clean
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["message"].to_string() + "\n")
        .collect();
    for text in [
        format!("\u{feff}{}\r\n\r\n", clean.replace('\n', "\r\n")),
        clean.replace("\"from\"", "\"From\"").replace("\"client\"", "\"CLIENT\""),
        bare,
    ] {
        assert_eq!(judged(&rules, &text), ["approved@8"]);
    }
    let outcome = Folder::with(&[("l", &(clean + "{\"from\n[1]\n"))]).run(&["monitor", "std::mcp", "l"]);
    assert!(outcome.status == 2 && outcome.out.contains("l:11: not an event"), "{}", outcome.out);
}

#[test]
fn wires_serve_a_flow_too() {
    let text = "protocol P { role A, B; A -> B: order(n: Int); B -> A: bill(n)
      wire conversation = meta.ids[0]; wire order(n: body.count) when type == \"order\"; wire bill(n: this.role) when has(this.role) }";
    let lines = "{\"type\":\"order\",\"body\":{\"count\":5},\"meta\":{\"ids\":[7]}}\n{\"role\":N,\"meta\":{\"ids\":[7]}}";
    for (number, expected) in [("5", &[][..]), ("6", &["faithful@2"])] {
        let folder = Folder::with(&[("m.cq", text), ("l", &lines.replace('N', number))]);
        assert_eq!(findings(&folder.run(&["monitor", "m.cq", "l", "--json"])), expected);
    }
}

#[test]
fn facts_bind_names_and_are_forgotten_when_told() {
    let text = "protocol P { role A, B; fact best(item: Str, price: Int), seen(price: Int) last 2
      action A -> B: bid(item: Str, price: Int) {
        requires rises: !(best(item, before) && before >= price)
        prefers novel: !seen(price)
        terminates best(item, _); initiates best(item, price), seen(price) } }";
    let folder = Folder::with(&[
        ("m.cq", text),
        ("l.csv", "act,item,price\nbid,x,2\nbid,y,2\nbid,x,1\nbid,x,3\nbid,z,2\n"),
    ]);
    assert_eq!(findings(&folder.run(&["monitor", "m.cq", "l.csv", "--json"])), ["?novel@3", "rises@4"]);
    refused(
        &text.replace("best(item, before) && before >= price", "before >= price && best(item, before)"),
        "no fact has bound",
    );
    refused(&text.replace("!seen(price)", "!seen(prise)"), "prise");
}

#[test]
fn a_house_rule_that_could_never_apply_is_refused() {
    for (rule, message) in [
        ("expect r: never reqest(id)", "request"),
        ("expect r: never request(nmae = \"pay\")", "name"),
        ("Client -> Server: more", "has that one's roles and flow"),
        ("wire x(a: size(params))", "function of wires"),
        ("wire cancel when true", "gives no `id`"),
    ] {
        refused(&format!("use std::mcp\nprotocol Mine extends Mcp {{ {rule} }}"), message);
    }
    refused("protocol A extends B {}\nprotocol B extends A {}", "extends itself");
    model("protocol P { role A, B; A -> B: x }")
        .run(&["guard", "m.cq", "--", "true"])
        .assert_refused("no `wire`s");
}

#[test]
fn spans_are_events_in_the_order_of_their_starts() {
    let span = |tool: &str, start: u64| {
        let attributes = json!([{"key": "gen_ai.tool.name", "value": {"stringValue": tool}}, {"key": "app.invoice", "value": {"intValue": "7"}}]);
        json!({"traceId": "ab", "name": "execute_tool", "startTimeUnixNano": start.to_string(), "attributes": attributes})
    };
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "clerk"}}]});
    let export = |spans: &[Value]| json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]});
    let (spans, rules) = (
        [span("pay", 30), span("pay", 20), span("approve", 10)],
        "protocol P { expect approved: pay(invoice) when invoice > 5 => earlier once approve(invoice) }",
    );
    let run = |text: &str| {
        Folder::with(&[("m.cq", rules), ("l", text)]).run(&[
            "monitor",
            "m.cq",
            "l",
            "--map=act=gen_ai.tool.name",
            "--json",
        ])
    };
    for text in
        [format!("{:#}", export(&spans)), format!("{}\r\n{}\r\n", export(&spans[..1]), export(&spans[1..]))]
    {
        let outcome = run(&text);
        assert!(
            findings(&outcome) == ["approved@1"] && outcome.out.contains("\"blame\":\"clerk\""),
            "{}",
            outcome.out
        );
        run(&text[..100]).assert_refused("not a whole export");
        run(&text.replace("tool.name", "other")).assert_refused("no span has");
    }
}

#[test]
fn reports_for_ci_keep_text_as_text() {
    let files = [
        ("m.cq", "protocol P { role A, B\nchoice { A -> B: x } or { B -> A: y } }"),
        ("r.cq", "protocol R { expect none: never x(n) }"),
        ("a b.csv", "act,n\nx,<i>&\u{1}[a](b)\n"),
    ];
    let folder = Folder::with(&files);
    for (command, uri, part) in [
        (&["check", "m.cq"][..], "m.cq", "P.no_orphans"),
        (&["monitor", "r.cq", "a b.csv"], "a%20b.csv", "&lt;i&gt;&amp;\u{fffd}"),
    ] {
        assert_eq!(folder.run(&[command, &["--sarif=s", "--junit=j"]].concat()).status, 1);
        let [sarif, junit] = ["s", "j"].map(|name| std::fs::read_to_string(folder.path(name)).unwrap());
        let result = &serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0]["results"][0];
        assert_eq!(
            result["locations"][0]["physicalLocation"],
            json!({"artifactLocation": {"uri": uri}, "region": {"startLine": 2}})
        );
        assert!(
            result["level"] == "error"
                && !sarif.contains("[a](b)")
                && junit.contains("<failure")
                && junit.contains(part),
            "{junit}"
        );
    }
    folder
        .run(&["monitor", "r.cq", "a b.csv", "--junit", "a b.csv"])
        .assert_refused("this is the input file");
}

#[test]
fn an_enforcing_guard_refuses_what_a_rule_cannot_compare() {
    let rules = "use std::mcp\nprotocol Sizes extends Mcp {
        wire grow(size: params.arguments.size) when method == \"tools/call\"
        expect small: never grow(size) when size > 100\n}";
    let call = |(id, size): (usize, &Value)| {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "grow", "arguments": {"size": size}, "_meta": meta}})
        )
    };
    let calls =
        Vec::from_iter([json!(500), json!("600"), json!(null), json!(7)].iter().enumerate().map(call));
    let folder = Folder::with(&[("m.cq", rules), ("calls", &calls.concat())]);
    let mut guard = folder.command(&["guard", "m.cq", "--enforce", "--", "sh", "-c", "cat > heard"]);
    let outcome = crate::Outcome::of(guard.stdin(std::fs::File::open(folder.path("calls")).unwrap()));
    assert_eq!(
        (folder.read("heard"), outcome.out.matches("Refused by the guard: small").count()),
        (calls[3].clone(), 3)
    );
    assert!(folder.run(&["check", "m.cq"]).out.contains("left to `monitor` and `guard`"));

    // A wire does not take a message that lacks the part.
    let rules = "use std::mcp\nprotocol Sizes extends Mcp { wire large when either(params.arguments.bytes, params.arguments.size) > 100; expect small: never large }";
    let folder = Folder::with(&[("m.cq", rules), ("calls", &calls.concat())]);
    let mut guard =
        folder.command(&["guard", "m.cq", "--enforce", "--trace=trace", "--", "sh", "-c", "cat > heard"]);
    let outcome = crate::Outcome::of(guard.stdin(std::fs::File::open(folder.path("calls")).unwrap()));
    assert_eq!(folder.read("heard"), calls[2..].concat());
    assert_eq!(outcome.out.matches("-32600").count(), 2, "{}", outcome.out);
    assert_eq!(folder.read("trace").matches("\"refused\":true").count(), 2);
    let watched = folder.run(&["monitor", "m.cq", "calls", "--open"]);
    assert_eq!((watched.out + &watched.err).matches("the wire `large` cannot compare").count(), 1);
}

#[test]
fn a_sender_cannot_switch_the_guard_off_by_joining_midway() {
    let rules = r#"protocol P { role Client, Server; Client -> Server: login; loop { Client -> Server: fetch }
        wire login when method == "login"; wire fetch when method == "fetch" }"#;
    let calls = ["fetch", "fetch", "login", "fetch"].map(|method| format!("{}\n", json!({"method": method})));
    let folder = Folder::with(&[("m.cq", rules), ("calls", &calls.concat())]);
    let mut guard = folder.command(&["guard", "m.cq", "--enforce", "--", "sh", "-c", "cat > heard"]);
    let outcome = Outcome::of(guard.stdin(std::fs::File::open(folder.path("calls")).unwrap()));
    assert_eq!((folder.read("heard"), outcome.status), (calls[2..].concat(), 1), "{}", outcome.err);
}

#[test]
fn of_two_headers_with_one_name_the_first_counts_as_in_the_guard() {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let is_caught = |first: &str, second: &str| {
        let headers =
            json!({"Mcp-Method": first, "mcp-method": second, "mcp-protocol-version": "2026-07-28"});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}});
        let line = json!({"from": "client", "to": "server", "message": message, "http": {"exchange": 1, "headers": headers}});
        judged("std::mcp", &format!("{line}\n")).contains(&"headers_agree@1".into())
    };
    assert!(is_caught("tools/call", "tools/list") && !is_caught("tools/list", "tools/call"));
}

#[test]
fn a_field_that_a_wire_does_not_find_draws_one_warning() {
    let calls = [1, 2].map(|id| ask(id, "write", json!({"path": "a"})));
    for (part, warnings) in [("params.pth", 1), ("params.path", 0), ("either(params.pth, \"\")", 0)] {
        let source = format!(
            "protocol P {{ wire write(path: {part}) when has(method)\n expect r: never write(path = \"b\") }}"
        );
        let outcome =
            Folder::with(&[("m.cq", &source), ("l", &log("server", &calls))]).run(&["monitor", "m.cq", "l"]);
        assert_eq!(
            (outcome.status, outcome.err.matches("has no `params.pth`").count()),
            (0, warnings),
            "{}",
            outcome.err
        );
    }
}

#[test]
fn an_own_rule_that_is_never_triggered_draws_a_warning_and_those_of_std_do_not() {
    let source = r#"use std::mcp
        protocol P extends Mcp {
          wire write when method == "tools/call" && params.name == "misspelt"
          wire seen when method == "ping"
          expect read_first: write => earlier seen else "read it first"
        }"#;
    let calls = log("server", &[ask(1, "ping", json!({}))]);
    let outcome = Folder::with(&[("m.cq", source), ("l", &calls)]).run(&["monitor", "m.cq", "l", "--open"]);
    assert_eq!(
        outcome.err.trim(),
        "warning: the rule `read_first` was never triggered: no message has passed as `write`; \
         if one should have, check that wire and those before it"
    );
}

#[test]
fn a_ban_whose_wire_fits_no_message_draws_a_warning() {
    let calls = log("server", &[ask(1, "ping", json!({}))]);
    for (method, is_doubted) in [("pong", true), ("ping", false)] {
        let source = format!(
            "use std::mcp\nprotocol P extends Mcp {{ wire call(id) when method == \"{method}\"; expect r: never call(id = 7) }}"
        );
        let outcome =
            Folder::with(&[("m.cq", &source), ("l", &calls)]).run(&["monitor", "m.cq", "l", "--open"]);
        assert_eq!(outcome.err.contains("no message has passed as `call`"), is_doubted, "{}", outcome.err);
    }
}

#[test]
fn a_rule_that_expects_a_wire_which_fits_no_message_draws_a_warning() {
    let calls = log("server", &[ask(1, "tools/list", json!({})), ask(2, "ping", json!({}))]);
    for (rule, method, is_doubted) in [
        ("seen => earlier listed", "tool/list", true),
        ("seen => earlier listed", "tools/list", false),
        ("listed => earlier seen", "tools/list", false),
        ("seen => never listed", "tool/list", false),
    ] {
        let source = format!(
            r#"use std::mcp
            protocol P extends Mcp {{
              wire listed when method == "{method}"
              wire seen when method == "ping"
              expect r: {rule}
            }}"#
        );
        let outcome =
            Folder::with(&[("m.cq", &source), ("l", &calls)]).run(&["monitor", "m.cq", "l", "--open"]);
        let warning = "warning: the rule `r` was never met: no message has passed as `listed`";
        assert!(outcome.status < 2 && outcome.err.contains(warning) == is_doubted, "{rule}: {}", outcome.err);
    }
}

#[test]
fn a_response_to_a_name_in_another_case_is_explained() {
    let log = log("server", &[ask(1, "ping", json!({})), reply(1, json!({}))]);
    for receiver in [r#""to":"Client""#, r#""to":"Client","refused":true"#] {
        let changed = log.replace(r#""to":"client""#, receiver);
        let outcome = Folder::with(&[("l", &changed)]).run(&["monitor", "std::mcp", "l"]);
        assert_eq!(
            outcome.err.matches("`Client` differs from `client` of line 1").count(),
            1,
            "{}",
            outcome.err
        );
    }
}

#[test]
fn each_launch_of_a_guard_gets_a_trace_of_its_own_in_a_folder() {
    let folder = Folder::with(&[("calls", "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n")]);
    let launch = |out: &str| {
        let mut guard =
            folder.command(&["guard", "std::mcp", "--trace", out, "--", "sh", "-c", "cat > heard"]);
        Outcome::of(guard.stdin(std::fs::File::open(folder.path("calls")).unwrap()))
    };
    assert_eq!([launch("traces/").status, launch("traces").status, launch("one").status], [0; 3]);
    let traces = std::fs::read_dir(folder.path("traces")).unwrap();
    let traces = Vec::from_iter(traces.map(|own| std::fs::read_to_string(own.unwrap().path()).unwrap()));
    assert_eq!(Vec::from_iter(traces.iter().map(|own| own.matches("ping").count())), [1, 1]);
    std::fs::write(folder.path("joined"), traces.concat()).unwrap();
    folder.run(&["monitor", "std::mcp", "joined"]).assert_refused("joined:2: another recording starts here");
    folder.run(&["monitor", "std::mcp", "traces"]).assert_refused("monitor each log in it on its own");
    assert_eq!(folder.run(&["monitor", "std::mcp", "one", "--open"]).status, 0);
    launch("calls/").assert_refused("cannot make this folder");
    launch("one").assert_refused("give --trace a folder");
}

#[test]
fn what_is_assumed_of_an_action_names_it() {
    let text = "protocol P { role A, B
        action A -> B: bid(price: Int in check {1, 2}, note: Str in check {\"x\"}, is_firm: Bool) {}
        action B -> A: take_it(price: Int in check {1}) {}
        action B -> A: haggle(is_firm: Bool, why: Str in check {}) {}
        expect sane: never bid(price = 7) }";
    let report = Folder::with(&[("p.cq", text)]).run(&["check", "p.cq"]);
    let assumed: Vec<&str> = report.out.lines().filter_map(|line| line.strip_prefix("assumes: ")).collect();
    let expected = [
        "in `bid`, `price` is one of 1, 2; `note` is \"x\"",
        "in `take_it`, `price` is 1",
        "nobody sends `haggle`",
    ];
    assert_eq!(assumed.get(..3), Some(&expected[..]), "{}{}", report.out, report.err);
}

#[test]
fn a_message_is_refused_for_just_what_it_would_violate() {
    let rules = [
        "a(id) => b(id)",
        "a(id) => never b(id)",
        "a(id) => earlier once b(id)",
        "a(id) => b(id) and never c(id)",
        "a(id) => b(id) or earlier c(id)",
        "a(id) and b(id) => c(id) and earlier c(id)",
        "never c(id) when id == 1",
    ];
    let rules = String::from_iter(rules.iter().zip(0..).map(|(rule, at)| format!("expect r{at}: {rule}\n")));
    let wires = ["a", "b", "c"].map(|act| format!("wire {act}(id: n) when kind == \"{act}\"\n")).concat();
    let mut rng = fastrand::Rng::with_seed(1);
    // Each message is first refused, on an odd line, and then passes.
    let twice = |at: usize| {
        let message = json!({"kind": rng.char('a'..='c'), "n": rng.u8(..2)});
        [true, false].map(|refused| {
            format!(
                "{}\n",
                json!({"conversation": format!("c{}", at / 6), "message": message, "refused": refused})
            )
        })
    };
    let log = String::from_iter((0..1200).flat_map(twice));
    let folder = Folder::with(&[("m.cq", &format!("protocol P {{\n{wires}{rules}}}")), ("l", &log)]);
    let mut found = [BTreeSet::new(), BTreeSet::new()];
    for finding in findings(&folder.run(&["monitor", "m.cq", "l", "--json", "--open"])) {
        let (rule, line) = finding.split_once('@').unwrap();
        let line: usize = line.parse().unwrap();
        found[line % 2].insert((rule.to_owned(), line.div_ceil(2)));
    }
    assert_eq!(found[0], found[1]);
    assert_eq!(
        BTreeSet::from_iter(found[0].iter().map(|own| &*own.0)),
        ["r1", "r2", "r3", "r5", "r6"].into()
    );
}

#[test]
fn a_rule_that_could_wait_still_refuses_what_it_cannot_compare() {
    let log = "{\"message\":{\"kind\":\"a\",\"n\":\"7\"},\"refused\":true}\n";
    for (guard, wanted) in [("id > 1", &["r@1"][..]), ("!(id + 1 == 2)", &["r@1"]), ("id != 1", &[])] {
        let text = format!(
            "protocol P {{ wire a(id: n) when kind == \"a\"; wire b; expect r: a(id) when {guard} => b }}"
        );
        let outcome = Folder::with(&[("m.cq", &text), ("l", log)]).run(&["monitor", "m.cq", "l", "--json"]);
        assert_eq!(findings(&outcome), wanted, "{guard}");
    }
}
