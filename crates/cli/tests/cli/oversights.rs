//! Violations that `monitor` could overlook by how it reads a log, or by whom it takes an agent for.

use crate::Folder;
use crate::monitoring::{judge, objects};

/// The rules that the log violates, and the warnings.
fn found(source: &str, name: &str, log: &str) -> (Vec<String>, String) {
    let outcome = Folder::with(&[("m.cq", source), (name, log)]).run(&["monitor", "m.cq", name, "--json"]);
    let rules = objects(&outcome).into_iter().filter(|own| own["kind"] == "violation");
    (
        rules.map(|own| format!("{} {}", own["rule"].as_str().unwrap(), own["line"])).collect(),
        outcome.out + &outcome.err,
    )
}

#[test]
fn an_event_that_fits_two_patterns_is_used_up_once() {
    for wanted in [
        "earlier once (Boss -> _: approve(id) or approve(id = 1))",
        "earlier once Boss -> _: approve(id) or earlier once approve(id)",
    ] {
        let source = format!("protocol P {{ expect r: pay(id) => {wanted} }}");
        let [approve, pay] = ["c,0,Boss,a,approve,1/", "c,0,a,b,pay,1/"];
        assert_eq!(judge(&source, &[approve, pay, pay].concat()), ["r 4 a"], "{wanted}");
        assert_eq!(judge(&source, &[approve, approve, pay, pay].concat()), [""; 0], "{wanted}");
    }
    let source = "protocol P { expect r: who -> _: go => earlier once (who -> _: meet or _ -> who: meet) }";
    assert_eq!(judge(source, "c,0,a,b,meet/c,0,a,x,go/c,0,b,x,go"), ["r 4 b"]);
}

#[test]
fn a_commitment_that_has_passed_to_another_can_be_made_again() {
    let source = "protocol P { role Shop, Buyer, Bank; fact paid; commitment Pay = Buyer to Shop: paid
        action Buyer -> Shop: promise { commit Pay }; action Shop -> Bank: sell { assign Pay to Bank }
        action Bank -> Buyer: forgive { release Pay } }";
    let rows = "c,0,,,promise/c,0,,,sell/c,0,,,promise/c,0,,,forgive";
    assert_eq!(judge(source, rows), ["commitments_met 4 Buyer"]);
}

#[test]
fn an_offer_that_is_renewed_lasts_anew_and_its_end_can_make_another_owed() {
    let source = "protocol P { role Shop, Buyer; fact paid, shipped, refunded
        commitment Ship = Shop to Buyer: shipped if paid within 1h
        commitment Refund = Shop to Buyer: refunded within 1h if !Ship && !shipped
        action Shop -> Buyer: offer { commit Ship }; action Shop -> Buyer: vouch { commit Refund }
        action Buyer -> Shop: pay { initiates paid }; action Shop -> Buyer: refund { initiates refunded } }";
    assert_eq!(judge(source, "c,0,,,offer/c,3500,,,offer/c,3700,,,pay"), ["commitments_met 4 Shop"]);
    let refunded_at = |time: u32| judge(source, &format!("c,0,,,offer/c,0,,,vouch/c,{time},,,refund"));
    assert_eq!(refunded_at(7200), [""; 0]);
    assert_eq!(refunded_at(7201), ["commitments_met 2 Shop"]);
}

#[test]
fn the_flow_tells_which_of_two_routes_a_message_takes() {
    let source = "protocol P { role Client, Proxy, Server
        Client -> Proxy: request(id: 1..9); Proxy -> Server: request(id)
        action Proxy -> Server: request(id) { requires fits: id < 5 }
        expect small per id: never Proxy -> _: request(id) when id > 5
        expect kept per id: never Proxy -> _: delete(id) }";
    let rows = "c,0,alice,bob,request,9/c,0,bob,carol,delete,9/c,0,bob,carol,request,9";
    assert_eq!(judge(source, rows), ["kept 3 bob", "small 4 bob", "fits 4 bob"]);
    assert_eq!(judge(source, "c,0,,,request,5/c,0,,,request,5"), ["fits 3 Proxy"]);
}

#[test]
fn a_message_whose_roles_nothing_tells_is_inconclusive() {
    let source = "protocol P { role Buyer, Seller; fact listed; action Buyer -> Seller: hello
        action Buyer -> Seller: offer; action Seller -> Buyer: offer { requires listed } }";
    assert_eq!(judge(source, "c,0,alice,bob,offer/c,0,bob,alice,offer"), ["inconclusive"]);
    assert_eq!(judge(source, "c,0,alice,bob,hello/c,0,bob,alice,offer"), ["permitted 3 bob"]);
    let source = source.replace("fact listed;", "fact listed; expect r: never hello;");
    assert_eq!(judge(&source, "c,0,alice,bob,offer/c,0,alice,bob,hello"), ["inconclusive", "r 3 alice"]);
    assert_eq!(judge(&source.replace("requires listed", ""), "c,0,alice,bob,offer"), [""; 0]);
}

