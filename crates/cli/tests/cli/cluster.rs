//! `run --nats` and `monitor --nats`. Each test starts its own `nats-server` on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use crate::background::{Process, eventually};
use crate::{Folder, Outcome};

const ORDERS: &str = "const ORDERS = 10000
protocol Order { role Client, Broker, Maker
  Client -> Broker: order(n: Int)
  Client -> Broker: confirm
  Broker -> Maker: make(n)
  Maker -> Client: done(n)
}
agent Client(broker: Agent, maker: Agent) plays Order.Client {
  var begun = 0; var ended = 0; var sum = 0
  goal buy until ended == ORDERS
  plan begin for buy when begun < ORDERS && begun < ended + 40 {
    begun = begun + 1
    let talk = start Order(Broker: broker, Maker: maker)
    let n = begun
    talk.send order(n)
    talk.send confirm
  }
  plan end on Order.done(n) { atomic { ended = ended + 1; sum = sum + n } }
}
agent Broker plays Order.Broker { plan pass on talk: Order.order(n) { receive talk { confirm => talk.send make(n) } } }
agent Maker plays Order.Maker {
  var sum = 0
  plan work on talk: Order.make(n) { sum = sum + n; talk.send done(n) }
}
system Shop { broker = Broker; maker = Maker; client = Client(broker, maker) }";

struct Server {
    process: Process,
    port: String,
}

impl Server {
    /// Port -1 is any.
    fn start(folder: &Folder, port: &str, flags: &[&str]) -> Self {
        let debians = std::path::Path::new("/usr/sbin/nats-server");
        let mut command = Command::new(if debians.exists() { debians } else { "nats-server".as_ref() });
        command.args(["-js", "-sd", "store", "-a", "127.0.0.1", "-p", port]).args(flags);
        let process = folder.spawn(command);
        process.says("Server is ready");
        Self { port: process.says("client connections on 127.0.0.1:"), process }
    }

    fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Sends one request by NATS's own protocol, as a program in another language might.
    fn request(&self, subject: &str, payload: &str) -> Value {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", self.port)).unwrap();
        write!(
            stream,
            "CONNECT {{\"verbose\":false}}\r\nSUB answer 1\r\nPUB {subject} answer {}\r\n{payload}\r\n",
            payload.len()
        )
        .unwrap();
        let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
        serde_json::from_str(&lines.find(|line| line.starts_with('{')).unwrap()).unwrap()
    }

    fn stored_bytes(&self) -> u64 {
        self.request("$JS.API.STREAM.INFO.COLLOQUY", "")["state"]["bytes"].as_u64().unwrap_or(0)
    }
}

#[track_caller]
fn finished(outcome: Outcome) -> Value {
    let report = outcome.json();
    assert_eq!(
        (outcome.status, &report["outcome"], &report["refused"]),
        (0, &json!("finished"), &json!(0)),
        "{}{}",
        outcome.out,
        outcome.err
    );
    report
}

