//! Each reader, from text to the net that it means, which is shown in Tina's notation.

use colloquy_formats::NetFormat::{self, Ina, Lola, Pnml, Tina};
use colloquy_formats::{contest, trace};

fn read(format: NetFormat, bytes: impl AsRef<[u8]>) -> String {
    match format.read(bytes.as_ref()) {
        Ok(read) => Tina
            .write(&read.net)
            .map_or_else(|why| why, |text| text.lines().skip(1).collect::<Vec<_>>().join("; ")),
        Err(problem) => format!("{}: {}", problem.line, problem.message),
    }
}

fn pnml(body: &str) -> String {
    format!("<pnml><net id='n'>\n<place id='p'/><transition id='t'/>\n{body}</net></pnml>")
}

const SAMPLES: [(NetFormat, &str); 4] = [
    (Tina, "# a comment\npl a (2)\npl b\ntr t [0,w[ a*2 ->\n b\n"),
    (
        Lola,
        "PLACE { a comment }\n SAFE 2: a;\n b;\nMARKING a, a: 1;\nTRANSITION t /* x */\n CONSUME a: 2;\n PRODUCE b;",
    ),
    (
        Ina,
        "P M PRE,POST NETZ 1:n\n 1 2 , 7: 2\n 2 0 7\n@\nplace nr. name capacity time\n 1: a oo 0\n 2: b oo 0\n@\ntrans nr. name priority time\n 7: t 0 0\n@",
    ),
    (
        Pnml,
        "<?xml version='1.0' encoding='UTF-8'?>\n<pnml><net id='n'><page id='g'>\n<place id='a'><initialMarking><text>\n2\n</text></initialMarking></place>\n<place id='b'/><transition id='t'/>\n<arc source='a' target='t'><inscription><value>Default,2</value></inscription></arc><arc source='t' target='b'/></page></net></pnml>",
    ),
];

#[test]
fn files_read_alike_however_they_were_saved() {
    for (format, text) in SAMPLES {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let spaced = format!("{}\n\n", text.replace('\n', " \n\n"));
        let forms = [
            text.into(),
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            spaced,
        ];
        for bytes in forms.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(read(format, &bytes), "pl a (2); pl b; tr t a*2 -> b", "{format:?}");
        }
    }
}

#[test]
fn a_file_cut_off_anywhere_is_refused_if_its_format_has_an_end() {
    for (format, text) in SAMPLES {
        for length in 0..text.len() {
            let outcome = format.read(&text.as_bytes()[..length]);
            assert!(outcome.is_err() || matches!(format, Tina | Lola), "{}", &text[..length]);
        }
    }
}

#[test]
fn every_spelling_of_a_special_arc_is_understood() {
    for (arc, meaning) in [
        ("<arc source='p' target='t' type='inhibitor' weight='2'/>", "p?-2 ->"),
        ("<arc source='p' target='t'><type value='inhibitor'/></arc>", "p?-1 ->"),
        ("<arc source='t' target='p'><type><text>inhibitor</text></type></arc>", "p?-1 ->"),
        ("<arc source='p' target='t'><arctype><text>Read</text></arctype></arc>", "p?1 ->"),
        ("<arc source='p' target='t'><type><text>biflow</text></type></arc>", "p -> p"),
        ("<inhibitorArc source='p' target='t' inscription='[0,inf)' weight='3'/>", "p?-3 ->"),
        ("<transportArc source='p' transition='t' target='p' weight='2'/>", "p*2 -> p*2"),
        (
            "<page id='g'><referencePlace id='s' ref='r'/><referencePlace id='r' ref='p'/><arc source='t' target='s'/></page>",
            "-> p",
        ),
    ] {
        assert_eq!(read(Pnml, pnml(arc)), format!("pl p; tr t {meaning}"));
    }
    assert_eq!(
        read(Tina, "pl p : {a \\} b} (2K) t -> u?3 v?-1"),
        "pl p : {a \\} b} (2000); tr t -> p; tr u p?3 ->; tr v p?-1 ->"
    );
}

#[test]
fn a_declared_encoding_is_used() {
    let latin1 = b"<?xml version='1.0' encoding='ISO-8859-1'?><pnml><net><place id='\xe9'/></net></pnml>";
    assert_eq!(read(Pnml, latin1), "pl {é}");
    assert_eq!(read(Tina, b"pl a\npl {\xe9}"), "2: this line is not UTF-8; save the file as UTF-8");
}

