//! The HTTP proxy between raw sockets and hyper, which is the reference for where a message ends.

mod peers;

use std::io::{Read, Write};
use std::net::Shutdown;

use colloquy_transport::proxy::Side;
use fastrand::Rng;
use peers::{Echo, Guard, Script, ask, request_on};

const POST: &str = "POST / HTTP/1.1\r\nhost: localhost\r\n";
const LAST: &str = "GET / HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

/// It looks like framing, or like a request, to a reader that has lost its place.
fn content(chance: &mut Rng) -> String {
    let parts = ["{}", "\r\n", "0\r\n\r\n", "5", &"x".repeat(9000), LAST];
    (0..chance.usize(1..6)).map(|_| parts[chance.usize(..parts.len())]).collect()
}

/// The end of a head, and the body.
fn framed(content: &str, chance: &mut Rng) -> String {
    if chance.bool() {
        return format!("Content-Length: {}\r\n\r\n{content}", content.len());
    }
    let (mut rest, mut text) = (content, "Transfer-Encoding: Chunked\r\n\r\n".to_owned());
    while !rest.is_empty() {
        let chunk;
        (chunk, rest) = rest.split_at(chance.usize(1..=rest.len()));
        text += &format!("{:X}{}\r\n{chunk}\r\n", chunk.len(), ["", ";a=b"][chance.usize(..2)]);
    }
    text + ["0\r\n\r\n", "00\r\nx-sum: 1\r\n\r\n"][chance.usize(..2)]
}

#[test]
fn requests_arrive_whole_however_they_are_framed_and_cut() {
    for (seed, waits) in (0..60).zip([false, true].into_iter().cycle()) {
        let (mut chance, echo) = (Rng::with_seed(seed), Echo::start());
        let guard = Guard::before(echo.address, waits);
        let contents = Vec::from_iter((0..4).map(|_| content(&mut chance)));
        let text = String::from_iter(contents.iter().map(|own| POST.to_owned() + &framed(own, &mut chance)));
        let answers = guard.send_in_pieces(&(text + LAST), &mut chance);
        assert_eq!(answers.matches("HTTP/1.1 200").count(), 5, "seed {seed}");
        assert_eq!(
            (echo.bodies(), guard.messages(Side::Client)),
            (contents.clone(), contents),
            "seed {seed}"
        );
        assert_eq!(echo.connections(), 1);
    }
}

#[test]
fn no_damaged_request_gives_the_server_a_body_that_the_judge_has_not_seen() {
    let damage = [
        "\n",
        "\r",
        " ",
        "\t",
        "1",
        ",",
        ":",
        "+",
        "",
        "content-length: 2\r\n",
        "transfer-encoding: chunked\r\n",
    ];
    let (echo, mut refused) = (Echo::start(), 0);
    let guards = [false, true].map(|waits| Guard::before(echo.address, waits));
    for (seed, guard) in (0..1500).zip(guards.iter().cycle()) {
        let mut chance = Rng::with_seed(seed);
        let mut text =
            POST.to_owned() + &framed(&format!("{POST}content-length: 2\r\n\r\n{{}}"), &mut chance);
        for _ in 0..chance.usize(1..3) {
            let at = chance.usize(POST.len() - 2..text.len());
            text.replace_range(at..at + chance.usize(..2), damage[chance.usize(..damage.len())]);
        }
        // Its end fills up a body that has become too short, and is then no request.
        let answers = guard.send(&(text.clone() + LAST + &"\0\n".repeat(40_000) + "\n"));
        refused += usize::from(answers.contains("the request cannot be read"));
        let seen = guard.messages(Side::Client);
        assert!(echo.bodies().iter().all(|own| seen.contains(own)), "{text:?}");
    }
    assert!((300..1400).contains(&refused), "{refused}");
}

