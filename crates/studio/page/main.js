// Puts the page together, and keeps it up to date with the server and the address.

import { addressWith, setting, visit } from "./address.js";
import { ask, isReport } from "./backend.js";
import { CheckView } from "./checks.js";
import { DiagramView } from "./diagram.js";
import { byId, explained, fill, html, merged } from "./dom.js";
import { Editor } from "./editor.js";
import { LogView } from "./log.js";
import { TourView } from "./tour.js";

/** @typedef {{version: number, check?: import("./checks.js").Check | null, log: number | null, has_trace?: boolean}} News */

const TITLES = { diagram: "Diagram", check: "Check", steps: "Steps", log: "Log" };
const POLL_MILLISECONDS = 300;

export class Studio {
  constructor() {
    /** @type {News} */
    this.news = { version: 0, check: null, log: null };
    /** @type {{views: string[], playable: (string | null)[], can_run: boolean}} */
    this.offers = { views: [], playable: [], can_run: false };
    this.offered = -1;
    /** How many checks this page has started. */
    this.checks = 0;
    this.refresh = merged(() => this.show().catch((error) => fill(byId("trouble"), explained(error))));
    this.editor = new Editor(byId("source"), { model: () => this.refresh(), caret: (line, text) => this.views.diagram.picture.markLine(line, text) });
    this.views = { diagram: new DiagramView(this), check: new CheckView(this), steps: new TourView(this), log: new LogView(this) };
    this.tabs = Object.entries(TITLES).map(([tab, title]) => html("a", { "data-tab": tab }, title));
    fill(byId("tabs"), this.tabs);
    fill(byId("panel"), Object.values(this.views).map((view) => view.element));
    byId("toggle").addEventListener("click", () => visit({ source: setting("source") ? null : "hidden" }));
    // The address may have changed since the link was made.
    this.tabs.forEach((link) => link.addEventListener("click", () => (link.href = addressWith({ tab: link.dataset.tab }))));
    addEventListener("hashchange", this.refresh);
    addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (isReport || !(event.ctrlKey || event.metaKey) || !["s", "Enter"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "s") {
      this.editor.save();
    } else {
      visit({ tab: "check" });
      this.views.check.start();
    }
  }

  async show() {
    const [{ model }, { check, log, has_trace }, isHidden] = [this.editor, this.news, setting("source") !== null];
    if (model.files.length === 0) return;
    const usual = log !== null ? "log" : has_trace ? "steps" : isReport ? "check" : "diagram";
    const tab = /** @type {keyof typeof TITLES} */ (Object.keys(TITLES).find((own) => own === setting("tab")) ?? usual);
    document.title = `${model.files[0].name.split(/[/\\]/).pop()} · Colloquy`;
    byId("source").hidden = isHidden;
    byId("toggle").setAttribute("aria-pressed", String(!isHidden));
    for (const link of this.tabs) {
      const own = link.dataset.tab;
      [link.href, link.ariaCurrent] = [addressWith({ tab: own }), own === tab ? "page" : null];
      link.hidden = isReport && own !== "diagram" && (own === "log") === Boolean(check);
    }
    Object.entries(this.views).forEach(([own, view]) => (view.element.hidden = own !== tab));
    if (model.compiles && this.offered !== (model.version ?? 0)) {
      [this.offered, this.offers] = [model.version ?? 0, await ask("offers").catch(() => this.offers)];
    }
    await this.views[tab].show();
  }

  /** @param {News} news */
  hear(news) {
    this.news = news;
    return this.refresh();
  }

  async poll() {
    try {
      const news = await ask("news");
      if (this.editor.model.files.length === 0 || news.version > (this.editor.model.version ?? 0)) {
        const model = await ask("model");
        this.news = news;
        this.editor.take(model);
      }
      fill(byId("trouble"));
      this.hear(news);
    } catch (error) {
      fill(byId("trouble"), explained(error));
    }
    if (!isReport) setTimeout(() => this.poll(), POLL_MILLISECONDS);
  }
}

new Studio().poll();
