//! A run as an animated SVG. A robot is filled while it is in a formation, and that part of its trail is bold.

use crate::arena::{Arena, Disc, ROBOT_RADIUS, Robot, SIZE, TICK};

const SPEED_UP: f64 = 4.0;
const COLOURS: [&str; 2] = ["#0072b2", "#d55e00"];

fn robot(track: &[Robot], colour: &str) -> String {
    let seconds = TICK.as_secs_f64() * track.len() as f64 / SPEED_UP;
    let animation = |tag: &str, value: &dyn Fn(&Robot) -> String| {
        let values = Vec::from_iter(track.iter().step_by(2).map(value)).join(";");
        format!(r#"<{tag} values="{values}" dur="{seconds}s" repeatCount="indefinite"/>"#)
    };
    let point = |robot: &Robot| format!("{:.2},{:.2}", robot.at[0], robot.at[1]);
    let trail = track.chunk_by(|first, second| first.is_lit == second.is_lit).map(|part| {
        let (points, width) =
            (Vec::from_iter(part.iter().map(point)).join(" "), if part[0].is_lit { 0.06 } else { 0.015 });
        format!(r#"<polyline points="{points}" fill="none" stroke-width="{width}" opacity="0.5"/>"#)
    });
    format!(
        r#"<g stroke="{colour}" stroke-width="0.04">{}<g transform="translate({})">{}<g>{}<circle r="{ROBOT_RADIUS}" fill="white">{}</circle><path d="M0 0H0.35"/></g></g></g>"#,
        trail.collect::<String>(),
        point(&track[0]),
        animation(r#"animateTransform attributeName="transform" type="translate""#, &point),
        animation(r#"animateTransform attributeName="transform" type="rotate""#, &|robot| format!(
            "{:.0}",
            robot.heading
        )),
        animation(r#"animate attributeName="fill" calcMode="discrete""#, &|robot| if robot.is_lit {
            colour
        } else {
            "white"
        }
        .into()),
    )
}

pub fn svg(arena: &Arena) -> String {
    let [width, height] = SIZE;
    let obstacle = |Disc { centre: [x, y], radius }: &Disc| {
        format!(r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius:.2}" fill="gray"/>"#)
    };
    let robots =
        [0, 1].map(|own| robot(&Vec::from_iter(arena.history.iter().map(|both| both[own])), COLOURS[own]));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="800" height="600">
<title>Two robots find each other and form up</title>
<rect width="{width}" height="{height}" fill="white" stroke="gray" stroke-width="0.08"/>
<g transform="matrix(1 0 0 -1 0 {height})">
{}
{}
</g>
</svg>
"#,
        arena.obstacles.iter().map(obstacle).collect::<String>(),
        robots.join("\n"),
    )
}
