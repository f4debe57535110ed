//! The page. Its modules are joined into one script, so their top-level names must differ.

use serde_json::Value as Json;

const FRAME: &str = include_str!("../page/index.html");
const STYLE: &str = include_str!("../page/studio.css");

/// Each comes after those that it imports.
const MODULES: [&str; 12] = [
    include_str!("../page/dom.js"),
    include_str!("../page/address.js"),
    include_str!("../page/backend.js"),
    include_str!("../page/editor.js"),
    include_str!("../page/picture.js"),
    include_str!("../page/diagram.js"),
    include_str!("../page/checks.js"),
    include_str!("../page/lanes.js"),
    include_str!("../page/scene.js"),
    include_str!("../page/tour.js"),
    include_str!("../page/log.js"),
    include_str!("../page/main.js"),
];

pub fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}

fn framed(head: &str, scripts: &str) -> String {
    FRAME
        .replace("<!-- head -->", &format!("{head}<style>\n{STYLE}</style>"))
        .replace("<!-- scripts -->", scripts)
}

pub fn served() -> String {
    framed("", "<script type=\"module\" src=\"studio.js\"></script>")
}

/// It has the answers to all that the page can ask, and may ask nobody else.
pub fn standalone(answers: &Json) -> String {
    let policy = "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">";
    let answers = answers.to_string().replace('<', "\\u003c");
    framed(
        policy,
        &format!(
            "<script type=\"application/json\" id=\"answers\">{answers}</script>\n<script type=\"module\">\n{}</script>",
            script()
        ),
    )
}