#[test]
fn ten_thousand_conversations_outlive_kills_of_each_process_and_of_the_server() {
    let folder = Folder::with(&[("m.cq", ORDERS)]);
    let mut server = Server::start(&folder, "-1", &[]);
    let (url, hosts) = (server.url(), ["client", "broker", "maker"]);
    let start = |host: &str| {
        folder.start(&["run", "m.cq", "--json", "--nats", &url, "--host", host, "--state", host])
    };
    let mut processes = hosts.map(|host| Some(start(host)));
    for round in 0..16 {
        let errors = || processes.iter().flatten().map(Process::errors).collect();
        eventually(errors, || (server.stored_bytes() > (round + 1) * 500_000).then_some(()));
        match processes.get_mut(round as usize % 4) {
            Some(process) => {
                assert!(!process.take().unwrap().has_ended());
                *process = Some(start(hosts[round as usize % 4]));
            }
            None => {
                drop(server.process);
                processes[0].as_ref().unwrap().says("is lost; messages wait");
                server = Server::start(&folder, &server.port, &[]);
            }
        }
    }
    let [client, _, maker] = processes.map(|process| finished(process.unwrap().finish()));
    assert_eq!([&client["last"]["client.sum"], &maker["last"]["maker.sum"]], ["50005000"; 2]);
    let shares = ["1/2", "2/2"]
        .map(|share| folder.run(&["monitor", "m.cq", "--nats", &url, "--share", share, "--json"]).json());
    let total = |key: &str| shares.iter().map(|summary| summary[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!(["events", "violations", "inconclusive"].map(total), [40_000, 0, 0]);
    assert!(shares.iter().all(|summary| summary["events"].as_u64() > Some(16_000)));
}

#[test]
fn the_directory_and_new_agents_are_shared_and_a_second_run_starts_clean() {
    let source = "agent Printer { goal begin; plan offer for begin { register(\"printing\") }
                    plan print on page(n: Int) from user { deregister(\"printing\"); send printed(n, self) to user; stop } }
        agent Office { goal equip; plan buy for equip { after 100ms; let _ = Printer } }
        agent User { var pages = 0; goal print
          plan ask for print { pick printer in find(\"printing\"); send page(3) to printer
            receive { printed(n: Int, by) when by == printer => pages = n }
            when find(\"printing\").is_empty } }
        system Main { users = [User]; office = Office }";
    let folder = Folder::with(&[("m.cq", source)]);
    let server = Server::start(&folder, "-1", &[]);
    for _ in 0..2 {
        let [users, office] = ["users", "office"]
            .map(|host| folder.start(&["run", "m.cq", "--json", "--nats", &server.url(), "--host", host]));
        assert_eq!(finished(users.finish())["last"]["users[0].pages"], "3");
        finished(office.finish());
    }
}

#[test]
fn another_program_can_play_a_role_and_what_it_gets_wrong_stops_nothing() {
    let source = "protocol Ask { role Client, Server; Client -> Server: ask(n: 1..9); Server -> Client: tell(m: Int) }
        agent Server plays Ask.Server { var asked = 0; plan tell on talk: Ask.ask(n) { asked = asked + n; after 1h; talk.send tell(n) } }
        system Main { server = Server; client = external Ask.Client }";
    let folder = Folder::with(&[("m.cq", source)]);
    let server = Server::start(&folder, "-1", &[]);
    let process = folder.start(&["run", "m.cq", "--json", "--nats", &server.url()]);
    let ask =
        json!({"conversation": "c", "protocol": "Ask", "cast": {"Client": ["client"], "Server": ["server"]},
                     "from": "client", "to": "server", "act": "ask", "content": {"n": 2}})
        .to_string();
    let wrong = [
        ("\u{0}{", "", "expected value"),
        (":2", ":20", "`n`: 20 is not of the type"),
        ("\"ask\"", "\"tell\"", "a Client never sends this to a Server"),
        ("\"from\":\"client\"", "\"from\":\"server\"", "no agent of another process"),
        ("\"to\":\"server\"", "\"to\":\"nobody\"", "no such agent"),
        ("\"Ask\"", "\"Other\"", "plays its protocol"),
    ];
    eventually(
        || process.errors(),
        || server.request("$JS.API.STREAM.INFO.KV_colloquy", "").get("state").cloned(),
    );
    for (old, new, reason) in wrong {
        server.request(
            "colloquy.Main.server",
            &if new.is_empty() { old.into() } else { ask.replace(old, new) },
        );
        process.says(reason);
    }
    server.request("colloquy.Main.server", &[ask.replace("\"c\"", "\"d\""), ask.clone(), ask].join("\n"));
    process.says("`Ask` does not allow it at this point");
    folder
        .run(&["run", "m.cq", "--nats", &server.url(), "--host", "server"])
        .assert_refused("another process runs server already");
    let report = process.interrupt().json();
    assert_eq!(
        [&report["refused"], &report["violations"], &report["last"]["server.asked"]],
        [&json!(7), &json!(0), &json!("4")]
    );
}

#[test]
fn passwords_tokens_and_tls_work_and_a_wrong_one_is_named() {
    let folder = Folder::with(&[("m.cq", &ORDERS.replace("10000", "5"))]);
    let run =
        |url: &str, flags: &[&str]| folder.run(&[&["run", "m.cq", "--json", "--nats", url], flags].concat());
    let server = Server::start(&folder, "-1", &["--user", "ann", "--pass", "p@ss"]);
    finished(run(&server.url().replace("//", "//ann:p%40ss@"), &[]));
    let refused = run(&server.url().replace("//", "//ann:secret@"), &[]);
    refused.assert_refused("authorization violation");
    assert!(!refused.err.contains("secret"));
    let url = server.url();
    drop(server);
    run(&url, &[]).assert_refused("cannot use nats://127.0.0.1");

    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let other = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    for (name, text) in [
        ("c.pem", own.cert.pem()),
        ("k.pem", own.signing_key.serialize_pem()),
        ("other.pem", other.cert.pem()),
    ] {
        std::fs::write(folder.path(name), text).unwrap();
    }
    let server = Server::start(
        &folder,
        "-1",
        &[
            "--auth",
            "token",
            "--tlsverify",
            "--tlscert",
            "c.pem",
            "--tlskey",
            "k.pem",
            "--tlscacert",
            "c.pem",
        ],
    );
    let (url, identity) =
        (server.url().replace("nats://", "tls://token@"), ["--nats-cert", "c.pem", "--nats-key", "k.pem"]);
    finished(run(&url, &[&["--nats-ca", "c.pem"], &identity[..]].concat()));
    run(&url, &[&["--nats-ca", "other.pem"], &identity[..]].concat()).assert_refused("certificate");
    run(&url, &["--nats-ca", "c.pem"]).assert_refused("cannot use 127.0.0.1");
    run(&url, &["--nats-creds", "c.pem"]).assert_refused("c.pem");
}

#[test]
fn a_process_that_loses_the_race_to_make_the_stream_tries_again() {
    let folder = Folder::with(&[("m.cq", ORDERS)]);
    let server = Server::start(&folder, "-1", &[]);
    server.request("$JS.API.STREAM.CREATE.RIVAL", r#"{"name": "RIVAL", "subjects": ["colloquy.>"]}"#);
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("nats://{}", relay.local_addr().unwrap());
    let run = folder.start(&["run", "m.cq", "--json", "--set=ORDERS=3", "--nats", &url]);
    let (client, upstream) =
        (relay.accept().unwrap().0, TcpStream::connect(format!("127.0.0.1:{}", server.port)).unwrap());
    let mut refusals = 0;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = std::io::copy(&mut &client, &mut &upstream);
            upstream.shutdown(std::net::Shutdown::Both).unwrap();
        });
        // The subjects are free again by the time that the run hears that they are taken.
        for line in BufReader::new(&upstream).lines().map_while(Result::ok) {
            if line.contains("subjects overlap") {
                refusals += 1;
                server.request("$JS.API.STREAM.DELETE.RIVAL", "");
            }
            let _ = write!(&client, "{line}\r\n");
        }
    });
    assert_eq!(finished(run.finish())["last"]["client.sum"], "6");
    assert_eq!(refusals, 1);
}

#[test]
fn a_server_that_has_lost_its_store_ends_the_run() {
    let folder = Folder::with(&[("m.cq", ORDERS)]);
    let server = Server::start(&folder, "-1", &[]);
    let arguments = ["run", "m.cq", "--nats", &server.url(), "--host", "client", "--state", "s"];
    let process = folder.start(&arguments);
    eventually(|| process.errors(), || (server.stored_bytes() > 0).then_some(()));
    drop(server.process);
    std::fs::remove_dir_all(folder.path("store")).unwrap();
    let _server = Server::start(&folder, &server.port, &[]);
    process.finish().assert_refused("has lost its stream");
    folder.run(&arguments).assert_refused("does not have the stream that the journal was written with");
}

#[test]
fn a_monitor_takes_what_another_program_may_leave_out() {
    let source = "protocol P { expect r: cancel => never inform within 1h }";
    let folder = Folder::with(&[("m.cq", source)]);
    let server = Server::start(&folder, "-1", &[]);
    let monitor = |share| folder.run(&["monitor", "m.cq", "--nats", &server.url(), "--share", share]).status;
    assert_eq!(monitor("1/2"), 0);
    for line in [
        json!({"conversation": "c", "protocol": "P", "from": "a", "to": "b", "act": "cancel"}),
        json!({"conversation": "c", "from": "b", "to": "a", "act": "inform", "content": null}),
        json!({"conversation": "d", "protocol": "Other", "act": "cancel"}),
        json!({"conversation": "d", "act": "inform"}),
    ] {
        server.request("colloquy.S.a", &line.to_string());
    }
    let mut statuses = ["1/3", "2/3", "3/3"].map(monitor);
    statuses.sort();
    assert_eq!(statuses, [0, 0, 1]);
}
