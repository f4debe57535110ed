// Swimlanes. Only the rows in view exist as elements, so a trace may be of any length.

import { counted, fill, html } from "./dom.js";

/** @typedef {{step: number, lane: string, to?: string, text: string, source?: string, is_fault?: boolean}} Row */

const ROW_HEIGHT = 28;
const GUTTER = 64;
const MOST_LANES = 40;
const OTHERS = "others";
/** A longer trace is folded to its two ends. */
const ROWS_AT_EACH_END = 40;

export class Lanes {
  /** @param {(position: number) => void} choose It gets the number of rows up to the chosen one. */
  constructor(choose) {
    this.choose = choose;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Map<string, number>} */
    this.lanes = new Map();
    this.width = 0;
    this.position = 0;
    this.isUnfolded = false;
    /** @type {{from: number, text: string} | null} */
    this.loop = null;
    this.titles = html("div", { class: "titles" });
    this.body = html("div", { class: "rows" });
    this.element = html("div", { class: "scroll lanes", role: "listbox", tabindex: 0, "aria-label": "Steps" }, this.titles, this.body);
    this.element.addEventListener("scroll", () => this.paint());
    this.element.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.paint()).observe(this.element);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity }[event.key];
    if (move) {
      event.preventDefault();
      this.choose(Math.max(0, Math.min(this.rows.length, this.position + move)));
    }
  }

  /** How many rows the fold hides. */
  folded() {
    return this.isUnfolded || this.rows.length <= 3 * ROWS_AT_EACH_END ? 0 : this.rows.length - 2 * ROWS_AT_EACH_END;
  }

  /**
   * @param {Row[]} rows
   * @param {number | null} loopFrom The steps before the loop.
   * @param {number} steps
   */
  show(rows, loopFrom = null, steps = 0) {
    const names = new Set();
    let longest = 0;
    for (const { lane, to, text } of rows) {
      names.add(lane).add(to ?? lane);
      longest = Math.max(longest, text.length);
    }
    // The members of a set stand together, in the order of their numbers.
    const roles = [...new Set([...names].slice(0, 1000).map((name) => name.split("[")[0]))];
    const kept = [...names].slice(0, MOST_LANES);
    kept.sort((left, right) => roles.indexOf(left.split("[")[0]) - roles.indexOf(right.split("[")[0]) || left.localeCompare(right, "en", { numeric: true }));
    this.lanes = new Map([...kept, ...(names.size > MOST_LANES ? [OTHERS] : [])].map((name, at) => [name, at]));
    const room = (this.element.clientWidth - GUTTER - (rows.some((row) => row.source) ? 190 : 20)) / this.lanes.size;
    this.width = Math.max(130, Math.min(longest * 6.6 + 30, Math.max(room, 190)));
    const again = loopFrom === steps ? "then nothing happens, for ever" : `↺ then again from step ${(loopFrom ?? 0) + 1}, for ever`;
    [this.rows, this.loop] = [rows, loopFrom === null ? null : { from: loopFrom, text: again }];
    fill(this.titles, [...this.lanes].map(([name, at]) => html("span", { title: name, style: `left:${GUTTER + at * this.width}px;width:${this.width}px` }, name)));
    this.paint();
  }

  /** @param {string} lane */
  middle(lane) {
    return GUTTER + ((this.lanes.get(lane) ?? MOST_LANES) + 0.5) * this.width;
  }

  /** @param {Row} row */
  drawn({ lane, to, text, is_fault }) {
    const [from, fault] = [this.middle(lane), is_fault ? " fault" : ""];
    if (to === undefined || this.middle(to) === from) {
      const room = 2 * Math.min(from - GUTTER, GUTTER + this.lanes.size * this.width - from) - 4;
      const label = to === undefined ? text : `${text} to ${to}`;
      return [html("span", { class: `deed${fault}`, title: label, style: `left:${from}px;max-width:${room}px` }, label)];
    }
    const [end, isLeftward] = [this.middle(to), this.middle(to) < from];
    const style = `left:${Math.min(from, end)}px;width:${Math.abs(end - from)}px`;
    return [
      html("span", { class: `message${fault}${isLeftward ? " leftward" : ""}`, title: `${lane} to ${to}: ${text}`, style }, text),
      html("span", { class: `tip${fault}`, "aria-hidden": "true", style: `left:${end + (is_fault ? 0 : isLeftward ? 4 : -4)}px` }, is_fault ? "✕" : isLeftward ? "◀" : "▶"),
    ];
  }

  /** @param {number} line */
  line(line) {
    const [folded, style] = [this.folded(), `top:${line * ROW_HEIGHT}px`];
    const at = folded && line > ROWS_AT_EACH_END ? line + folded - 1 : line;
    if (folded && line === ROWS_AT_EACH_END) {
      const click = () => ((this.isUnfolded = true), this.paint());
      return html("div", { class: "row", style, click }, html("span", { class: "aside" }, `⋯ ${counted(folded, "more row")}; click to unfold`));
    }
    const row = this.rows[at];
    if (!row) return this.loop && html("div", { class: "row looping", style }, html("span", { class: "aside" }, this.loop.text));
    const classes = `row${at >= this.position && this.position > 0 ? " later" : ""}${this.loop && row.step > this.loop.from ? " looping" : ""}`;
    return html(
      "div",
      { class: classes, role: "option", id: `row-${at}`, "aria-selected": String(at + 1 === this.position), style, click: () => this.choose(at + 1) },
      html("span", { class: "number" }, row.step),
      this.drawn(row),
      html("span", { class: "origin", style: `left:${GUTTER + this.lanes.size * this.width + 6}px` }, row.source),
    );
  }

  paint() {
    const lines = this.rows.length - Math.max(0, this.folded() - 1) + (this.loop ? 1 : 0);
    const width = `max(100%, ${GUTTER + this.lanes.size * this.width + (this.rows[0]?.source ? 180 : 0)}px)`;
    [this.body.style.height, this.body.style.width, this.titles.style.width] = [`${lines * ROW_HEIGHT + 6}px`, width, width];
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - 10);
    const count = Math.min(lines - first, Math.ceil(this.element.clientHeight / ROW_HEIGHT) + 20);
    const lifelines = [...this.lanes.keys()].map((lane) => html("div", { class: "life", style: `left:${this.middle(lane)}px` }));
    fill(this.body, lifelines, Array.from({ length: Math.max(0, count) }, (_, at) => this.line(first + at)));
  }

  /** @param {number} position */
  goTo(position) {
    this.position = position;
    this.isUnfolded ||= this.folded() > 0 && position > ROWS_AT_EACH_END && position <= ROWS_AT_EACH_END + this.folded();
    this.paint();
    const top = (position > ROWS_AT_EACH_END && this.folded() ? position - this.folded() + 1 : position) * ROW_HEIGHT;
    const lowest = top + 2 * ROW_HEIGHT + 8 - this.element.clientHeight;
    this.element.scrollTop = Math.min(Math.max(this.element.scrollTop, lowest), top - ROW_HEIGHT);
    this.element.setAttribute("aria-activedescendant", `row-${position - 1}`);
    this.paint();
  }
}
