//! `--report`: the page in one file, with the answers that a server would have given.

use std::path::Path;

use colloquy::workbench::{self, Draft, Tour};
use colloquy::{CheckReport, DrawOptions, Error, LoadOptions, Model};
use serde_json::{Value as Json, json};

use crate::touring::Script;
use crate::{Log, checking, files, page};

/// Of a longer trace, the states are kept at so many steps at each end.
const SCENES_AT_EACH_END: usize = 250;
/// Of all conversations together.
const MOST_ROWS: usize = 200_000;

fn about_the_model(path: &Path, loading: &LoadOptions, model: &Model) -> Result<Json, Error> {
    let draft = Draft::new(Draft::read(path)?, &[], loading);
    let picture =
        model.draw("sheet.svg", &DrawOptions::default()).ok().and_then(|svg| String::from_utf8(svg).ok());
    Ok(
        json!({"model": files::described(&draft, |_| json!({})), "picture": picture.map(|svg| json!({"svg": svg}))}),
    )
}

fn tour(model: &Model, mut script: Script) -> Result<Json, Error> {
    Tour::with(model, &script.subject.clone(), |mut tour| {
        tour.events = std::mem::take(&mut script.events);
        let (mut own, rows) =
            (script.overview(&mut tour, 0).unwrap_or_default(), workbench::rows(&tour.events));
        let kept = rows
            .iter()
            .enumerate()
            .filter(|(at, _)| *at < SCENES_AT_EACH_END || rows.len() - at <= SCENES_AT_EACH_END);
        let steps = [0].into_iter().chain(kept.map(|(_, row)| row.step)).chain([tour.events.len()]);
        own["scenes"] = steps.map(|step| (step.to_string(), json!(tour.scene(step)))).collect();
        own
    })
}

pub fn check_report(
    (path, loading): (&Path, &LoadOptions),
    model: &Model,
    formulas: &[String],
    report: &CheckReport,
) -> Result<String, Error> {
    workbench::with_deep_stack(|| {
        let each = report.results.iter().map(|result| {
            result.trace.as_ref().map(|_| tour(model, Script::of_result(result, formulas))).transpose()
        });
        let mut answers = about_the_model(path, loading, model)?;
        (answers["check"], answers["tours"]) =
            (checking::verdicts(report), json!(each.collect::<Result<Vec<_>, _>>()?));
        Ok(page::standalone(&answers))
    })
}

pub fn monitor_report(
    (path, loading): (&Path, &LoadOptions),
    model: &Model,
    log: &Log,
) -> Result<String, Error> {
    let (mut answers, mut room) =
        (workbench::with_deep_stack(|| about_the_model(path, loading, model))?, MOST_ROWS);
    let kept = log.listed().into_iter().filter_map(|(at, _)| Some((at, log.conversation(at)?)));
    let kept = kept.filter(|(_, rows)| room.checked_sub(rows.len()).map(|left| room = left).is_some());
    (answers["log"], answers["talks"]) =
        (log.overview(), kept.map(|(at, rows)| (at.to_string(), json!(rows))).collect());
    Ok(page::standalone(&answers))
}
