//! `lsp`, as an editor speaks with it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::{Folder, root};

struct Client {
    folder: Folder,
    server: Child,
    replies: BufReader<ChildStdout>,
    /// The latest diagnostics, by the address of their file.
    problems: serde_json::Map<String, Value>,
}

/// Of the first `wanted`, where `^` may mark a position within it.
fn position(text: &str, wanted: &str) -> Value {
    let before = &text[..text.find(&wanted.replace('^', "")).unwrap() + wanted.find('^').unwrap_or(0)];
    json!({"line": before.matches('\n').count(), "character": before.rsplit('\n').next().unwrap().encode_utf16().count()})
}

fn edited(text: &str, edits: &Value) -> String {
    let offset = |position: &Value| {
        let start: usize =
            text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize).map(str::len).sum();
        let units: Vec<u16> =
            text[start..].encode_utf16().take(position["character"].as_u64().unwrap() as usize).collect();
        start + String::from_utf16(&units).unwrap().len()
    };
    edits.as_array().unwrap().iter().rev().fold(text.to_owned(), |mut text, edit| {
        text.replace_range(
            offset(&edit["range"]["start"])..offset(&edit["range"]["end"]),
            edit["newText"].as_str().unwrap(),
        );
        text
    })
}

impl Client {
    fn start(files: &[(&str, &str)]) -> Self {
        let folder = Folder::with(files);
        let mut server =
            folder.command(&["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self {
            replies: BufReader::new(server.stdout.take().unwrap()),
            server,
            folder,
            problems: Default::default(),
        };
        assert_eq!(
            client.request("initialize", json!({"capabilities": {}})).unwrap()["capabilities"]["hoverProvider"],
            true
        );
        client.send(json!({"method": "initialized", "params": {}}));
        client
    }

    fn uri(&self, name: &str) -> String {
        format!("file://{}", self.folder.path(name).display())
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let text = message.to_string();
        write!(self.server.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(json!({"id": 1, "method": method, "params": params}));
        loop {
            let head: Vec<String> =
                (&mut self.replies).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap().parse().unwrap();
            let reply: Value = serde_json::from_reader((&mut self.replies).take(length)).unwrap();
            match (reply["params"]["uri"].as_str(), reply["error"]["message"].as_str()) {
                (Some(uri), _) => {
                    _ = self.problems.insert(uri.into(), reply["params"]["diagnostics"].clone())
                }
                (_, Some(error)) => return Err(error.into()),
                _ => return Ok(reply["result"].clone()),
            }
        }
    }

    fn ask(&mut self, method: &str, name: &str, mut params: Value) -> Result<Value, String> {
        params["textDocument"] = json!({"uri": self.uri(name)});
        self.request(&format!("textDocument/{method}"), params)
    }

    /// Gives its diagnostics.
    fn open(&mut self, name: &str, text: &str) -> Value {
        self.send(json!({"method": "textDocument/didOpen", "params": {"textDocument": {"uri": self.uri(name), "version": 1, "text": text}}}));
        self.ask("documentSymbol", name, json!({})).unwrap();
        self.problems[&self.uri(name)].clone()
    }

    fn rename(&mut self, text: &str, wanted: &str, name: &str) -> Result<String, String> {
        self.open("m.cq", text);
        let changes =
            self.ask("rename", "m.cq", json!({"position": position(text, wanted), "newName": name}))?;
        Ok(edited(text, &changes["changes"][self.uri("m.cq")]))
    }

    fn offers(&mut self, text: &str) -> Vec<String> {
        self.open("m.cq", &text.replace('^', ""));
        let all = self
            .ask("completion", "m.cq", json!({"position": position(&text.replace('^', ""), text)}))
            .unwrap();
        all.as_array().unwrap().iter().map(|own| own["label"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _it_may_have_ended = self.server.kill().and_then(|()| self.server.wait());
    }
}

const SHOP: &str = "use std::list
use limits

// Keeps what is <for> sale.
class Stock {
  place item: Int = [MOST]
  method sell(count: Int) -> Int { take item(left); put item(left - count); sum([count]) }
}

class Crate { place item: Int }

system Shop {
  stock = new Stock
  var note = \"😀\"; var sold = 0
  process { let count = stock.sell(count: 1); sold = count }
  property sells: F stock.item(1)
}
";
const LIMITS: (&str, &str) = ("limits.cq", "const MOST = 2\n");

#[test]
fn errors_come_and_go_with_the_typing_in_a_file_and_in_its_modules() {
    let mut client = Client::start(&[LIMITS]);
    assert_eq!(client.open("m.cq", SHOP), json!([]));
    let at = position(SHOP, "sold = 0");
    let change = json!({"range": {"start": at, "end": at}, "text": "un"});
    client.send(json!({"method": "textDocument/didChange", "params": {"textDocument": {"uri": client.uri("m.cq"), "version": 2}, "contentChanges": [change]}}));
    client.ask("documentSymbol", "m.cq", json!({})).unwrap();
    let problem = client.problems[&client.uri("m.cq")][0].clone();
    assert_eq!(
        (&problem["severity"], &problem["range"]["start"]),
        (&json!(1), &position(SHOP, "sold = count"))
    );
    assert_eq!(client.open("m.cq", SHOP), json!([]));
    client.open("limits.cq", "const LEAST = 2\n");
    assert!(client.problems[&client.uri("m.cq")][0]["message"].as_str().unwrap().contains("`MOST`"));
    assert!(client.request("shutdown", Value::Null).is_ok());
    client.send(json!({"method": "exit"}));
    assert_eq!(client.server.wait().unwrap().code(), Some(0));
}

#[test]
fn names_lead_to_their_declarations_and_uses() {
    let mut client = Client::start(&[LIMITS]);
    client.open("m.cq", SHOP);
    let mut at = |method: &str, wanted: &str| {
        client.ask(method, "m.cq", json!({"position": position(SHOP, wanted)})).unwrap()
    };
    for (used, declared) in [
        ("stock.^sell", "sell(count"),
        ("^count: 1", "count: Int"),
        ("sold = ^count", "count = stock"),
        ("stock.^item", "item: Int = ["),
        ("^left - ", "left);"),
    ] {
        assert_eq!(at("definition", used)[0]["range"]["start"], position(SHOP, declared), "{used}");
    }
    assert!(at("definition", "MOST")[0]["uri"].as_str().unwrap().ends_with("/limits.cq"));
    let library = at("definition", "sum(")[0]["uri"].as_str().unwrap().replace("file://", "");
    assert!(std::fs::read_to_string(library).unwrap().contains("fn sum"));
    assert_eq!(at("references", "item: Int = [").as_array().unwrap().len(), 4);
    assert_eq!(
        at("hover", "new ^Stock")["contents"]["value"],
        "```colloquy\nclass Stock\n```\nKeeps what is \\<for\\> sale."
    );
    let outline = at("documentSymbol", "use");
    assert_eq!(
        json!([outline[0]["name"], outline[0]["children"][1]["name"], outline[2]["name"]]),
        json!(["Stock", "sell", "Shop"])
    );
    assert_eq!(
        at("semanticTokens/full", "use")["data"].as_array().unwrap()[..5],
        json!([0, 0, 3, 0, 0]).as_array().unwrap()[..]
    );
}

#[test]
fn a_rename_changes_what_means_the_same_or_is_refused() {
    let mut client = Client::start(&[LIMITS, ("m.cq", SHOP)]);
    assert_eq!(
        client.rename(SHOP, "stock.^item", "goods").unwrap(),
        SHOP.replace("item", "goods").replace("place goods: Int }", "place item: Int }")
    );
    assert_eq!(client.rename(SHOP, "var ^sold", "units sold").unwrap(), SHOP.replace("sold", "`units sold`"));
    assert!(client.rename(SHOP, "sum(", "total").unwrap_err().contains("std::list"));
    assert!(
        client.rename(SHOP, "left);", "count").is_err() && client.rename(SHOP, "Crate", "Stock").is_err()
    );
    let mut other = Client::start(&[LIMITS, ("m.cq", SHOP)]);
    other.open(LIMITS.0, LIMITS.1);
    let changes = other
        .ask("rename", LIMITS.0, json!({"position": position(LIMITS.1, "MOST"), "newName": "ALL"}))
        .unwrap();
    assert_eq!(edited(SHOP, &changes["changes"][other.uri("m.cq")]), SHOP.replace("MOST", "ALL"));
}

#[test]
fn roles_acts_beliefs_and_goals_are_renamed_in_protocols_and_agents_alike() {
    let (mut client, text) = (
        Client::start(&[]),
        std::fs::read_to_string(root().join("examples/agents/contract_net.cq")).unwrap(),
    );
    let code = |text: &str| {
        text.lines().filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join("\n")
    };
    for name in ["cfp", "propose", "outcome", "delegate", "ContractNet", "unheard", "botched"] {
        let text = code(&text);
        assert_eq!(client.rename(&text, name, "Other").unwrap().replace("Other", name), text, "{name}");
        assert!(!client.rename(&text, name, "Other").unwrap().contains(name), "{name}");
    }
    let renamed = client.rename(&text, "role Manager, ^Bidder", "Seller").unwrap();
    assert!(
        renamed.contains("agent Bidder plays ContractNet.Seller")
            && renamed.contains("talk.Seller")
            && renamed.contains("(Seller: find(")
    );
}

#[test]
fn a_rename_keeps_who_plays_in_a_nested_call_and_what_true_means() {
    let mut client = Client::start(&[]);
    let text = |call| {
        format!("protocol Q {{ role A, B; A -> B: hi }}\nprotocol P {{ role A, B, C; C -> B: go; {call} }}")
    };
    assert!(client.rename(&text("do Q"), "role ^A", "C").is_err());
    assert_eq!(client.rename(&text("do Q"), "role ^A", "Z").unwrap(), text("do Q").replace('A', "Z"));
    for call in ["do Q(A)", "do Q(C, B)"] {
        assert_eq!(client.rename(&text(call), "role ^A", "Z").unwrap(), text(call).replacen('A', "Z", 2));
    }
    let refusal = client.rename("system S { var v = false; property p: G v }", "var ^v", "true").unwrap_err();
    assert!(refusal.contains("is a Boolean, not a name"), "{refusal}");
}

#[test]
fn a_rename_fits_the_files_as_they_are_on_disk() {
    let mut client = Client::start(&[LIMITS, ("other.cq", "use\tlimits\nconst TWICE = 2 * MOST")]);
    client.open("m.cq", SHOP);
    std::fs::write(client.folder.path("limits.cq"), "// A note\rconst MOST = 2").unwrap();
    let question = json!({"position": position(SHOP, "MOST"), "newName": "ALL"});
    let changes = client.ask("rename", "m.cq", question).unwrap()["changes"].take();
    assert_eq!(changes[client.uri("limits.cq")][0]["range"]["start"], json!({"line": 1, "character": 6}));
    assert!(changes[client.uri("other.cq")].is_array(), "{changes}");
}

#[test]
fn completion_fits_the_place_even_in_a_broken_file() {
    let mut client = Client::start(&[LIMITS]);
    assert_eq!(
        client.offers(&SHOP.replace("stock.sell(count: 1); sold = count }", "stock.^")),
        ["item", "sell"]
    );
    assert!(client.offers("use std::^").contains(&"fipa".into()));
    assert_eq!(client.offers("protocol P {\n  role A, B\n  A -> B: ask\n  B -> A: ^"), ["ask"]);
    let names = client.offers(&SHOP.replace("put item(left - count)", "put item(le^"));
    assert!(
        ["left", "count", "item", "MOST", "sum", "take"].iter().all(|name| names.contains(&name.to_string()))
            && !names.contains(&"sold".into())
    );
}

#[test]
fn formatting_tidies_a_file_unless_it_is_broken() {
    let mut client = Client::start(&[]);
    for (text, tidy) in
        [("system   S {\nvar n=0\n}", "system S {\n  var n = 0\n}\n"), ("system   S {", "system   S {")]
    {
        client.open("m.cq", text);
        assert_eq!(edited(text, &client.ask("formatting", "m.cq", json!({})).unwrap()), tidy);
    }
}

#[test]
fn every_request_is_answered_on_files_that_are_cut_and_spliced() {
    let (mut client, mut rng) = (Client::start(&[]), fastrand::Rng::with_seed(1));
    for name in [
        "agents/marketplace.cq",
        "commitments/netbill.cq",
        "semantics/parade_tiers.cq",
        "protocols/ticket_auction.cq",
        "nets/object_net.cq",
    ] {
        let whole: Vec<char> =
            std::fs::read_to_string(root().join("examples").join(name)).unwrap().chars().collect();
        for _ in 0..8 {
            let (cut, resumed) = (rng.usize(..whole.len()), rng.usize(..whole.len()));
            client.open("m.cq", &String::from_iter(whole[..cut].iter().chain(&whole[resumed..])));
            for method in [
                "hover",
                "definition",
                "references",
                "completion",
                "rename",
                "semanticTokens/full",
                "formatting",
            ] {
                let params = json!({"position": {"line": rng.usize(..90), "character": rng.usize(..50)}, "newName": "x"});
                assert!(
                    client
                        .ask(method, "m.cq", params)
                        .map_or_else(|why| method == "rename" && !why.contains("bug"), |_| true),
                    "{method} in {name} at {cut}, {resumed}"
                );
            }
        }
    }
    assert!(
        client.request("no/such", json!({})).is_err()
            && client.ask("hover", "unopened.cq", json!({})).is_err()
    );
}
