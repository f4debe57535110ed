// The source. A transparent text area takes the typing, and lies over coloured lines.

import { ask, isReport } from "./backend.js";
import { explained, fill, html, merged } from "./dom.js";

/** @typedef {[text: string, classes: string][]} Line */
/** @typedef {{name: string, lines: Line[] | null, base?: string, is_editable?: boolean, is_unsaved?: boolean, is_outdated?: boolean}} SourceFile */
/** @typedef {{file: string, line: number, is_error: boolean, message: string, help: string | null}} Problem */
/** @typedef {{version?: number, files: SourceFile[], diagnostics: Problem[], compiles: boolean}} Model */

const LINE_HEIGHT = 20;

/** @param {Line} line */
function textOf(line) {
  return line.map(([text]) => text).join("");
}

/** @type {(one: Line, other: Line) => boolean} */
const haveSameText = (one, other) => textOf(one) === textOf(other);

/** @type {(one: Line, other: Line) => boolean} */
const lookAlike = (one, other) =>
  one.length === other.length && one.every(([text, classes], at) => text === other[at][0] && classes === other[at][1]);

export class Editor {
  /**
   * @param {HTMLElement} parent
   * @param {{model: (model: Model) => void, caret: (line: number, text: string) => void}} listeners
   */
  constructor(parent, listeners) {
    this.listeners = listeners;
    /** @type {Model} */
    this.model = { files: [], diagnostics: [], compiles: false };
    /** @type {Line[]} */
    this.shown = [];
    this.name = "";
    this.base = "";
    /** Whether something has been typed that the server has not answered yet. */
    this.isAhead = false;
    /** Why the latest save has failed, until something is typed. */
    this.failure = "";
    addEventListener("beforeunload", (event) => {
      if (this.isAhead || this.model.files.some((own) => own.is_unsaved)) event.preventDefault();
    });
    this.flush = merged(() => this.send());
    /** @type {HTMLSelectElement} */
    this.chooser = html("select", { class: "grow", "aria-label": "File", change: () => this.open(this.chooser.value) });
    this.state = html("span", { class: "remark", role: "status" });
    this.saver = html("button", { click: () => this.save(), title: "Ctrl+S", hidden: isReport }, "Save");
    this.banner = html("div", { class: "banner", role: "alert" });
    this.lines = html("div", { class: "lines", "aria-hidden": "true" });
    this.area = html("textarea", { "aria-label": "Source text", spellcheck: "false", wrap: "off", autocapitalize: "off" });
    this.area.addEventListener("input", () => this.typed());
    ["click", "keyup"].forEach((name) => this.area.addEventListener(name, () => this.moved()));
    this.scroller = html("div", { class: "scroll" }, html("div", { class: "sheet" }, this.lines, this.area));
    this.problems = html("ul", { class: "problems", "aria-label": "Problems", "aria-live": "polite" });
    fill(parent, html("div", { class: "bar" }, this.chooser, this.state, this.saver), this.banner, this.scroller, this.problems);
  }

  /**
   * Replaces only the lines that differ.
   * @param {Line[]} lines
   * @param {(one: Line, other: Line) => boolean} isSame
   */
  paint(lines, isSame) {
    const [old, most] = [this.shown, Math.min(this.shown.length, lines.length)];
    let [first, kept] = [0, 0];
    while (first < most && isSame(old[first], lines[first])) first += 1;
    while (first + kept < most && isSame(old[old.length - 1 - kept], lines[lines.length - 1 - kept])) kept += 1;
    const [rows, fresh, made] = [[...this.lines.children], lines.slice(first, lines.length - kept), new DocumentFragment()];
    rows.slice(first, old.length - kept).forEach((row) => row.remove());
    fresh.forEach((line) => made.append(html("div", {}, line.map(([text, own]) => (own ? html("span", { class: own }, text) : text)))));
    this.lines.insertBefore(made, rows[old.length - kept] ?? null);
    this.shown = [...old.slice(0, first), ...fresh, ...old.slice(old.length - kept)];
  }

  typed() {
    [this.isAhead, this.failure] = [true, ""];
    this.paint(this.area.value.split("\n").map((text) => [[text, ""]]), haveSameText);
    // Scrolling lays the text out, which the question to the server need not wait for.
    requestAnimationFrame(() => this.area.scrollTo(0, 0));
    this.flush().catch((error) => fill(this.banner, explained(error)));
  }

