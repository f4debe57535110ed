//! Formulas, nets, messages, logs and traces.

use colloquy::{CheckOptions, LoadOptions, Model, MonitorOptions};
use colloquy_formats::NetFormat;
use colloquy_formats::messages::{Format, envelope};

use crate::{bytes, file, fuzz};

fn model(name: &str, text: &str) -> Model {
    Model::from_bytes(name, text.as_bytes(), &LoadOptions::default()).unwrap()
}

fn small_search() -> CheckOptions {
    let mut options = CheckOptions::default();
    (options.limits.max_states, options.limits.threads) = (Some(200), Some(1));
    options
}

/// Gives a function a file with this text.
fn with_file(text: &[u8], read: impl FnOnce(&std::path::Path) -> bool) -> bool {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, text).unwrap();
    read(file.path())
}

#[test]
fn formulas() {
    let nets = [
        "AG (ann_works -> !(2 * left + right - bob_idle >= 1 || fireable(ann_takes_left, bob_takes_right)))",
        "E[true U A[`left` W deadlock]] && AX EG left != 0 && A[left B right]",
        "G (left -> F X (right R bob_works))",
        "bound(left + 3 * right)",
    ];
    let systems = ["AG (n < 2 -> EF p(1))", "forall i in 0..2: G F (n == i || p(_))", "bound(n + 1)"];
    let system = "system S { var n: 0..2 = 0; place p: Int = [1]; transition { n = (n + 1) % 3 } }";
    let net = model("m.net", &file("examples/nets/two_locks.net"));
    for (model, samples) in [(net, &nets[..]), (model("m.cq", system), &systems)] {
        fuzz(500, samples, |text, _| {
            let mut options = small_search();
            options.formulas.push(text.into());
            model.check(&options).is_ok()
        });
    }
}

#[test]
fn contest_formulas() {
    let count = "<integer-le><integer-constant>1</integer-constant><tokens-count><place>left</place></tokens-count></integer-le>";
    let enabled = "<is-fireable><transition>ann_takes_left</transition></is-fireable>";
    let samples = [
        format!(
            "<all-paths><until><before>{count}</before><reach><negation>{enabled}</negation></reach></until></all-paths>"
        ),
        format!(
            "<all-paths><globally><finally><disjunction>{count}{enabled}</disjunction></finally></globally></all-paths>"
        ),
        "<place-bound><place>left</place><place>right</place></place-bound>".into(),
    ];
    let samples = samples.map(|own| {
        format!("<property-set><property><id>f</id><formula>{own}</formula></property></property-set>")
    });
    let net = model("m.net", &file("examples/nets/two_locks.net"));
    fuzz(1000, &samples, |text, rng| {
        with_file(&bytes(text, rng), |path| {
            let mut options = small_search();
            options.formula_files.push(path.into());
            net.check(&options).is_ok()
        })
    });
}

#[test]
fn nets() {
    let tina = "net {a b}\npl p : {label} (2K) t -> u\npl q\ntr t [0,w[ p*2 q?1 q?-3 -> q*2\ntr u q -> p\n";
    let written = |format: NetFormat, text: &str| {
        format.write(&NetFormat::Tina.read(text.as_bytes()).unwrap().net).unwrap()
    };
    let locks = file("examples/nets/two_locks.net");
    let pipe = "<pnml><net id='n'><place id='p'><graphics><position x='1.5' y='2'/></graphics><capacity><value>3</value></capacity>\
        <initialMarking><value>Default,2</value></initialMarking></place><page id='g'><referencePlace id='r' ref='p'/></page>\
        <transition id='t'/><arc source='r' target='t'><inscription><text>2</text></inscription><type value='inhibitor'/></arc></net></pnml>";
    let ina = "P M PRE,POST NETZ 1:n\n 1 2 , 7: 2\n 2 0 7\n@\nplace nr. name capacity time\n 1: a 3 0\n 2: b oo 0\n@\n\
        trans nr. name priority time\n 7: t 0 0\n@";
    let lola =
        "PLACE { c } SAFE 2: a; b;\nMARKING a: 2;\nTRANSITION t STRONG FAIR /* x */ CONSUME a: 2; PRODUCE b;";
    let formats = [
        ("m.net", vec![tina.into(), locks.clone()]),
        ("m.lola", vec![lola.into(), written(NetFormat::Lola, &locks)]),
        ("m.pnt", vec![ina.into()]),
        ("m.pnml", vec![pipe.into(), written(NetFormat::Pnml, tina), file("examples/nets/diners.pnml")]),
    ];
    for (name, samples) in formats {
        fuzz(2000, &samples, |text, rng| {
            let model = Model::from_bytes(name, &bytes(text, rng), &LoadOptions::default());
            model.is_ok_and(|model| model.check(&small_search()).is_ok())
        });
    }
}