#[test]
fn the_values_that_check_tries_do_not_widen_a_type() {
    let source = "protocol P { role A, B; action A -> B: pay(id: 1..1000000 in check {1}) }";
    assert_eq!(judge(source, "c,0,a,b,pay,1000000/c,0,a,b,pay,0"), ["permitted 3 a"]);
}

#[test]
fn an_agent_whose_name_is_a_number_is_the_one_in_a_field() {
    for rule in [
        "submit(id) when id > 5 => never id -> _: approve",
        "submit(id) => never who -> _: approve when who == id",
    ] {
        let source = format!("protocol P {{ expect r: {rule} }}");
        assert_eq!(judge(&source, "c,0,web,,submit,17/c,0,18,,approve/c,0,17,,approve"), ["r 4 17"]);
    }
}

#[test]
fn two_numbers_that_are_written_as_text_are_not_ordered_by_their_spelling() {
    let source = "protocol P { expect r: never pay(amount, limit) when amount > limit }";
    let (_, said) = found(source, "l", r#"{"conversation":1,"act":"pay","amount":"1000","limit":"900"}"#);
    assert!(said.contains("does not suit"), "{said}");
}

#[test]
fn a_time_that_goes_back_past_a_deadline_draws_a_warning() {
    let source = "protocol P { expect r: cancel => never goods within 60s }";
    let warns = |rows: &str| {
        found(source, "l", &format!("case,time,act/{rows}").replace('/', "\n")).1.contains("goes back")
    };
    assert!(warns("a,0,cancel/b,1000,cancel/a,5,goods"));
    assert!(!warns("b,1000,cancel/a,0,cancel/a,100,goods/a,200,goods"));
}

#[test]
fn the_keys_of_a_trace_are_plain_fields_in_another_log() {
    let line = |act: &str, more: &str| format!("{{\"conversation\":1,\"act\":\"{act}\",{more}}}\n");
    let [timeout, disk] = ["timeout", "disk"].map(|kind| line("error", &format!("\"kind\":\"{kind}\"")));
    assert_eq!(found("protocol P { expect r: never error(kind) }", "l", &timeout).0, ["r 1"]);
    let source = "protocol P { expect r: never error }";
    let (rules, said) = found(source, "l", &[&*timeout, &disk, &timeout].concat());
    assert!(rules == ["r 2", "r 3"] && said.contains("was left out"), "{said}");
    assert!(found(source, "l", &timeout).1.contains("was left out"));
    let source = "protocol P { expect r: never deploy(version) }";
    assert_eq!(found(source, "l", &line("deploy", r#""version":3"#)).0, ["r 1"]);
    assert_eq!(found(source, "l", &line("deploy", r#""kind":"send","version":1"#)).0, [""; 0]);
}

#[test]
fn the_keys_of_an_envelope_are_plain_keys_in_a_bare_message() {
    let source = "protocol P { wire update when has(ticket); expect r: never update; expect s: update => earlier update }";
    let log = "{\"ticket\":1,\"refused\":true}\n{\"ticket\":1,\"closed\":true}\n";
    assert_eq!(found(source, "l", log).0, ["r 1", "s 1", "r 2"]);
}

#[test]
fn the_key_that_fits_a_field_best_gives_it() {
    let source = "protocol P { expect r: never pay(amount) when amount > 100 }";
    let line = |amount: &str| {
        format!("{{\"conversation\":1,\"act\":\"pay\",\"amount\":{amount},\"org:amount\":500}}\n")
    };
    assert_eq!(found(source, "l", &(line("null") + &line("5"))).0, ["r 1"]);
    for [first, second] in [[("amount", 500), ("case:amount", 5)], [("org:amount", 5), ("Amount", 500)]] {
        let all = [first, second];
        let csv = format!("case,act,{},{}\n1,pay,{},{}\n", first.0, second.0, first.1, second.1);
        let json = all.map(|(key, value)| format!(",\"{key}\":{value}")).concat();
        let json = format!("{{\"conversation\":1,\"act\":\"pay\"{json}}}\n").repeat(2);
        let xes = all.map(|(key, value)| format!(r#"<int key="{key}" value="{value}"/>"#)).concat();
        let xes = format!(
            r#"<log><trace><event><string key="concept:name" value="pay"/>{xes}</event></trace></log>"#
        );
        assert_eq!([csv, json, xes].map(|log| found(source, "l", &log).0.len()), [1, 2, 1], "{first:?}");
    }
}

#[test]
fn two_routes_may_differ_in_just_a_range() {
    let source = "protocol P { role A, B, C; action A -> B: pay(id: 1..100); action C -> B: pay(id: 1..3) }";
    assert_eq!(judge(source, "c,0,,,pay,50"), ["inconclusive"]);
    assert_eq!(judge(source, "c,0,C,,pay,50"), ["permitted 2 C"]);
    assert_eq!(judge(&source.replace("1..3", "1..100"), "c,0,,,pay,50"), [""; 0]);
}
