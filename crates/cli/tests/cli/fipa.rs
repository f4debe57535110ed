//! The FIPA platform, against another run and against a stand-in for JADE on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::Folder;
use crate::background::{Process, eventually};
use crate::corpus::corpus;

const NET: &str = "protocol ContractNet { role Manager, Bidder[1..]
  Manager -> Bidder: cfp(task: Str)
  each b in Bidder { b -> Manager: propose(price: Int) }
  pick winners: 1..1 in Bidder at Manager
  each b in Bidder { if b in winners { Manager -> b: accept_proposal; b -> Manager: inform } else { Manager -> b: reject_proposal } }
}
agent Bidder(price: Int) plays ContractNet.Bidder {
  var task = \"\"
  plan bid on talk: ContractNet.cfp(own) {
    talk.send propose(price)
    receive talk { accept_proposal => { task = own; talk.send inform }; reject_proposal => {} }
  }
}
agent Manager plays ContractNet.Manager {
  var best = 100
  goal delegate
  plan tender for delegate when find(ContractNet.Bidder).len == 2 {
    let talk = start ContractNet(Bidder: find(ContractNet.Bidder))
    talk.send cfp(\"a \\\"job\\\" in Zürich\")
    var winner: Set<Agent> = {}
    for _ in 1..2 { receive talk { propose(price) from b => if price < best { best = price; winner = {b} } } }
    talk.send accept_proposal to winner
    talk.send reject_proposal to talk.Bidder - winner
    receive talk { inform => stop }
  }
}\n";

const BIDDERS: &str = "system B { p0 = Bidder(7); p1 = Bidder(5) }";

/// Another platform, which answers as JADE does: with no length, and without closing.
struct Peer(TcpListener);

impl Peer {
    fn at(port: u16) -> Self {
        Self(TcpListener::bind(("127.0.0.1", port)).unwrap())
    }

    fn url(&self) -> String {
        format!("http://{}/acc", self.0.local_addr().unwrap())
    }

    /// The next message, on one line.
    fn take(&self) -> String {
        self.0.set_nonblocking(true).unwrap();
        let (stream, _) = eventually(|| "a message".into(), || self.0.accept().ok());
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(stream);
        let head: Vec<String> =
            reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], format!("POST {} HTTP/1.1", self.url()));
        let mut body =
            vec![
                0;
                head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap().parse().unwrap()
            ];
        reader.read_exact(&mut body).unwrap();
        reader
            .get_mut()
            .write_all(b"HTTP/1.1 200 OK\r\nConnection: Keep-Alive\r\n\r\n<html></html>\r\n")
            .unwrap();
        std::mem::forget(reader);
        String::from_utf8(body)
            .unwrap()
            .split("application/text\r\n\r\n")
            .nth(1)
            .unwrap()
            .split("\r\n")
            .next()
            .unwrap()
            .replace('\n', "")
    }

    #[track_caller]
    fn expect(&self, parts: &[&str]) -> String {
        let message = self.take();
        assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} in {message}");
        message
    }

    fn id(&self, name: &str) -> String {
        format!("(agent-identifier :name {name} :addresses (sequence {}))", self.url())
    }

    fn request(&self, act: &str, [from, to]: [&str; 2], rest: &str) -> Vec<u8> {
        let message =
            format!("({act} :sender {} :receiver (set (agent-identifier :name {to})) {rest})", self.id(from));
        let body = format!(
            "--b\r\nContent-Type: application/xml\r\n\r\n<envelope/>\r\n--b\r\nContent-Type: application/text\r\n\r\n{message}\r\n--b--\r\n"
        );
        format!("POST /acc HTTP/1.1\r\nContent-Type: multipart/mixed; boundary=b\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into()
    }
}

struct Platform {
    process: Process,
    url: String,
}

impl Platform {
    fn start(folder: &Folder, file: &str, flags: &[&str]) -> Self {
        let process = folder.start(&[&["run", file, "--json", "--fipa", "0"], flags].concat());
        Self { url: process.says("listens at "), process }
    }

    fn connect(&self) -> BufReader<TcpStream> {
        BufReader::new(TcpStream::connect(&self.url["http://".len()..self.url.len() - "/acc".len()]).unwrap())
    }

    fn send(&self, request: &[u8]) -> u16 {
        exchange(&mut self.connect(), request)
    }
}

