// The view of a log: its violations by rule and over time, and each conversation as a diagram.

import { setting, visit } from "./address.js";
import { ask, isReport, post } from "./backend.js";
import { counted, explained, fill, html, refill, section } from "./dom.js";
import { Lanes } from "./lanes.js";

/** @typedef {import("./main.js").Studio} LogStudio */
/** @typedef {{finding: {rule: string, conversation: string, line: number, message: string}, bin: number, talk: number | null}} Finding */
/**
 * @typedef {object} Log
 * @property {number} events
 * @property {number} kept
 * @property {number} conversations
 * @property {number} violations
 * @property {boolean} is_growing
 * @property {boolean} is_timed
 * @property {string | null} error
 * @property {[number, number] | null} span
 * @property {[rule: string, findings: number][]} rules
 * @property {[events: number, violations: number][]} bins
 * @property {Finding[]} findings
 * @property {{talk: number, name: string, events: number, findings: number}[]} talks
 */

const MOST_ENTRIES = 300;

/**
 * @param {string} name
 * @param {string | number} value
 */
function toggle(name, value) {
  const isOn = setting(name) === String(value);
  return { "aria-pressed": String(isOn), click: () => visit({ [name]: isOn ? null : value }) };
}

/**
 * @template T
 * @param {T[]} all
 * @param {(item: T) => HTMLElement} shown
 */
function listing(all, shown) {
  const more = all.length > MOST_ENTRIES && html("li", { class: "remark" }, `and ${all.length - MOST_ENTRIES} more`);
  return html("ul", {}, all.slice(0, MOST_ENTRIES).map((item) => html("li", {}, shown(item))), more, all.length === 0 && html("li", { class: "remark" }, "none"));
}

/** @param {Log} log */
function timeline({ bins, span, is_timed }) {
  const most = Math.max(1, ...bins.flat());
  const bar = (/** @type {number} */ count) => html("span", { style: `height:${count && Math.max(4, (100 * count) / most)}%` });
  const column = (/** @type {[number, number]} */ [events, violations], /** @type {number} */ bin) => {
    const title = `${counted(events, "event")}, ${counted(violations, "violation")}`;
    return html("button", { ...toggle("bin", bin), title, "aria-label": title, tabindex: violations ? 0 : -1 }, bar(events), bar(violations));
  };
  // Small numbers are seconds since a run began.
  const moment = (/** @type {number} */ at) => (!is_timed ? `line ${at}` : at < 1e8 ? `${at} s` : `${new Date(at * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`);
  return section(is_timed ? "Over time" : "Over the lines", html("div", { class: "bins" }, bins.map(column)), html("div", { class: "ends" }, span?.map((at) => html("span", {}, moment(at)))));
}

export class LogView {
  /** @param {LogStudio} studio */
  constructor(studio) {
    this.studio = studio;
    this.listed = "";
    this.lanes = new Lanes((position) => this.choose(position));
    this.picker = html("input", { type: "file", change: () => this.upload() });
    this.search = html("input", { type: "search", "aria-label": "Find a conversation", placeholder: "Find a conversation", input: () => studio.refresh() });
    this.totals = html("b", { class: "grow", role: "status" });
    this.banner = html("div", { class: "banner preserved", role: "status" });
    this.overview = html("div", { class: "scroll padded overview" });
    this.detail = html("div", { class: "banner" });
    const bar = html("div", { class: "bar" }, this.totals, this.search, html("label", { hidden: isReport }, "Open a log ", this.picker));
    this.element = html("div", { class: "view" }, bar, this.banner, this.overview, this.detail, this.lanes.element);
  }

  async upload() {
    const file = this.picker.files?.[0];
    if (file) await post("log", file).then(() => visit({ talk: null, line: null, rule: null, bin: null }), (error) => fill(this.banner, explained(error)));
    this.listed = "";
  }

  /** @param {number} position */
  choose(position) {
    this.lanes.goTo(position);
    fill(this.detail, this.lanes.rows[position - 1]?.text);
  }

  /** @param {Log} log */
  list(log) {
    const [rule, bin, sought] = [setting("rule"), setting("bin"), this.search.value.toLowerCase()];
    const fits = (/** @type {string} */ name) => name.toLowerCase().includes(sought);
    const findings = log.findings.filter((own) => (rule ?? own.finding.rule) === own.finding.rule && Number(bin ?? own.bin) === own.bin && fits(own.finding.conversation));
    const count = (/** @type {number} */ found, text = String(found)) => html("span", { class: `count ${found ? "fault" : "remark"}` }, text);
    refill(
      this.overview,
      section("By rule", listing(log.rules, ([name, found]) => html("button", { class: "plain", ...toggle("rule", name) }, count(found), name))),
      timeline(log),
      section("Findings", listing(findings, ({ finding: { rule, line, conversation, message }, talk }) => {
        const place = html("span", { class: "remark" }, ` ${conversation && `in ${conversation}, `}line ${line}: `);
        return html("button", { class: "plain", click: () => visit({ talk, line }) }, html("b", {}, rule), place, message);
      })),
      section("Conversations", listing(log.talks.filter(({ name }) => fits(name)), ({ talk, name, events, findings }) => {
        const attributes = { class: "plain", "aria-pressed": String(setting("talk") === String(talk)), click: () => visit({ talk, line: null }) };
        return html("button", attributes, count(findings, [counted(events, "event"), findings && counted(findings, "finding")].filter(Boolean).join(", ")), name || "(no name)");
      })),
    );
  }

  async show() {
    const { news } = this.studio;
    const wanted = JSON.stringify([news.log, news.version, location.hash, this.search.value]);
    if (wanted === this.listed) return;
    this.listed = wanted;
    /** @type {Log | null} */
    const log = news.log === null ? null : await ask("log");
    fill(this.totals, log && `${counted(log.events, "event")} in ${counted(log.conversations, "conversation")}, ${counted(log.violations, "violation")}${log.is_growing ? " so far" : ""}`);
    if (!log) return fill(this.banner, "Open a log here, or start the studio with --log FILE; add --follow to watch the trace of a guard.");
    fill(this.banner, log.error ?? (log.kept < log.events && `Only the first ${counted(log.kept, "event")} can be looked at.`));
    this.list(log);
    const [talk, line] = [setting("talk") ?? log.talks[0]?.talk, Number(setting("line"))];
    /** @type {import("./lanes.js").Row[]} */
    const rows = talk === undefined ? [] : await ask("talk", { talk: Number(talk) }).catch((error) => (fill(this.banner, explained(error)), []));
    this.lanes.show(rows);
    this.choose(line ? rows.findLastIndex((row) => row.step <= line) + 1 : Math.min(this.lanes.position, rows.length));
  }
}