#[test]
fn responses_arrive_whole_however_they_are_framed() {
    for seed in 0..60 {
        let mut chance = Rng::with_seed(seed);
        let contents = Vec::from_iter((0..4).map(|_| content(&mut chance)));
        let mut response = |content: &String| {
            let interim = ["", "HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n"][chance.usize(..2)];
            match chance.usize(..4) {
                0 => format!("{interim}HTTP/1.0 200 OK\r\n\r\n{content}<close>"),
                _ => format!("{interim}HTTP/1.1 200 OK\r\n{}", framed(content, &mut chance)),
            }
        };
        let guard = Guard::before(Script::start(contents.iter().map(&mut response)).address, seed % 2 == 0);
        let requests = [("POST", "{}"), ("GET", ""), ("GET", ""), ("POST", "{}")];
        assert_eq!(
            Vec::from_iter(ask(guard.address, &requests).into_iter().map(|own| own.into_body())),
            contents
        );
        assert_eq!(guard.messages(Side::Server), [0, 3].map(|at| contents[at].clone()), "seed {seed}");
    }
}

#[test]
fn a_response_without_a_body_keeps_its_length_and_its_connection() {
    let bare =
        ["200 OK", "304 Not Modified"].map(|own| format!("HTTP/1.1 {own}\r\ncontent-length: 7\r\n\r\n"));
    let script = Script::start(
        bare.into_iter().chain(["HTTP/1.1 204 \r\ncontent-length: 7\r\n\r\n".into(), OK.into()]),
    );
    let guard = Guard::before(script.address, true);
    let responses = ask(guard.address, &[("HEAD", ""), ("GET", ""), ("POST", "{}"), ("GET", "")]);
    assert_eq!(Vec::from_iter(responses.iter().map(|own| own.body().as_str())), ["", "", "", "ok"]);
    assert!(responses[..2].iter().all(|own| own.headers()["content-length"] == "7"));
    assert!(!responses[2].headers().contains_key("content-length"));
    assert!(responses.iter().all(|own| own.headers().contains_key("date")));
}

#[test]
fn a_request_that_readers_could_take_differently_is_refused() {
    let echo = Echo::start();
    let guard = Guard::before(echo.address, true);
    let chunked = "transfer-encoding: chunked\r\n\r\n";
    for (rest, why) in [
        (format!("content-length: 2\r\n{chunked}"), "both"),
        ("content-length: 2\r\ncontent-length: 3\r\n\r\n".into(), "not one number"),
        ("content-length: +2\r\n\r\n".into(), "not one number"),
        ("content-length:\r\n\r\n".into(), "not one number"),
        ("content-length: 99999999999999999999\r\n\r\n".into(), "not one number"),
        ("content-length : 2\r\n\r\n".into(), "invalid header name"),
        ("x: 1\r\n content-length: 2\r\n\r\n".into(), "invalid header name"),
        (format!("transfer-encoding: gzip\r\n{chunked}"), "only Transfer-Encoding"),
        (format!("{chunked}\r\n\r\n"), "no size"),
        (format!("{chunked}2\n{{}}\r\n0\r\n\r\n"), "no size"),
        (format!("{chunked}1\r\n{{}}\r\n0\r\n\r\n"), "longer than it says"),
        (format!("x: {}", "x".repeat(1 << 20)), "limit of 256 KiB"),
        ("x: 1\r\n".repeat(200) + "\r\n", "too many headers"),
    ] {
        let answers = guard.send(&format!("{POST}{rest}{LAST}"));
        assert!(answers.starts_with("HTTP/1.1 400") && answers.contains(why), "{why}: {answers}");
        assert_eq!(answers.matches("HTTP/1.1 ").count(), 1, "{answers}");
    }
    assert!(guard.send("\u{16}\u{3}\u{1}").contains("not plain HTTP"));
    assert_eq!(echo.connections(), 0);
}

#[test]
fn a_response_that_cannot_be_read_is_a_bad_gateway() {
    let heads = ["101 Switching Protocols", "200 OK\r\ncontent-length: 2, 3", "200 OK\r\ncontent-length: 9"];
    for response in
        heads.map(|own| format!("HTTP/1.1 {own}\r\n\r\nok")).into_iter().chain(["".into(), "?\n\n".into()])
    {
        let guard = Guard::before(Script::start([response.clone() + "<close>"]).address, false);
        assert_eq!(ask(guard.address, &[("POST", "{}")])[0].status(), 502, "{response}");
    }
}

#[test]
fn what_the_server_says_unasked_reaches_nobody() {
    let script = Script::start([OK.to_owned() + &OK.replace("ok", "no"), OK.into()]);
    let responses = ask(Guard::before(script.address, false).address, &[("GET", ""), ("GET", "")]);
    assert!(responses.iter().all(|own| own.body() == "ok"));
}