  /** @param {string} question */
  async submit(question) {
    const text = this.area.value;
    const model = await ask(question, { file: this.name, text, base: this.base });
    this.isAhead = this.area.value !== text;
    this.base = question === "save" ? model.files.find((/** @type {SourceFile} */ own) => own.name === this.name).base : this.base;
    this.take(model);
  }

  async send() {
    if (this.isAhead) await this.submit("edit");
  }

  async save() {
    if (!this.area.readOnly) {
      this.failure = "";
      await this.flush().then(() => this.submit("save")).catch((error) => this.warn((this.failure = explained(error))));
    }
  }

  /** @param {string} text */
  warn(text) {
    const reload = async () => this.take(await ask("discard", { file: this.name }));
    fill(this.banner, `Cannot save: ${text}. `, html("button", { click: reload }, "Drop my changes and reload"));
  }

  /** @param {string} name */
  async open(name) {
    await this.flush();
    [this.name, this.failure] = [name, ""];
    this.take(this.model);
  }

  /** @param {Model} model */
  take(model) {
    if ((model.version ?? 0) < (this.model.version ?? 0)) return;
    const [file, isNew] = [model.files.find((own) => own.name === this.name) ?? model.files[0], model !== this.model];
    [this.model, this.name] = [model, file.name];
    if (!this.isAhead) {
      const lines = file.lines ?? [[["This file is too large to be shown.", "comment"]]];
      const [text, caret] = [lines.map(textOf).join("\n"), this.area.selectionStart];
      if (this.area.value !== text) {
        this.area.value = text;
        this.area.setSelectionRange(caret, caret);
      }
      this.paint(lines, lookAlike);
      this.base = file.base ?? "";
    }
    this.area.readOnly = !file.is_editable || !file.lines;
    this.saver.disabled = !file.is_unsaved;
    fill(this.state, file.is_unsaved && "not saved");
    fill(this.chooser, model.files.map(({ name }) => html("option", { value: name, selected: name === file.name }, name.split(/[/\\]/).pop())));
    fill(this.banner);
    if (file.is_outdated) this.warn("the file has been changed elsewhere");
    else if (file.is_unsaved && this.failure) this.warn(this.failure);
    fill(this.problems, model.diagnostics.map((own) => this.problem(own)));
    if (isNew) this.listeners.model(model);
  }

  /** @param {Problem} problem */
  problem({ file, line, is_error, message, help }) {
    const [badge, place] = [is_error ? "bad" : "unsure", file === this.name ? `line ${line}` : `${file}:${line}`];
    const click = () => this.open(file).then(() => this.select(line, line, true));
    const parts = [html("span", { class: `badge ${badge}` }, place), ` ${message} `, html("span", { class: "remark" }, help)];
    return html("li", {}, html("button", { class: "plain", click }, parts));
  }

  moved() {
    const line = this.area.value.slice(0, this.area.selectionStart).split("\n").length;
    if (this.name === this.model.files[0]?.name) this.listeners.caret(line, textOf(this.shown[line - 1] ?? []));
  }

  /**
   * The first line that has the name as a word, or as an id.
   * @param {string} name
   */
  lineOf(name) {
    const texts = this.shown.map(textOf);
    const declared = texts.findIndex((text) => text.includes(`id="${name}"`));
    return 1 + (declared >= 0 ? declared : texts.findIndex((text) => text.split(/[^\p{L}\p{N}_']+/u).includes(name)));
  }

  /**
   * Marks these lines, and brings them into view.
   * @param {number} first
   * @param {number} last
   * @param {boolean} takesFocus
   */
  select(first, last, takesFocus = false) {
    [...this.lines.children].forEach((row, at) => row.classList.toggle("chosen", first <= at + 1 && at < last));
    if (first < 1) return;
    const [start, top] = [this.shown.slice(0, first - 1).reduce((sum, line) => sum + textOf(line).length + 1, 0), first * LINE_HEIGHT];
    if (document.activeElement !== this.area) this.area.setSelectionRange(start, start);
    if (takesFocus) this.area.focus({ preventScroll: true });
    if (top < this.scroller.scrollTop + LINE_HEIGHT || top > this.scroller.scrollTop + this.scroller.clientHeight - LINE_HEIGHT) {
      this.scroller.scrollTop = top - this.scroller.clientHeight / 3;
    }
  }

  /**
   * Marks the line of an event, if that is in the file that is shown.
   * @param {string | undefined} source
   */
  follow(source) {
    const [, file, line] = /^(.*):(\d+)$/.exec(source ?? "") ?? [];
    const here = file === this.name.split(/[/\\]/).pop() ? Number(line) : 0;
    this.select(here, here);
  }
}
