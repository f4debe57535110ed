// The view of a check: its progress, and each verdict with what it assumes.

import { addressWith } from "./address.js";
import { ask, isReport } from "./backend.js";
import { counted, fill, html, refill } from "./dom.js";

/** @typedef {import("./main.js").Studio} CheckStudio */
/**
 * @typedef {object} Result
 * @property {string} name
 * @property {string | null} protocol
 * @property {string | null} channels
 * @property {"holds" | "violated" | "unknown"} verdict
 * @property {boolean} is_failure
 * @property {boolean} expected_to_fail
 * @property {string | null} value
 * @property {string | null} reason
 * @property {string | null} technique
 * @property {string[]} notes
 * @property {string[]} assumes
 * @property {number | null} steps
 */
/**
 * @typedef {object} Check
 * @property {number} version
 * @property {string[]} [formulas]
 * @property {{states: number, bytes: number, seconds: number}} [progress]
 * @property {string} [error]
 * @property {Result[]} [results]
 * @property {string[]} [warnings]
 * @property {{states: string, complete: boolean}} [search]
 */

/** @param {Result} result */
function badgeOf({ verdict, is_failure, expected_to_fail, value }) {
  const remark = expected_to_fail && verdict !== "unknown" ? (is_failure ? ", but is expected to fail" : ", as expected") : "";
  return html("span", { class: `badge ${is_failure ? "bad" : verdict === "unknown" ? "unsure" : "good"}` }, value ?? verdict + remark);
}

/**
 * @param {Result} result
 * @param {number} number
 * @param {Result[]} all
 */
function verdictOf(result, number, all) {
  const { protocol, channels, steps, technique } = result;
  const isFirst = protocol && (all[number - 1]?.protocol !== protocol || all[number - 1].channels !== channels);
  const href = addressWith({ tab: "steps", origin: "check", number, step: null, cut: null, moves: null, protocol: null });
  const link = steps !== null && html("a", { href }, `Step through the ${result.verdict === "violated" ? "counterexample" : "witness"}`);
  const remarks = [
    ...(result.verdict === "unknown" ? [] : result.assumes.map((text) => `assumes: ${text}`)),
    ...(technique && technique !== "explicit" ? [`decided by: ${technique.replace("_", " ")}`] : []),
  ];
  return [
    isFirst && html("h2", { class: "group" }, `protocol ${protocol}, on ${channels} channels`),
    html(
      "article",
      { class: "result", "aria-label": result.name },
      html("div", { class: "head" }, html("h3", {}, result.name), badgeOf(result), link),
      [result.reason, ...result.notes].map((text) => text && html("p", {}, text)),
      remarks.map((text) => html("p", { class: "remark" }, text)),
    ),
  ];
}

export class CheckView {
  /** @param {CheckStudio} studio */
  constructor(studio) {
    this.studio = studio;
    this.listed = "";
    this.formula = html("input", { class: "grow code", "aria-label": "Formula", placeholder: "A formula, in place of the model's own checks" });
    this.formula.addEventListener("keydown", (event) => event.key === "Enter" && !event.ctrlKey && this.start());
    this.cancel = html("button", { click: () => ask("cancel") }, "Cancel");
    this.status = html("span", { class: "remark", role: "status" });
    this.banner = html("div", { class: "banner" });
    this.list = html("div", { class: "scroll padded" });
    const starter = html("button", { class: "main", title: "Ctrl+Enter", click: () => this.start() }, "Check");
    const bar = html("div", { class: "bar" }, !isReport && [starter, this.cancel, this.formula], this.status);
    this.element = html("div", { class: "view" }, bar, this.banner, this.list);
  }

  async start() {
    await this.studio.editor.flush();
    this.studio.checks += 1;
    this.studio.hear(await ask("check", { formulas: [this.formula.value.trim()].filter(Boolean) }));
  }

  async show() {
    const [{ check }, { version = 0 }] = [this.studio.news, this.studio.editor.model];
    const { progress, search, results = [], warnings = [], error } = check ?? {};
    const found = progress && `${counted(progress.states, "state")}, ${Math.round(progress.bytes / 2 ** 20)} MiB, ${progress.seconds.toFixed(0)} s`;
    const isEnumerated = results.some(({ technique }) => technique === null || technique === "explicit");
    this.cancel.disabled = !progress;
    fill(this.status, found ? `Checking: ${found}` : search && isEnumerated && `${search.complete ? "All" : "Searched"} ${counted(search.states, "state")}`);
    fill(this.banner, check && check.version < version && "The source has changed since this check.");
    const listing = JSON.stringify([check === null, results, warnings, error]);
    if (listing !== this.listed) {
      const complaints = [...warnings, error].map((text) => text && html("p", { class: "code preserved" }, text));
      const invitation = !check && html("p", { class: "remark" }, "A check tries every way that the model can go.");
      refill(this.list, invitation, results.flatMap(verdictOf).map((own) => own || null), complaints);
      this.listed = listing;
    }
  }
}