#[test]
fn what_changes_behaviour_is_refused_with_its_line() {
    let deep = format!("{}{}", "<page>".repeat(600), "</page>".repeat(600));
    for (body, message) in [
        ("<arc source='p' target='tt'/>", "there is no place or transition `tt`; did you mean `t`?"),
        ("<arc source='p' target='p'/>", "an arc must join a place and a transition"),
        ("<arc source='p' target='t' type='stopwatch'/>", "arcs of the type `stopwatch` are not supported"),
        ("<arc source='p' target='t' inscription='[2,5]'/>", "the arc has the interval [2,5]"),
        (
            "<place id='q'><initialMarking><token>1</token></initialMarking></place>",
            "<token> in <initialMarking> is not",
        ),
        (
            "<place id='q'><initialMarking><text>0</text><value>1</value></initialMarking></place>",
            "`initialMarking` is given twice",
        ),
        ("<arc source='p' target='t'><type kind='inhibitor'/></arc>", "the attribute `kind` of <type>"),
        (
            "<place id='q'><initialMarking><value><text>1</text></value></initialMarking></place>",
            "<text> in <value> is not",
        ),
        (
            "<arc source='p' target='t' weight='1'><inscription><text>3</text></inscription></arc>",
            "the arc's weight is given twice",
        ),
        (
            "<arc source='p' target='t' type='read'><arctype><text>reset</text></arctype></arc>",
            "the arc's type is given twice",
        ),
        ("<place id='q' initialMarking='Default,1,Default,0'/>", "the colour `Default` is given twice"),
        (
            "<arc source='p' target='t'><type><inhibitor/></type></arc>",
            "<inhibitor> in <type> is not supported",
        ),
        ("<arc source='p' target='t' type='normal'><type value='inhibitor'/></arc>", "`type` is given twice"),
        ("<place id='p'/>", "the id `p` is used twice"),
        ("<place id='q' initialMarking='-1'/>", "a marking must be a whole number"),
        ("<place id='q' initialMarking='1,000'/>", "a marking must be a whole number"),
        ("<place id='q' initialMarking='Default,1,Red,2'/>", "tokens of the colour `Red`"),
        (
            "<place id='q' initialMarking='2' capacity='1'/>",
            "place `q` starts with 2 tokens, above its capacity 1",
        ),
        ("<place id='q'><hlinitialMarking/></place>", "<hlinitialMarking> belongs to a coloured net"),
        ("<transition id='u'><delay/></transition>", "<delay> in <transition> is not supported"),
        ("<transition id='u' priority='1'/>", "transition `u` differs from the others in priority"),
        (
            "<transition id='u'><type><text>XOR</text></type></transition>",
            "transition `u` has the type `XOR`",
        ),
        ("<referencePlace id='r' ref='r'/>", "the reference `r` leads round in a circle"),
        ("<referencePlace id='r' ref='t'/>", "<referencePlace> `r` refers to the other kind of node"),
        ("</net><net id='m'>", "the file holds more than one <net>"),
        ("<name>&bomb;</name>", "the entity `&bomb;` is not supported"),
        (&deep, "elements are nested more than 500 deep"),
    ] {
        let found = read(Pnml, pnml(body));
        assert!(found.starts_with(&format!("3: {message}")), "{found}");
    }
    assert!(read(Tina, "pl a\ntr t [1,2] a ->").starts_with("2: transition `t` has a time interval"));
    assert!(read(Tina, "tr t\ntr u\npr t > u").starts_with("3: priorities"));
    assert!(read(Tina, "tr t a!1 ->").starts_with("1: stopwatch arcs"));
    assert_eq!(read(Lola, "PLACE idle;\nMARKING idel;"), "2: there is no place `idel`; did you mean `idle`?");
    assert!(
        read(Ina, SAMPLES[2].1.replace("t 0 0", "t 0 0\n 8: u 1 0"))
            .starts_with("11: transitions with different priorities")
    );
}

#[test]
fn ignored_timing_is_reported() {
    let read = Pnml
        .read(pnml("<transition id='u'><timed><value>true</value></timed></transition>").as_bytes())
        .unwrap();
    assert_eq!(read.ignored.iter().map(|problem| problem.line).collect::<Vec<_>>(), [3]);
}