const ACL: &str = "(inform :sender (agent-identifier :name a@b :addresses (sequence http://h:1/acc) :resolvers (sequence \
    (agent-identifier :name r))) :receiver (set (agent-identifier :name c)) :content #5\"a \"b) :reply-by 20240101T101010000Z \
    :conversation-id c1 :X-n 12 :language \"q\\\"r\")\n";
const KQML: &str = "; a question\n(ask-one :sender joe :receiver stock :reply-with q1 :content (PRICE 'IBM ?price `(a ,b) \"c\" 1.5))\n\
    (tell :sender stock :receiver joe :in-reply-to q1 :content #2\"14)\n";

#[test]
fn messages_which_then_survive_every_format() {
    let formats = [Format::Acl, Format::AclXml, Format::Kqml, Format::Json];
    let messages = [Format::Acl.read_all(ACL).unwrap().0, Format::Kqml.read_all(KQML).unwrap().0].concat();
    for format in formats {
        let typed = match format {
            Format::Acl => ACL.into(),
            Format::Kqml => KQML.into(),
            _ => format.write_all(&messages[..1]),
        };
        fuzz(3000, &[typed, format.write_all(&messages)], |text, _| {
            let Ok((read, _)) = format.read_all(text) else { return false };
            formats
                .iter()
                .for_each(|other| assert_eq!(other.read_all(&other.write_all(&read)).unwrap().0, read));
            true
        });
    }
}

#[test]
fn fipa_http_bodies() {
    let (kind, body) = envelope::pack(&Format::Acl.read_all(ACL).unwrap().0[0], 0);
    let sample = format!("{kind}\n{body}").replace(kind.split('"').nth(1).unwrap(), "cut");
    fuzz(5000, &[sample], |text, rng| {
        let (kind, body) = text.split_once('\n').unwrap_or((text, ""));
        envelope::unpack(kind, &bytes(body, rng)).is_ok()
    });
}

fn is_judged(model: &Model, log: &[u8]) -> bool {
    with_file(log, |path| {
        let summary = model.monitor(path, &MonitorOptions::default(), &mut |_| Ok(()));
        summary.is_ok_and(|summary| summary.broken_lines == 0)
    })
}

#[test]
fn logs() {
    let rules = model("m.cq", &file("crates/cli/tests/frozen/watch-v1.cq"));
    let samples = [
        &file("crates/cli/tests/frozen/watch-v1.csv"),
        "An export\nCase ID;Activity;Date;Time;id\n\"a;b\";order;13.03.2024;10:00:01,5;1,5\nc;pay;14 Mar 2024;2:30 PM;\"2\"\n",
        "{\"time\":1.5,\"conversation\":\"c\",\"from\":\"a\",\"to\":\"b\",\"act\":\"order\",\"content\":{\"id\":7}}\n\
         {\"time\":2.5,\"conversation\":\"c\",\"from\":\"a\",\"to\":\"b\",\"act\":\"pay\",\"content\":{\"id\":7}}\n\
         {\"time\":\"2024-03-01T14:30:00+01:00\",\"act\":\"sh\\u0069p\",\"id\":[7,{\"a\":null}]}\n",
        "<log><trace><string key='concept:name' value='c'/><event><string key='concept:name' value='order'/>\
         <date key='time:timestamp' value='2024-03-13T10:00:00.5+01:00'/><int key='id' value='1'/></event></trace></log>",
        r#"{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"a"}}]},"scopeSpans":[{"spans":[
        {"traceId":"ab","name":"order","startTimeUnixNano":"1700000000000000000","attributes":[{"key":"id","value":{"intValue":"7"}}]}]}]}]}"#,
    ];
    for sample in samples {
        fuzz(500, &[sample], |text, rng| is_judged(&rules, &bytes(text, rng)));
    }
    let untimed = model("m.cq", "protocol P { expect r: inform(n) => tell }");
    fuzz(500, &[ACL, KQML], |text, rng| is_judged(&untimed, &bytes(text, rng)));
}

#[test]
fn wire_messages() {
    let rules = model("m.cq", &file("examples/guard/payments.cq"));
    let samples = ["examples/guard/paid_twice.jsonl", "crates/cli/tests/frozen/guard-v1.jsonl"].map(file);
    fuzz(500, &samples, |text, rng| is_judged(&rules, &bytes(text, rng)));
}

#[test]
fn traces() {
    for name in ["conversation", "run"] {
        let sample = |extension| file(&format!("crates/cli/tests/frozen/{name}-v1.{extension}"));
        let model = model(&format!("{name}-v1.cq"), &sample("cq"));
        fuzz(500, &[sample("jsonl")], |text, rng| {
            with_file(&bytes(text, rng), |path| {
                colloquy::draw_trace(path, "a.svg").is_ok() & model.replay(path).is_ok()
            })
        });
    }
}