#[test]
fn a_connection_that_the_server_has_closed_is_not_used_again() {
    let script = Script::start(vec![OK.to_owned() + "<close>"; 141]);
    let guard = Guard::before(script.address, false);
    // So many refusals first leave the task at each point of its turn.
    for refusals in 0..=140 {
        let answers = guard.send(&("GET / HTTP/1.1\r\n\r\n".repeat(refusals) + LAST));
        assert!(answers.ends_with("\r\n\r\nok"), "{refusals}");
        script.wait_for_close();
    }
}

#[test]
fn a_server_may_answer_before_it_has_read_the_request() {
    let script =
        Script::start(["HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n<deaf>".into(), OK.into()]);
    let guard = Guard::before(script.address, false);
    let responses = ask(guard.address, &[("POST", &"x".repeat(15 << 20)), ("GET", "")]);
    assert_eq!(Vec::from_iter(responses.iter().map(|own| own.status().as_u16())), [401, 200]);
}

#[test]
fn a_server_that_has_begun_its_answer_still_gets_the_whole_request() {
    let guard = Guard::before(Script::start([OK.replace("ok", "o<read>k")]).address, true);
    assert_eq!(ask(guard.address, &[("POST", &"x".repeat(15 << 20))])[0].body(), "ok");
}

#[test]
fn the_server_gets_a_head_before_its_body_only_if_nothing_can_be_refused() {
    for waits in [false, true] {
        let echo = Echo::start();
        let guard = Guard::before(echo.address, waits);
        guard.send(LAST);
        let mut client =
            request_on(guard.address, &format!("{POST}expect: 100-continue\r\ncontent-length: 2\r\n\r\n"));
        let mut interim = [0; 25];
        client.read_exact(&mut interim).unwrap();
        assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
        // This one comes later, and on another connection if the first is taken.
        guard.send(LAST);
        assert_eq!(echo.connections(), if waits { 1 } else { 2 });
        client.write_all(format!("{{}}{LAST}").as_bytes()).unwrap();
        assert_eq!(std::io::read_to_string(client).unwrap().matches("HTTP/1.1 200").count(), 2);
        assert_eq!(echo.bodies(), ["{}"]);
    }
}

#[test]
fn an_old_client_gets_a_stream_without_chunks() {
    let stream =
        "content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n0\r\n\r\n";
    let guard = Guard::before(Script::start([format!("HTTP/1.1 200 OK\r\n{stream}")]).address, true);
    let answer = guard.send("GET / HTTP/1.0\r\nhost: localhost\r\n\r\n");
    assert!(answer.ends_with("connection: close\r\n\r\ndata: 1\n\n"), "{answer}");
}

#[test]
fn a_client_that_leaves_frees_the_server() {
    let script = Script::start([String::new()]);
    let guard = Guard::before(script.address, false);
    request_on(guard.address, LAST).shutdown(Shutdown::Both).unwrap();
    script.wait_for_close();
}

#[test]
fn a_card_and_a_redirect_lead_back_to_the_proxy() {
    let head = "HTTP/1.1 200 OK\r\nLocation: <origin>/a\r\n\r\n";
    let guard = Guard::before(Script::start([format!("{head}\"<origin>\"<close>")]).address, false);
    let answer = guard.send(&LAST.replacen('/', "/.well-known/agent-card.json", 1));
    assert!(answer.contains("Location: http://localhost/a\r\n"), "{answer}");
    assert!(answer.ends_with("content-length: 18\r\n\r\n\"http://localhost\""), "{answer}");
}

#[test]
fn only_the_first_header_of_a_name_is_shown_and_only_if_it_passes() {
    let script = Script::start([OK.replace("OK\r\n", "OK\r\nmcp-name: c\r\nmcp-session-id: s\r\n")]);
    let guard = Guard::before(script.address, true);
    guard.send(&format!(
        "{POST}Mcp-Name: a\r\ncookie: c\r\nmcp-name: b\r\nmcp-method: m\r\nconnection: mcp-method, close\r\ncontent-length: 1\r\n\r\n1"
    ));
    assert_eq!(guard.last_headers(), [("mcp-name", "a".into()), ("mcp-session-id", "s".into())]);
}
