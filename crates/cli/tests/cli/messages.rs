//! `convert`, and ACL and KQML as logs.

use serde_json::{Value, json};

use crate::corpus::corpus;
use crate::{Folder, Outcome};

const FORMATS: [&str; 4] = ["acl", "acl-xml", "kqml", "json"];

fn attempt(text: &str, from: &str, to: &str) -> Outcome {
    Folder::with(&[("in", text)]).run(&["convert", "in", "--from", from, "--to", to])
}

#[track_caller]
fn convert(text: &str, from: &str, to: &str) -> String {
    let outcome = attempt(text, from, to);
    assert_eq!(outcome.status, 0, "{}\n{text}", outcome.err);
    outcome.out
}

fn events(text: &str, from: &str) -> Vec<Value> {
    convert(text, from, "json").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_survives(text: &str, from: &str) {
    for other in FORMATS {
        assert_eq!(events(&convert(text, from, other), other), events(text, from), "through {other}");
    }
}

fn files(folder: &str) -> String {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap() + "\n").collect()
}

#[test]
fn every_message_of_the_corpus_survives_every_format() {
    let Some(corpus) = corpus().map(|folder| folder + "/messages") else { return };
    let all = [
        ("fipa-jade-tests", "acl", 48),
        ("fipa-jade-string", "acl", 21),
        ("fipa-jade-xml", "acl-xml", 21),
        ("kqml-trips", "kqml", 15),
        ("kqml-bioagents-content", "kqml", 3),
    ];
    let lines = std::fs::read_to_string(format!("{corpus}/kqml-pykqml.kqml")).unwrap();
    for (text, format, count) in all
        .map(|(folder, format, count)| (files(&format!("{corpus}/{folder}")), format, count))
        .into_iter()
        .chain([(lines, "kqml", 9)])
    {
        assert_eq!(convert(&text, format, "acl-xml").matches("<fipa-message ").count(), count);
        assert!(!convert(&text, format, format).contains("X-colloquy"));
        assert_survives(&text, format);
    }
    assert_eq!(
        events(&files(&format!("{corpus}/fipa-jade-xml")), "acl-xml"),
        events(&files(&format!("{corpus}/fipa-jade-string")), "acl")
    );
}

#[test]
fn random_awkward_events_survive_every_format() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces = [
        "a", "B", "_", "-", " ", "\"", "\\", "(", ")", "\n", "\r", "\t", "\u{1}", "é", "💩", "#2", "'", "<",
        "&", ":", ";", "1", "{}", "X-", "json",
    ];
    let mut text =
        || (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let mut event = |number: usize| {
        let content = [json!({"1": text()}), json!({text(): text(), "n": [1, 2.5, null]}), json!({})]
            [number % 3]
            .clone();
        let key =
            ["protocol", "reply-by", "language", "content", "X-colloquy", "X-act", "sender", "X-kqml-a"]
                [number % 8];
        json!({"kind": "send", "conversation": text(), "from": text(), "to": text(), "act": text(), "content": content,
               "parameters": {key: text(), text(): text()}, "time": 1.5, "reply_to": [{"name": text(), "addresses": [text()]}]})
    };
    let all: Vec<Value> = (0..600).map(&mut event).collect();
    let text: String = all.iter().map(|event| format!("{event}\n")).collect();
    assert_eq!(events(&text, "json")[1..], all[1..]);
    assert_survives(&text, "json");
}

#[test]
fn each_dialect_has_its_own_strings() {
    let content = |text: &str, format| events(text, format)[0]["content"]["1"].clone();
    assert_eq!(content(r#"(INFORM :Content "a\n \\"b\"")"#, "acl"), r#"a\n \"b""#);
    assert_eq!(content("(inform :content #4\"é )) ", "acl"), "é )");
    assert_eq!(content(r#"(tell :content "a\\")"#, "kqml"), "a\\");
    assert_eq!(content("; a comment\n(tell :content #3\"é )) ", "kqml"), "é )");
    assert_eq!(
        convert("(Ask_One :content \"x\" :k '(a ,b))", "kqml", "kqml"),
        "(ask_one :content \"x\" :k '(a ,b))\n"
    );
    let both = events(
        "\u{feff}(accept-proposal\r\n :receiver (set (agent-identifier :name a) (agent-identifier :name b)))",
        "acl",
    );
    assert_eq!([&both[0]["act"], &both[0]["to"], &both[1]["to"]], ["accept_proposal", "a", "b"]);
    assert_survives(
        "(cfp :receiver (set (agent-identifier :name a :X-k v :resolvers (sequence (agent-identifier :name r))) b))",
        "acl",
    );
}

#[test]
fn what_is_no_message_is_refused_at_its_line() {
    let deep = format!("(tell :content {}", "(".repeat(100_000));
    for (text, format, message) in [
        ("(inform)\n(inform :content \"x)", "acl", "in:2: the text ends before"),
        ("(tell :content x)", "acl", "is this KQML?"),
        ("(inform :converstation-id x)", "acl", "no parameter of ACL"),
        ("(inform :sender (agent-identifier))", "acl", "has no `:name`"),
        ("(tell :content)", "kqml", "has no value"),
        ("(tell) )", "kqml", "closes nothing"),
        ("(tell :content #99999999999999999999999\"x)", "kqml", "the text ends before"),
        (&deep, "kqml", "nested more than"),
        ("<fipa-message act=\"inform\">\n<content>x", "acl-xml", "in:2: the file ends inside"),
        ("<pnml><net/></pnml>", "acl-xml", "expected <fipa-message>"),
        ("{\"to\": \"a\"}", "json", "has no `act`"),
        ("{\"kind\": \"sned\"}", "json", "unknown variant `sned`"),
        ("", "acl", "holds no message"),
    ] {
        attempt(text, format, "json").assert_refused(message);
    }
}

#[test]
fn messages_are_logs_in_every_format() {
    let model = "protocol Sale { role Buyer, Seller
        Buyer -> Seller: cfp(item: Str)
        Seller -> Buyer: propose(price: Int) when price < 100
        Buyer -> Seller: accept_proposal }";
    let sale = |id: &str, price: &str| {
        format!(
            "(cfp :sender b :receiver s :content tea :reply-with {id}1)
                 (propose :sender s :receiver b :content {price} :in-reply-to {id}1 :reply-with {id}2)
                 (accept-proposal :sender b :receiver s :in-reply-to {id}2)\n"
        )
    };
    let log = [
        sale("a", "5"),
        sale("b", "(offer :price 7)"),
        sale("c", "\"{\\\"price\\\": 8}\""),
        sale("d", "500"),
    ]
    .concat();
    for format in ["acl", "acl-xml", "kqml"] {
        let outcome = Folder::with(&[("m.cq", model), ("log", &convert(&log, "kqml", format))])
            .run(&["monitor", "m.cq", "log", "--json"]);
        let lines: Vec<Value> = outcome.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(
            [&lines[0]["conversation"], &lines[1]["events"], &lines[1]["violations"]],
            [&json!("d1"), &json!(12), &json!(1)],
            "{}",
            outcome.out
        );
    }
}
