//! Real files with known answers. These tests do nothing unless `COLLOQUY_CORPUS` names the corpus.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::colloquy;

pub fn corpus() -> Option<String> {
    let folder = std::env::var("COLLOQUY_CORPUS").ok().filter(|folder| !folder.is_empty())?;
    Some(crate::root().join(folder).to_str().unwrap().to_owned())
}

fn rows(path: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[test]
fn xu_and_shatz_get_the_figures_that_they_print() {
    let Some(corpus) = corpus() else { return };
    let (initial, revised) =
        (format!("{corpus}/xu-shatz/initial.pnml"), format!("{corpus}/xu-shatz/revised.pnml"));
    let figures = |file: &str| {
        let report = colloquy(&["analyze", file, "--capacity", "1", "--json"]).json();
        let keys = [
            "states",
            "arcs",
            "dead_states",
            "reversible",
            "safe",
            "live",
            "live_ignoring_dead",
            "dead_transitions",
        ];
        json!(keys.map(|key| report[key].clone()))
    };
    let dead = |numbers: &[u8]| numbers.iter().map(|number| format!("t{number}")).collect::<Vec<_>>();
    let dead_at_first = dead(&[7, 9, 14, 15, 16, 17, 20, 27, 28, 32, 33]);
    assert_eq!(figures(&initial), json!(["8193", "29701", "3", false, true, false, false, dead_at_first]));
    assert_eq!(
        figures(&revised),
        json!(["262143", "1540095", "0", true, true, false, true, dead(&[7, 9, 14, 15, 16, 17, 20, 28])])
    );

    let deadlock = colloquy(&["check", &initial, "--capacity", "1", "--json"]);
    assert_eq!((deadlock.status, deadlock.json()["results"][0]["trace"].as_array().unwrap().len()), (1, 8));
    assert_eq!(colloquy(&["check", &revised, "--capacity", "1"]).status, 0);
    for (formula, status) in [
        ("EF (P5 && P13 && P22 && P28)", 0),
        ("EF ((P27 && P30) || (P29 && P30))", 1),
        ("AG (!P12 && !P14 && !P15)", 0),
        ("A[(P26 || P34) B (P5 || P6)]", 0),
        ("A[P26 B P5] || A[P34 B P6]", 1),
    ] {
        assert_eq!(
            colloquy(&["check", &revised, "--capacity", "1", "--formula", formula]).status,
            status,
            "{formula}"
        );
    }
}

#[test]
fn each_editors_file_has_its_known_sizes() {
    let Some(corpus) = corpus() else { return };
    for row in rows(&format!("{corpus}/dialects/expected.tsv")) {
        let outcome = colloquy(&["analyze", &format!("{corpus}/dialects/{}", row[0]), "--json"]);
        if row[1] == "-" {
            outcome.assert_refused(&row[0]);
            continue;
        }
        let keys = ["places", "transitions", "net_arcs", "initial_tokens", "states", "arcs"];
        assert_eq!(
            (outcome.status, &keys.map(|key| plain(&outcome.json()[key]))[..]),
            (0, &row[1..7]),
            "{}",
            row[0]
        );
    }
}

/// The instances of up to `most` states, or for coloured ones a fiftieth of that, each with its answers by key.
fn contest_instances(corpus: &str, most: u64) -> BTreeMap<String, BTreeMap<String, String>> {
    let mut instances = BTreeMap::<_, BTreeMap<_, _>>::new();
    for row in rows(&format!("{corpus}/mcc/answers.tsv")) {
        instances
            .entry(format!("{corpus}/mcc/{}", row[0]))
            .or_default()
            .insert(row[2].clone(), row[3].to_lowercase());
    }
    instances.retain(|name, answers| {
        let most = if name.contains("-COL-") { most / 50 } else { most };
        answers.get("STATES").and_then(|states| states.parse().ok()).is_some_and(|states: u64| states <= most)
    });
    assert!(!instances.is_empty());
    instances
}

fn assert_formulas_agree(most_states: u64, examinations: &[&str]) {
    let Some(corpus) = corpus() else { return };
    for (instance, answers) in contest_instances(&corpus, most_states) {
        let mut arguments = vec!["check".to_owned(), format!("{instance}/model.pnml"), "--json".into()];
        arguments.extend(
            examinations.iter().map(|examination| format!("--formulas={instance}/{examination}.xml")),
        );
        let report = colloquy(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).json();
        let results = report["results"].as_array().unwrap();
        assert_eq!(results.len(), 16 * examinations.len());
        for result in results {
            assert_ne!(result["verdict"], "unknown");
            let found = result.get("value").map_or((result["verdict"] == "holds").to_string(), plain);
            assert!(answers.get(&plain(&result["name"])).is_none_or(|known| *known == found), "{result}");
        }
    }
}

#[test]
fn contest_reachability_and_bounds_agree() {
    assert_formulas_agree(5_000_000, &["ReachabilityCardinality", "ReachabilityFireability", "UpperBounds"]);
}

#[test]
fn contest_ctl_agrees() {
    assert_formulas_agree(1_000_000, &["CTLCardinality", "CTLFireability"]);
}

#[test]
fn contest_counts_and_global_properties_agree() {
    let Some(corpus) = corpus() else { return };
    for (instance, answers) in contest_instances(&corpus, 5_000_000) {
        let model = format!("{instance}/model.pnml");
        let report = colloquy(&["analyze", &model, "--json"]).json();
        for (key, found) in [
            ("STATES", plain(&report["states"])),
            ("TRANSITIONS", plain(&report["arcs"])),
            ("MAX_TOKEN_IN_PLACE", plain(&report["max_tokens_in_place"])),
            ("MAX_TOKEN_PER_MARKING", plain(&report["max_tokens_in_marking"])),
            ("ReachabilityDeadlock", (colloquy(&["check", &model]).status == 1).to_string()),
            ("Liveness", plain(&report["live"])),
            ("QuasiLiveness", (report["dead_transitions"] == json!([])).to_string()),
            ("OneSafe", plain(&report["safe"])),
            ("StableMarking", (report["stable_places"] != json!([])).to_string()),
        ] {
            assert!(answers.get(key).is_none_or(|known| *known == found), "{instance} {key}: {found}");
        }
    }
}

#[test]
fn a_coloured_net_in_the_high_level_kernel_has_its_known_states() {
    let Some(corpus) = corpus() else { return };
    for (instance, answers) in
        contest_instances(&corpus, 5_000_000).iter().filter(|(name, _)| name.contains("-COL-"))
    {
        let folder = crate::Folder::with(&[]);
        assert_eq!(folder.run(&["export", &format!("{instance}/model.pnml"), "-o", "net.cq"]).status, 0);
        let report = folder.run(&["analyze", "net.cq", "--count", "--json"]).json();
        assert_eq!(plain(&report["states"]), answers["STATES"], "{instance}");
    }
}

#[test]
fn contest_ltl_agrees() {
    assert_formulas_agree(1_000_000, &["LTLCardinality", "LTLFireability"]);
}
