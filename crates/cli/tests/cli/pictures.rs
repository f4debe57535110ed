//! `draw`, beyond protocols.

use crate::{Folder, Outcome, root};

fn example(name: &str) -> String {
    root().join("examples").join(name).to_str().unwrap().into()
}

impl Folder {
    fn draw(&self, output: &str, arguments: &[&str]) -> Outcome {
        self.run(&[&["draw", "-o", output], arguments].concat())
    }

    /// The texts of a picture, which must be well-formed.
    #[track_caller]
    fn texts(&self, arguments: &[&str]) -> Vec<String> {
        let outcome = self.draw("out.svg", arguments);
        assert_eq!(outcome.status, 0, "{}", outcome.err);
        let svg = self.read("out.svg");
        let mut reader = quick_xml::Reader::from_str(&svg);
        while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}
        assert!(!svg.contains("NaN"));
        svg.lines()
            .filter_map(|line| Some(line.strip_suffix("</text>")?.split_once('>')?.1.to_owned()))
            .collect()
    }
}

#[test]
fn each_view_shows_what_it_is_for() {
    for (file, view, expected) in [
        ("nets/two_locks.net", "system", &["●", "ann_takes_left"][..]),
        ("nets/two_locks.net", "states", &["start", "bob_waits: 1"]),
        ("nets/diners.pnml", "system", &["fork: 0..2", "(x + 1) % 3"]),
        (
            "nets/buyer_seller.cq",
            "classes",
            &["class Seller", "call", "return", "sold_out", "if price &lt;= limit"],
        ),
        ("nets/buyer_seller.cq", "system", &["ann", "new Seller"]),
        (
            "agents/marketplace.cq",
            "agents",
            &[
                "GSP Buyer",
                "MPU propose",
                "ASP Shopper",
                "planner Gnet",
                "private utilities",
                "knowledge base",
            ],
        ),
        ("agents/marketplace.cq", "hierarchy", &["abstract agent Shopper", "agent Retailer"]),
        ("agents/contract_net.cq", "plans", &["Manager: plan tender", "after 30s", "succeeds"]),
        ("semantics/parade_tiers.cq", "tiers", &["the world", "Linguistic(Parade)", "raise"]),
        ("commitments/netbill.cq", "commitments", &["conditional", "paid, by epo", "discharged"]),
    ] {
        let texts = Folder::with(&[]).texts(&[&example(file), "--view", view]);
        assert!(expected.iter().all(|text| texts.contains(&text.to_string())), "{file} {view}: {texts:?}");
    }
}

#[test]
fn each_example_has_a_sheet_that_is_the_same_every_time() {
    let (folder, kinds) =
        (Folder::with(&[]), root().join("examples").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    for path in kinds.flat_map(|kind| kind.read_dir().unwrap()).map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|own| ["cq", "net", "pnml"].contains(&own.to_str().unwrap())) {
            let [first, second] =
                [(); 2].map(|()| (folder.texts(&[path.to_str().unwrap()]), folder.read("out.svg")));
            assert!(first.0.len() > 1 && first == second, "{}", path.display());
        }
    }
    let sheet = folder.texts(&[&example("agents/marketplace.cq")]);
    assert!(
        ["Registration", "agent Buyer", "system Marketplace"]
            .iter()
            .all(|text| sheet.contains(&text.to_string()))
    );
    folder
        .draw("out.svg", &[&example("nets/two_locks.net"), "--view", "plans"])
        .assert_refused("nothing of that kind");
}

#[test]
fn saved_positions_are_respected_and_names_stay_text() {
    let at = |x: u32, y: u32| format!("<graphics><position x=\"{x}\" y=\"{y}\"/></graphics>");
    let net = format!(
        "<pnml><net id=\"n\"><place id=\"p\"><name><text>&lt;b&gt;\"\\N</text></name>{}</place><place id=\"q\">{}</place>\
         <transition id=\"t\">{}</transition><arc id=\"a\" source=\"p\" target=\"t\"/></net></pnml>",
        at(500, 300),
        at(100, 100),
        at(300, 100)
    );
    let folder = Folder::with(&[("n.pnml", &net)]);
    assert!(folder.texts(&["n.pnml"]).contains(&"&lt;b&gt;&quot;\\N".into()));
    let svg = folder.read("out.svg");
    let centres = |key: &str| {
        Vec::<f64>::from_iter(
            svg.split(key).skip(1).map(|rest| rest.split('"').next().unwrap().parse().unwrap()),
        )
    };
    assert_eq!([" cx=\"", " cy=\""].map(|key| centres(key)[0] - centres(key)[1]), [400.0, 200.0]);
    assert_eq!(
        [folder.draw("out.dot", &["n.pnml"]).status, folder.draw("out.png", &["n.pnml"]).status],
        [0, 0]
    );
    assert!(folder.read("out.dot").contains(r#"xlabel="<b>\"\\N", shape=circle, style="", pos="500,-300!""#));
    assert!(std::fs::read(folder.path("out.png")).unwrap().starts_with(b"\x89PNG"));
    folder.draw("out.mmd", &["n.pnml"]).assert_refused("use .svg");
}

#[test]
fn a_large_net_is_drawn_by_parts_with_each_transition_once() {
    let ring = |size: usize| {
        String::from_iter((0..size).map(|at| format!("tr t{at} p{at} -> p{}\n", (at + 1) % size)))
    };
    let folder = Folder::with(&[("ring.net", &ring(120)), ("huge.net", &ring(3000))]);
    let texts = folder.texts(&["ring.net"]);
    assert!((0..120).all(|at| texts.iter().filter(|own| **own == format!("t{at}")).count() == 1));
    assert!(texts.iter().any(|own| own.starts_with("part 4 of")), "{texts:?}");
    folder.draw("out.svg", &["huge.net"]).assert_refused("choose one with --part");
    assert!(folder.texts(&["huge.net", "--part", "70"]).len() < 100);
    let counter = Folder::with(&[("m.net", "pl p (500) tr t p -> q")]);
    counter.draw("out.svg", &["m.net", "--view", "states"]).assert_refused("more than 150 states");
}

#[test]
fn the_readmes_picture_is_the_tools() {
    let folder = Folder::with(&[]);
    folder.run(&["check", &example("protocols/contract_net_faulty.cq"), "--trace", "no_orphans.jsonl"]);
    folder.texts(&["no_orphans.jsonl"]);
    assert_eq!(
        folder.read("out.svg"),
        std::fs::read_to_string(root().join("docs/counterexample.svg")).unwrap()
    );
}

#[test]
fn several_systems_share_a_sheet_but_not_a_check() {
    let folder = Folder::with(&[(
        "m.cq",
        "protocol P { role A, B; A -> B: x }\nsystem First { place a }\nsystem Second { place b }\n",
    )]);
    assert_eq!(folder.run(&["draw", "m.cq", "-o", "m.svg"]).status, 0);
    assert!(["system First", "system Second"].iter().all(|title| folder.read("m.svg").contains(title)));
    for command in
        [&["check"][..], &["analyze"], &["run"], &["export", "-o", "m.net"], &["export", "-o", "m.aut"]]
    {
        folder.run(&[command, &["m.cq"]].concat()).assert_refused("--system: First, Second");
    }
}