#[test]
fn a_contest_formula_with_an_unknown_place_suggests_the_nearest() {
    let net = Tina.read(b"pl fork").unwrap().net;
    let file = "<property-set><property><id>x</id><formula><place-bound>\n<place>frok</place></place-bound></formula></property></property-set>";
    let problem = contest::read(file.as_bytes(), &net).unwrap_err();
    assert_eq!(
        (problem.line, problem.message.as_str()),
        (2, "there is no place `frok`; did you mean `fork`?")
    );
}

#[test]
fn a_contest_formula_is_never_read_in_part() {
    let net = Tina.read(b"tr t p ->").unwrap().net;
    for (formula, message) in [
        ("<is-fireable>t</is-fireable>", "<is-fireable> cannot hold the text `t`"),
        ("<place-bound/>", "<place-bound> holds no elements"),
        ("<conjunction/>", "<conjunction> holds no elements"),
        ("<true/></formula><formula><false/>", "<formula> is given twice"),
    ] {
        let file = format!(
            "<property-set><property><id>x</id><formula>{formula}</formula></property></property-set>"
        );
        assert_eq!(contest::read(file.as_bytes(), &net).unwrap_err().message, message);
    }
}

#[test]
fn an_unknown_attribute_is_reported() {
    let read = Pnml.read(pnml("<place id='q' marking='1'/>").as_bytes()).unwrap();
    assert_eq!(read.ignored[0].message, "the attribute `marking` of <place> is not known, and is ignored");
}

#[test]
fn tapaals_single_colour_is_no_colour() {
    let place = "<place id='p' initialMarking='2'><type><text>dot</text><structure/></type><hlinitialMarking/></place>";
    let file =
        |coloured| format!("<pnml><declaration/><net>{place}</net><feature isColored='{coloured}'/></pnml>");
    assert_eq!(read(Pnml, file(false)), "pl p (2)");
    assert!(read(Pnml, file(true)).contains("belongs to a coloured net"));
}

#[test]
fn tinas_keywords_may_be_capitals_at_the_start_of_a_line() {
    assert_eq!(read(Tina, "PL p (1)\nTR t p -> TR\nTR u"), "pl p (1); pl TR; tr t p -> TR; tr u ->");
}

#[test]
fn a_label_may_come_before_its_node() {
    assert_eq!(read(Tina, "lb p first\ntr t p ->\nlb t last"), "pl p : first; tr t : last p ->");
    assert_eq!(read(Tina, "pl p\nlb p old\npl p : new"), "pl p : new");
}

#[test]
fn a_trace_of_a_later_version_is_refused() {
    let problem = trace::read(b"\n{\"kind\": \"fire\", \"transition\": \"t\", \"version\": 2}").unwrap_err();
    assert_eq!(
        (problem.line, problem.message.as_str()),
        (2, "the trace has version 2; this release reads version 1")
    );
}

#[test]
fn a_symmetric_net_is_unfolded_or_refused_with_the_cause() {
    let diners = include_str!("../../../examples/nets/diners.pnml");
    let sizes = |text: &str| {
        Pnml.read(text.as_bytes()).map(|own| (own.net.places.len(), own.net.transitions.len())).ok()
    };
    assert_eq!(sizes(diners), Some((9, 6)));
    let only_ann = "<transition id='begin'><condition><structure><equality><subterm><variable refvariable='x'/></subterm>\
        <subterm><useroperator declaration='ann'/></subterm></equality></structure></condition></transition>";
    assert_eq!(sizes(&diners.replace("<transition id=\"begin\"/>", only_ann)), Some((7, 2)));
    for (right, wrong, cause) in [
        ("refvariable=\"x\"", "refvariable=\"y\"", "`y`"),
        ("declaration=\"Seat\"", "declaration=\"Chair\"", "`Chair`"),
        ("successor>", "neighbour>", "neighbour"),
        ("target=\"end\"", "target=\"end\" type=\"inhibitor\"", "the attribute `type`"),
        ("id=\"begin\"", "id=\"begin\" priority=\"2\"", "the attribute `priority`"),
        ("target=\"end\"", "target=\"fork\"", "must join a place and a transition"),
    ] {
        let message = read(Pnml, diners.replace(right, wrong));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_net_of_nothing_is_not_written() {
    for format in [Pnml, Tina, Lola] {
        assert!(format.write(&Default::default()).unwrap_err().contains("no places and no transitions"));
    }
}