/// Gives the status.
fn exchange(connection: &mut BufReader<TcpStream>, request: &[u8]) -> u16 {
    connection.get_mut().write_all(request).unwrap();
    let status = connection.lines().map(Result::unwrap).find(|line| line.starts_with("HTTP/")).unwrap();
    status.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn two_platforms_hold_a_contract_net() {
    let folder = Folder::with(&[("b.cq", &format!("{NET}{BIDDERS}"))]);
    let bidders = Platform::start(&folder, "b.cq", &[]);
    let external =
        |name| format!("{name} = external ContractNet.Bidder via fipa(\"{name}@B\", \"{}\")", bidders.url);
    std::fs::write(
        folder.path("a.cq"),
        format!("{NET}system A {{ {}; {}; manager = Manager }}", external("p0"), external("p1")),
    )
    .unwrap();
    let manager = Platform::start(&folder, "a.cq", &["--trace", "t"]).process.finish();
    assert_eq!(
        (manager.status, &manager.json()["last"]["manager.best"]),
        (0, &json!("5")),
        "{}{}",
        manager.out,
        manager.err
    );
    let report = bidders.process.interrupt().json();
    assert_eq!(
        [&report["last"]["p1.task"], &report["violations"], &report["refused"]],
        [&json!("\"a \\\"job\\\" in Zürich\""), &json!(0), &json!(0)]
    );
    let summary = folder.run(&["monitor", "a.cq", "t", "--json"]).json();
    assert_eq!([&summary["events"], &summary["violations"]], [7, 0]);
    assert_eq!(folder.run(&["check", "a.cq"]).status, 0);
}

#[test]
fn the_recorded_requests_are_taken_as_they_are() {
    let Some(corpus) = corpus() else { return };
    let folder = Folder::with(&[("b.cq", &format!("{NET}{BIDDERS}"))]);
    // The recording names these ports for the answers.
    let (platform, a, _b) = (Platform::start(&folder, "b.cq", &[]), Peer::at(18771), Peer::at(18762));
    let mut paths: Vec<_> = std::fs::read_dir(corpus + "/messages/fipa-jade-http")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let mut connection = platform.connect();
    for path in &paths[..21] {
        assert_eq!(exchange(&mut connection, &std::fs::read(path).unwrap()), 200, "{path:?}");
    }
    a.expect(&["(inform", "((done (action", ":in-reply-to rw-manager@A1798218783907-0"]);
    a.expect(&["(failure", "already-registered"]);
    a.expect(&["(inform", "(sequence (df-agent-description :name (agent-identifier :name manager@A"]);
    a.expect(&["(inform", "((done (action", "deregister"]);
    a.expect(&["(inform", "(ap-description :name B", &platform.url]);
    a.expect(&["(failure", ":name ams@B", "MTS-error", ":conversation-id c-lost"]);
    a.expect(&["(not-understood"]);
    a.expect(&["(not-understood"]);
    let answers = [a.take(), a.take(), a.take()].join("\n");
    assert!(
        answers.contains(":content \"7\" :protocol fipa-contract-net :conversation-id C2054922210")
            && answers.contains("(inform"),
        "{answers}"
    );
    assert_eq!(platform.process.interrupt().json()["last"]["p0.task"], "\"job\"");
}

#[test]
fn what_is_malformed_too_large_or_out_of_turn_is_refused_and_stops_nothing() {
    let (folder, peer) = (Folder::with(&[("b.cq", &format!("{NET}{BIDDERS}"))]), Peer::at(0));
    let platform = Platform::start(&folder, "b.cq", &[]);
    let say = |act: &str, rest: &str| {
        platform.send(&peer.request(act, ["m@A", "p0@B"], &format!(":conversation-id c {rest}")))
    };
    assert_eq!(platform.send(b"\x00\x01\r\n\r\n"), 400);
    assert_eq!(platform.send(b"GET /acc HTTP/1.1\r\n\r\n"), 405);
    assert_eq!(platform.send(b"POST /acc HTTP/1.1\r\nContent-Length: 2000000\r\n\r\n"), 413);
    assert_eq!(platform.send(b"POST /acc HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"), 400);
    assert_eq!(say("cfp", ":content \"x"), 400);
    for (act, rest, answer) in [
        ("accept-proposal", "", "`ContractNet` cannot begin with it"),
        ("cfp", "", "`task`: it is missing"),
        ("cfp", ":content x :reply-with r1", ":in-reply-to r1"),
        ("cfp", ":content x", "does not allow it at this point"),
        ("propose", ":content 1", "a Manager never sends this to a Bidder"),
        ("accept-proposal", "", "(inform"),
        ("accept-proposal", "", "(not-understood"),
        ("cfp", ":content again", "(propose"),
    ] {
        assert_eq!(say(act, rest), 200);
        peer.expect(&[answer, ":conversation-id c"]);
    }
    platform.process.says("refused `propose` from m@A to p0@B: in `ContractNet`");
    let report = platform.process.interrupt().json();
    assert_eq!([&report["refused"], &report["violations"]], [10, 0]);
}

#[test]
fn bidders_that_register_with_the_df_are_found_and_held_to_their_role_across_a_kill() {
    let (folder, peer) = (
        Folder::with(&[(
            "a.cq",
            &format!("{NET}system A {{ manager = Manager }}").replace(
                "when find(ContractNet.Bidder).len == 2 {",
                "{ when find(ContractNet.Bidder).len == 2",
            ),
        )]),
        Peer::at(0),
    );
    let mut platform = Platform::start(&folder, "a.cq", &["--state", "s"]);
    let ask = |platform: &Platform, from: &str, to: &str, action: &str| {
        platform.send(&peer.request(
            "request",
            [from, to],
            &format!(":content \"((action (agent-identifier :name {to}) {action}))\""),
        ))
    };
    let register = |name: &str| {
        format!(
            "(register (df-agent-description :name {} :services (set (service-description :type ContractNet.Bidder))))",
            peer.id(name)
        )
    };
    for (from, to, action, answer) in [
        ("x@J", "df@A", register("y@J"), "unauthorised"),
        (
            "x@J",
            "df@A",
            "(search (df-agent-description :services (set (service-description :type contractnet.manager))))"
                .into(),
            ":name manager@A",
        ),
        ("x@J", "ams@A", "(search (ams-agent-description :state active))".into(), ":name manager@A"),
        ("x@J", "ams@A", "(kill-agent)".into(), "unsupported-function"),
        ("x@J", "df@A", register("x@J"), "(done"),
        ("y@J", "df@A", register("y@J"), "(done"),
    ] {
        ask(&platform, from, to, &action);
        peer.expect(&[answer]);
    }
    let call = [peer.expect(&["(cfp", ":protocol fipa-contract-net"]), peer.expect(&["(cfp"])];
    let id = call[0].split(":conversation-id ").nth(1).unwrap().split(' ').next().unwrap();
    let say = |platform: &Platform, act, from, content| {
        platform.send(&peer.request(
            act,
            [from, "manager@A"],
            &format!(":conversation-id {id} :content {content}"),
        ))
    };
    assert_eq!(say(&platform, "propose", "x@J", "3"), 200);
    drop(platform);
    platform = Platform::start(&folder, "a.cq", &["--state", "s"]);
    // A message may leave twice if its sender is killed just after.
    let next =
        || std::iter::repeat_with(|| peer.take()).find(|message| !message.starts_with("(cfp")).unwrap();
    for (act, from, content, answer) in [
        ("propose", "x@J", "2", "not allow"),
        ("inform", "y@J", "x", "not allow"),
        ("propose", "y@J", "many", "not of the type"),
        ("propose", "z@J", "1", "no part"),
    ] {
        say(&platform, act, from, content);
        let message = next();
        assert!(message.contains(answer), "{answer} in {message}");
    }
    say(&platform, "propose", "y@J", "4");
    assert!(next().starts_with("(accept-proposal") && next().starts_with("(reject-proposal"));
    say(&platform, "inform", "x@J", "done");
    let outcome = platform.process.finish();
    assert_eq!(
        (outcome.status, &outcome.json()["last"]["manager.best"]),
        (0, &json!("3")),
        "{}",
        outcome.out
    );
}

/// A reader that has asked the peer, and the conversation.
fn reader(peer: &Peer) -> (Folder, Platform, String) {
    let source = format!(
        "protocol Ask {{ role Reader, Clerk; Reader -> Clerk: request; Clerk -> Reader: inform(text: Str) }}
        agent Reader(clerk: Agent) plays Ask.Reader {{
          var text = \"\"
          goal know
          plan ask for know {{
            let talk = start Ask(Clerk: clerk)
            talk.send request
            receive talk {{ inform(own) => text = own }}
            stop
          }}
        }}
        system S {{ clerk = external Ask.Clerk via fipa(\"clerk@A\", \"{}\"); reader = Reader(clerk) }}",
        peer.url()
    );
    let folder = Folder::with(&[("m.cq", &source)]);
    let platform = Platform::start(&folder, "m.cq", &[]);
    let asked = peer.expect(&["(request"]);
    let id = asked.split(":conversation-id ").nth(1).unwrap().split(' ').next().unwrap();
    (folder, platform, format!(":conversation-id {id}"))
}

#[test]
fn a_text_that_looks_like_a_record_is_taken_whole_and_a_last_message_gets_its_status() {
    for text in [r#"{"text":"a","page":7}"#, r#"(page :number 7 :text "a")"#, "plain"].repeat(3) {
        let peer = Peer::at(0);
        let (_folder, platform, conversation) = reader(&peer);
        let rest = format!("{conversation} :content {}", json!(text));
        assert_eq!(platform.send(&peer.request("inform", ["clerk@A", "reader@S"], &rest)), 200);
        assert_eq!(platform.process.finish().json()["last"]["reader.text"], json!(text).to_string());
    }
}

#[test]
fn a_message_that_the_other_platform_cannot_deliver_is_a_violation() {
    let peer = Peer::at(0);
    let (_folder, platform, conversation) = reader(&peer);
    let rest = format!("{conversation} :content \"((MTS-error clerk (internal-error unknown)))\"");
    assert_eq!(platform.send(&peer.request("failure", ["ams@A", "reader@S"], &rest)), 200);
    let outcome = platform.process.interrupt();
    assert_eq!((outcome.status, &outcome.json()["violations"]), (1, &json!(1)), "{}", outcome.err);
}
