//! A flow judges a field's value, whatever its type and however the log writes it.

use serde_json::{Value, json};

use crate::Folder;

const TYPES: &str = "record Item(name: Str, qty: 1..5)
record Box(size: 1..3, gift: Bool)
enum Tree { leaf, node(left: Tree, right: Tree), tagged(tag: 1..3) }\n";

/// The exit status for `ask` from C to S, and then `tell` back.
fn status(flow: &str, contents: &[Value]) -> i32 {
    let event = |((act, from, to), content)| {
        format!("{}\n", json!({"act": act, "from": from, "to": to, "content": content}))
    };
    let log = String::from_iter([("ask", "C", "S"), ("tell", "S", "C")].into_iter().zip(contents).map(event));
    let roles = if flow.starts_with("role") { "" } else { "role C, S;" };
    let source = format!("{TYPES}protocol P {{ {roles} {flow} }}");
    let outcome =
        Folder::with(&[("m.cq", &source), ("log.jsonl", &log)]).run(&["monitor", "m.cq", "log.jsonl"]);
    assert_ne!(outcome.status, 2, "{}", outcome.err);
    outcome.status
}

#[test]
fn a_value_is_held_to_its_type_and_must_be_said_again_as_it_was() {
    for (ty, spellings, other, misfit) in [
        ("List<Str>", json!([["a, b", "c)"], r#"["a, b", "c)"]"#]), json!(["c)"]), json!([1])),
        ("Set<Int>", json!([[9, 7], "{7, 9}"]), json!([7]), json!(["7"])),
        ("Map<Str, Float>", json!([{"k": 2.5}, r#"{"k": 2.5}"#]), json!("{:}"), json!({"k": "v"})),
        ("(Int, Duration)", json!([[7, 60], "(7, 1min)"]), json!("(7, 1s)"), json!([7])),
        ("Option<Int>", json!([70, "Some(70)"]), json!("None"), json!("seven")),
        ("Item", json!([{"name": "x", "qty": 4}, r#"Item("x", 4)"#]), json!(["y", 4]), json!(["x", 6])),
        ("Box", json!([{"size": 1, "gift": true}, "Box(1, true)"]), json!([2, true]), json!([4, true])),
        ("Tree", json!([{"node": ["leaf", "leaf"]}, "node(leaf, leaf)"]), json!("leaf"), json!("twig")),
        ("1..100000 in check {1, 2}", json!([50, 50.0]), json!(51), json!(100_001)),
    ] {
        let [one, same] = [0, 1].map(|at| json!({"x": spellings[at]}));
        let [other, misfit] = [other, misfit].map(|value| json!({"x": value}));
        let (alone, echoed) =
            (format!("C -> S: ask(x: {ty})"), format!("C -> S: ask(x: {ty}); S -> C: tell(x)"));
        let alone = [&one, &same, &misfit].map(|own| status(&alone, std::slice::from_ref(own)));
        let missing = status(&echoed, &[json!({}), other.clone()]);
        // In an `Option`, `null` is `None`, which is what `other` is there.
        assert_eq!(status(&echoed, &[json!({"x": null}), other.clone()]), 0, "{ty}");
        let echoed = [[&one, &same], [&other, &other], [&one, &other], [&misfit, &misfit]]
            .map(|both| status(&echoed, &both.map(Value::clone)));
        assert_eq!(missing, 0, "{ty}");
        assert_eq!((alone, echoed), ([0, 0, 1], [0, 0, 1, 1]), "{ty}");
    }
}

#[test]
fn rules_and_facts_compare_values_and_not_their_spellings() {
    let item = json!({"name": "x", "qty": 4});
    for (ty, one, same, other) in [
        ("Item", &item, json!({"Qty": 4.0, "name": "x"}), json!({"name": "x", "qty": 3})),
        ("Item", &item, json!(r#"Item("x", 4)"#), json!(["y", 4])),
        ("Set<Int>", &json!([9, 7]), json!([7, 9]), json!([7])),
        ("Option<Int>", &json!(5), json!("Some(5)"), json!(null)),
        ("Term", &json!([{"a": 1, "b": 2}]), json!([{"b": 2, "a": 1}]), json!([{"a": 2, "b": 1}])),
    ] {
        let field = format!("x: {ty} in check {{{}}}", sample_of(ty));
        for source in [
            format!("C -> S: ask({field}); S -> C: tell({field}); expect r: ask(x) => never tell(x)"),
            format!(
                "fact asked(x: {ty}); action C -> S: ask({field}) {{ initiates asked(x) }}
                action S -> C: tell({field}) {{ requires !asked(x) }}"
            ),
        ] {
            let statuses =
                [&same, &other].map(|own| status(&source, &[json!({"x": one}), json!({"x": own})]));
            assert_eq!(statuses, [1, 0], "{source}");
        }
    }
    let ban = "C -> S: ask(x: Box); expect r: never ask(x) when x == Box(1, true)";
    let statuses = [true, false].map(|gift| status(ban, &[json!({"x": {"size": 1, "gift": gift}})]));
    assert_eq!(statuses, [1, 0]);
}

#[test]
fn the_same_json_is_equal_whatever_the_types_on_the_two_sides() {
    let item = json!({"name": "a", "qty": 2});
    for (flow, field) in [
        ("S -> C: tell; expect r: ask(x) => never tell(x)", "x"),
        ("S -> C: tell(x: Term); expect r: ask(x) => never tell(x)", "x"),
        ("S -> C: tell(y: Term); expect r: ask(x) => never tell(y = x)", "y"),
        (
            "S -> C: tell(y: Item); expect r: ask(x) => never tell(y = x); expect s: tell(y) => never end(z = y)",
            "y",
        ),
    ] {
        assert_eq!(
            status(&format!("C -> S: ask(x: Item); {flow}"), &[json!({"x": item}), json!({field: item})]),
            1,
            "{flow}"
        );
    }
    let source =
        r#"protocol P { role C, S; C -> S: ask(x: Option<Str>); expect r: never ask(x) when x == "rm" }"#;
    let outcome = Folder::with(&[("m.cq", source), ("l.csv", "from,to,act\nC,S,ask\n")])
        .run(&["monitor", "m.cq", "l.csv"]);
    assert!(outcome.err.contains("this compares an `Option` with a text"), "{}", outcome.err);
}

#[test]
fn long_numbers_in_an_object_are_not_rounded() {
    let line = |act, from, to, last| {
        format!(r#"{{"act":"{act}","from":"{from}","to":"{to}","x":{{"a":{}{last}}}}}"#, "9".repeat(29))
            + "\n"
    };
    let source = "protocol P { role C, S; C -> S: ask(x: Term); S -> C: tell(x) }";
    let statuses = [0, 1].map(|last| {
        let log = line("ask", "C", "S", 0) + &line("tell", "S", "C", last);
        Folder::with(&[("m.cq", source), ("l.jsonl", &log)]).run(&["monitor", "m.cq", "l.jsonl"]).status
    });
    assert_eq!(statuses, [0, 1]);
}

#[test]
fn a_text_that_looks_like_another_value_is_shown_in_quotes() {
    let source = "protocol P { role C, S; expect r: never ask(x) }";
    for (value, shown) in
        [(json!("2"), r#""2""#), (json!(2), "2"), (json!("true"), r#""true""#), (json!("a"), "a")]
    {
        let log = json!({"act": "ask", "from": "C", "to": "S", "x": value}).to_string();
        let out =
            Folder::with(&[("m.cq", source), ("l.jsonl", &log)]).run(&["monitor", "m.cq", "l.jsonl"]).out;
        assert!(out.contains(&format!("with x = {shown} must")), "{out}");
    }
}

fn sample_of(ty: &str) -> &str {
    match ty {
        "Item" => r#"Item("a", 1)"#,
        "Set<Int>" => "{1}",
        "Option<Int>" => "Some(1)",
        _ => "1",
    }
}

#[test]
fn the_last_field_of_a_wide_message_is_judged() {
    for ty in ["Float", "Int", "Term in check {1}"] {
        let fields =
            String::from_iter((0..10).map(|at| format!("f{at}: {ty}, ").replace("Int", "Int in check {1}")));
        let fields = fields.replace("Float", "Float in check {1.0}");
        let flow = format!("C -> S: ask({fields}n: Int) when n < 3");
        let content =
            |n| Value::from_iter((0..10).map(|at| (format!("f{at}"), json!(at))).chain([("n".into(), n)]));
        assert_eq!(
            [json!(2), json!(99), json!("junk")].map(|n| status(&flow, &[content(n)])),
            [0, 1, 1],
            "{ty}"
        );
    }
}

#[test]
fn the_parts_of_a_receivers_guard_are_judged_apart() {
    let flow = "role C { C -> S: ask(n: Int, m: Int); S -> C: tell }
        role S { C -> S: ask(n: Int, m: Int) when n < 10 && m > 0; S -> C: tell }";
    assert_eq!([9, 99].map(|n| status(flow, &[json!({"n": n}), json!({})])), [0, 1]);
}

#[test]
fn a_part_is_read_and_held_to_its_type_in_each_notation() {
    for (ty, value, must) in [
        ("(1..3, Int)", json!("(2.0, 9)"), 0),
        ("(1..3, Int)", json!("(9, 9)"), 1),
        ("List<Item>", json!(r#"[Item("a", 9)]"#), 1),
        ("Item", json!(["a", 2.0]), 0),
        ("Item", json!(["a"]), 1),
        ("Tree", json!({"node": {"Left": "leaf", "RIGHT": "leaf"}}), 0),
        ("Tree", json!({"node": {"left": "leaf"}}), 0),
        ("Tree", json!({"node": {"left": "twig"}}), 1),
        ("Tree", json!({"tagged": 2.0}), 0),
        ("Tree", json!({"tagged": {"Tag": 2}}), 0),
        ("Tree", json!({"tagged": 4}), 1),
    ] {
        assert_eq!(status(&format!("C -> S: ask(x: {ty})"), &[json!({"x": value})]), must, "{value}");
    }
}

#[test]
fn null_is_none_in_an_option_and_missing_elsewhere() {
    let (guarded, echoed) =
        ("C -> S: ask(x: Option<Int>) when x != None", "C -> S: ask(x: Option<Int>); S -> C: tell(x)");
    let [null, seven, missing] = [json!({"x": null}), json!({"x": 7}), json!({})];
    assert_eq!([&null, &seven, &missing].map(|own| status(guarded, std::slice::from_ref(own))), [1, 0, 0]);
    let pairs = [[&null, &null], [&null, &seven], [&seven, &null], [&missing, &seven]];
    assert_eq!(pairs.map(|both| status(echoed, &both.map(Value::clone))), [0, 1, 1, 0]);
    let two_types = "C -> S: ask(x: Option<Int>); S -> C: tell(x = 3)";
    assert_eq!(status(two_types, &[null.clone(), null]), 0);
}

#[test]
fn a_guard_is_judged_on_what_the_log_has() {
    let (query, order, pin) = (
        r#"(sql: Str, all: List<Str>) when !("DELETE" in sql)"#,
        "(n: Int, all: List<Str>) when n <= 10 && all.len > 0",
        r#"(pin: Str) when pin.len >= 6 && pin != "123456""#,
    );
    for (fields, content, must) in [
        (query, json!({"sql": "DELETE WHERE id IN (1, 2)", "all": []}), 1),
        (query, json!({"sql": "SELECT (1)", "all": ["x"]}), 0),
        (order, json!({"n": 99, "all": ["mug"]}), 1),
        (order, json!({"n": 9, "all": []}), 1),
        (order, json!({"n": 9, "all": ["mug"]}), 0),
        (order, json!({"n": 99}), 1),
        (order, json!({"n": 9}), 0),
        (order, json!({"n": 9, "all": "(sequence mug)"}), 3),
        ("(item: Item) when item.qty < 3", json!({"item": {"name": "x", "qty": 4}}), 1),
        ("(item: Item) when item.qty < 3", json!({"item": {"Name": "x", "QTY": 2.0}}), 0),
        ("(item: Item) when item.qty < 3", json!({"item": {"name": "x"}}), 3),
        ("(item: Item)", json!({"item": {"name": "x", "qty": null}}), 0),
        ("(item: Item)", json!({"item": "Item(\"x\", 9)"}), 1),
        ("(item: Item)", json!({"item": {"qty": 9}}), 1),
        ("(all: List<Item>)", json!({"all": [{"qty": 1}, 7]}), 1),
        ("(all: List<Str>)", json!({"all": "hello (world)"}), 1),
        ("(all: List<Duration>) when all == [1min]", json!({"all": ["60s"]}), 0),
        (r#"(pin: Option<Str>) when pin == Some("42")"#, json!({"pin": 42}), 0),
        ("(n: 1..3, all: List<Str>)", json!({"n": [2], "all": []}), 1),
        (pin, json!({"pin": 123}), 1),
        (pin, json!({"pin": 123_456}), 1),
        (pin, json!({"pin": 654_321}), 0),
        (r#"(pin = "42")"#, json!({"pin": 42}), 0),
        ("(d: Int, n: Int) when d != 0 && n / d > 1 && n < 9", json!({"d": 0, "n": 1}), 1),
    ] {
        let flow = format!("C -> S: ask{fields}");
        assert_eq!(status(&flow, std::slice::from_ref(&content)), must, "{fields}: {content}");
    }
}

#[test]
fn a_part_of_a_list_or_a_record_may_be_said_alone() {
    for (ty, whole, told, right, wrong) in [
        ("List<Str>", json!(["zz", "yy"]), "n in x", json!("zz"), json!("ww")),
        ("Set<Int>", json!([70, 80]), "n in x", json!(80), json!(90)),
        ("Item", json!({"name": "zed", "qty": 2}), "n = x.name", json!("zed"), json!("ned")),
        ("List<Bool>", json!(vec![true; 17]), "n = x.len", json!(17), json!(18)),
    ] {
        let flow = format!("C -> S: ask(x: {ty}); S -> C: tell({told})");
        let statuses = [right, wrong].map(|n| status(&flow, &[json!({"x": whole}), json!({"n": n})]));
        assert_eq!(statuses, [0, 1], "{flow}");
    }
}

#[test]
fn what_cannot_be_read_excuses_no_act_out_of_turn() {
    let flow = "C -> S: ask; C -> S: more; S -> C: tell(x: List<Str>) when x.len > 0";
    assert_eq!(status(flow, &[json!({}), json!({"x": "(sequence a)"})]), 1);
}

#[test]
fn a_text_of_digits_stays_a_text_beside_an_agent() {
    for roles in ["role C, S", "role C is c, S"] {
        let flow = format!(
            "{roles}; C -> S: ask(who: Str); S -> C: tell
            expect r: a -> _: ask(who) when a != who && who == \"42\" => never tell"
        );
        assert_eq!(
            ["42", "43"].map(|who| status(&flow, &[json!({"who": who}), json!({})])),
            [1, 0],
            "{roles}"
        );
    }
}

#[test]
fn a_term_passes_on_a_list_or_a_number() {
    for (ty, value, other) in [("List<Int>", json!([70]), json!([71])), ("Int", json!(70), json!(71))] {
        let flow = format!(
            "role C {{ C -> S: ask(x: {ty}); S -> C: tell(x) }}; role S {{ C -> S: ask(x: Term); S -> C: tell(x) }}"
        );
        let told = |told| status(&flow, &[json!({"x": value}), json!({"x": told})]);
        assert_eq!([told(&value), told(&other)], [0, 1], "{ty}");
    }
}
