// The view that steps through a counterexample or a run, and plays the token game.

import { remember, setting, visit } from "./address.js";
import { ask, isReport } from "./backend.js";
import { explained, fill, html, merged, refill } from "./dom.js";
import { Lanes } from "./lanes.js";
import { Picture } from "./picture.js";
import { sceneParts } from "./scene.js";

/** @typedef {import("./main.js").Studio} TourStudio */
/** @typedef {{origin: string, number: number, protocol: string | null, cut: number | null, moves: number[]}} Key */
/** @typedef {{who: string | null, text: string, transition: string | null}} Choice */
/** @typedef {{steps: number, loop_from: number | null, is_growing: boolean, notes: string[], breaks: string | null}} Overview */

export class TourView {
  /** @param {TourStudio} studio */
  constructor(studio) {
    this.studio = studio;
    /** @type {Key | null} */
    this.key = null;
    /** @type {Overview} */
    this.overview = { steps: 0, loop_from: null, is_growing: false, notes: [], breaks: null };
    /** @type {Choice[]} */
    this.choices = [];
    [this.loaded, this.netVersion] = ["", -1];
    this.lanes = new Lanes((position) => this.move(position));
    this.net = new Picture((shape) => this.play(this.choices.findIndex((own) => own.transition === shape.dataset.name)));
    this.showScene = merged(() => this.loadScene().catch((error) => fill(this.scene, html("p", { class: "remark" }, explained(error)))));
    /** @type {HTMLSelectElement} */
    this.chooser = html("select", { "aria-label": "Run", change: () => visit({ ...JSON.parse(this.chooser.value), step: null, cut: null, moves: null }) });
    /** @type {HTMLInputElement} */
    this.seed = html("input", { type: "number", min: 0, change: () => visit({ number: this.seed.value, step: null, cut: null, moves: null }) });
    this.seedLabel = html("label", {}, "Seed ", this.seed);
    /** @type {HTMLInputElement} */
    this.slider = html("input", { type: "range", min: 0, "aria-label": "Step", input: () => this.move(Number(this.slider.value)) });
    this.counter = html("span", { class: "remark", role: "status" });
    this.stopper = html("button", { click: () => ask("stop", { key: this.key }) }, "Stop");
    this.brancher = html("button", { click: () => this.branch() }, "Play from here");
    this.banner = html("div", { class: "banner", role: "status" });
    this.scene = html("div", { class: "scroll padded scene" });
    /** @type {[string, string, number][]} */
    const moves = [["To the start", "|◀", -Infinity], ["Back", "◀", -1], ["Forwards", "▶", 1], ["To the end", "▶|", Infinity]];
    const buttons = moves.map(([title, sign, move]) => html("button", { title, "aria-label": title, click: () => this.move(this.lanes.position + move) }, sign));
    const bar = html("div", { class: "bar" }, this.chooser, this.seedLabel, buttons, this.slider, this.counter, this.stopper, this.brancher);
    this.element = html("div", { class: "view" }, bar, this.banner, this.lanes.element, this.scene);
  }

  /** @returns {[string, {origin: string, number: number | null, protocol: string | null}][]} */
  runs() {
    const { news, offers } = this.studio;
    /** @type {ReturnType<TourView["runs"]>} */
    const all = [];
    /** @type {(title: string, origin: string, protocol?: string | null, number?: number | null) => void} */
    const add = (title, origin, protocol = null, number = null) => void all.push([title, { origin, number, protocol }]);
    news.check?.results?.forEach(({ name, verdict, steps }, number) => {
      if (steps !== null) add(`${verdict === "violated" ? "Counterexample to" : "Witness of"} ${name}`, "check", null, number);
    });
    if (news.has_trace) add("The trace file", "trace");
    offers.playable.forEach((protocol) => add(`Play ${protocol ?? (offers.can_run ? "the system" : "the net")}`, "game", protocol));
    offers.playable.forEach((protocol) => offers.can_run && add(`Simulate ${protocol ?? "the system"}`, "simulation", protocol));
    if (offers.can_run && offers.playable.includes(null)) add("Run the system live", "live");
    return all;
  }

  /** @returns {Key | null} */
  wanted() {
    const [origin, cut, first] = [setting("origin"), setting("cut"), this.runs()[0]?.[1]];
    if (!origin && !first) return null;
    if (!origin) return (remember(first), this.wanted());
    const moves = setting("moves")?.split(".").map(Number) ?? [];
    return { origin, number: Number(setting("number")), protocol: setting("protocol"), cut: cut === null ? null : Number(cut), moves };
  }

  isPlaying() {
    return this.key !== null && (this.key.origin === "game" || this.key.cut !== null);
  }

  /** @param {number} position */
  stepAt(position) {
    return position >= this.lanes.rows.length && position > 0 ? this.overview.steps : (this.lanes.rows[position - 1]?.step ?? 0);
  }

  /** Whether it stays at the run's end unless the address names a step. */
  followsEnd() {
    return this.isPlaying() || this.overview.is_growing || this.key?.origin === "live";
  }

  /**
   * While another run is on its way, a move in this one would put its step into that one's address.
   * @param {number} position
   */
  move(position) {
    if (JSON.stringify(this.wanted()) === JSON.stringify(this.key)) this.goTo(position);
  }

  /** @param {number} wanted */
  goTo(wanted) {
    const position = Math.max(0, Math.min(this.lanes.rows.length, wanted));
    this.lanes.goTo(position);
    [this.slider.max, this.slider.value] = [String(this.lanes.rows.length), String(position)];
    fill(this.counter, `Step ${this.isAtEnd() ? this.overview.steps : this.stepAt(position)} of ${this.overview.steps}`);
    remember({ step: this.followsEnd() && this.isAtEnd() ? null : this.stepAt(position) });
    this.studio.editor.follow(this.lanes.rows[position - 1]?.source);
    return this.showScene();
  }

  isAtEnd() {
    return this.lanes.position === this.lanes.rows.length;
  }

  branch() {
    visit({ cut: this.stepAt(this.lanes.position), moves: null, step: null });
  }

  /** @param {number} choice */
  play(choice) {
    if (this.key && this.choices[choice]) {
      // Until the next scene is there, the buttons are those of this one.
      [this.choices, this.scene.ariaBusy] = [[], "true"];
      visit({ moves: [...this.key.moves, choice].join("."), step: null });
    }
  }

  game() {
    const moves = this.key?.moves ?? [];
    const buttons = this.choices.map(({ who, text }, at) => html("li", {}, html("button", { class: "plain", click: () => this.play(at) }, who && html("b", {}, `${who} `), text)));
    return html(
      "section",
      { class: "game" },
      html("h2", {}, "Choose the next step"),
      buttons.length ? html("ul", { class: "choices" }, buttons) : html("p", {}, "Nothing can move."),
      html(
        "p",
        {},
        html("button", { disabled: buttons.length === 0, click: () => this.play(Math.floor(Math.random() * buttons.length)) }, "Any step"),
        " ",
        html("button", { disabled: moves.length === 0, click: () => visit({ moves: moves.slice(0, -1).join("."), step: null }) }, "Take back"),
      ),
    );
  }

  /** A net file's own picture, unless it is too large to be drawn whole. */
  async netPicture() {
    const { model } = this.studio.editor;
    if (/\.cq$|^std::/i.test(model.files[0].name)) return null;
    if (this.netVersion !== (model.version ?? 0)) {
      await ask("picture").then((own) => this.net.show(own.svg), () => fill(this.net.element));
      this.netVersion = model.version ?? 0;
    }
    return this.net.element.querySelector(".tokens") && html("section", { class: "wide" }, this.net.element);
  }

  async loadScene() {
    const [key, overview, { position }, isAtEnd] = [this.key, this.overview, this.lanes, this.isAtEnd()];
    if (!key) return;
    const earlier = ask("scene", { key, step: this.stepAt(Math.max(0, position - 1)) }).catch(() => null);
    const scene = await earlier.then(() => ask("scene", { key, step: isAtEnd ? overview.steps : this.stepAt(position) }));
    const [before, net, isChoosing] = [(await earlier) ?? scene, await this.netPicture(), this.isPlaying() && isAtEnd];
    const choices = isChoosing ? await ask("choices", { key }) : [];
    if (key !== this.key) return;
    const notes = [scene.refusal, ...(isAtEnd ? overview.notes : [])].filter(Boolean);
    [this.choices, this.scene.ariaBusy] = [choices, null];
    this.net.play(scene, before.tokens);
    const [ending, focused] = [notes.length > 0 && html("section", { class: "wide" }, notes.map((text) => html("p", {}, text))), document.activeElement];
    const [properties, ...others] = sceneParts(scene, before, isAtEnd ? overview.breaks : null);
    refill(this.scene, ending, isChoosing && this.game(), properties, net, others);
    if (focused instanceof SVGElement) focused.focus({ preventScroll: true });
  }

  /**
   * @param {Key} key
   * @param {boolean} isSame
   */
  async load(key, isSame) {
    const known = isSame ? this.lanes.rows : [];
    const { rows, ...overview } = await ask("tour", { key, known: known.length });
    const hasChanged = !isSame || overview.steps !== this.overview.steps || overview.is_growing !== this.overview.is_growing;
    [this.key, this.overview] = [isSame ? this.key : key, overview];
    this.lanes.isUnfolded &&= isSame;
    if (hasChanged) this.lanes.show(known.concat(rows), overview.loop_from, overview.steps);
    return hasChanged;
  }

  async show() {
    const [key, { news, editor, checks }] = [this.wanted(), this.studio];
    const isChosen = (/** @type {ReturnType<TourView["runs"]>[0][1]} */ own) => own.origin === key?.origin && own.protocol === key.protocol && (own.origin !== "check" || own.number === key.number);
    const options = this.runs().map(([title, own]) => html("option", { value: JSON.stringify(own), selected: isChosen(own) }, title));
    if (options.map((own) => own.outerHTML).join("") !== this.chooser.innerHTML) fill(this.chooser, options);
    [this.seedLabel.hidden, this.seed.defaultValue] = [key?.origin !== "simulation", String(key?.number)];
    if (key?.origin === "check" && !news.check?.results && !news.check?.error) {
      fill(this.banner, "Checking…");
      return news.check ? undefined : this.studio.views.check.start();
    }
    const loading = JSON.stringify([key, key?.origin === "check" ? checks : key?.origin === "live" || editor.model.version]);
    try {
      if (!key) throw new Error("There is no run to show.");
      const isSame = loading === this.loaded;
      const hasChanged = (!isSame || this.overview.is_growing) && (await this.load(key, isSame));
      const [step, { rows }] = [setting("step"), this.lanes];
      const usual = this.followsEnd() ? rows.length : 0;
      const position = step === null ? usual : rows.findLastIndex((row) => row.step <= Number(step)) + 1;
      this.loaded = loading;
      fill(this.banner, key.origin === "check" && (news.check?.version ?? 0) < (editor.model.version ?? 0) && "The source has changed since this check.");
      if (hasChanged || (step !== null && Number(step) !== this.stepAt(this.lanes.position))) await this.goTo(position);
    } catch (error) {
      [this.key, this.loaded] = [null, ""];
      this.lanes.show([]);
      fill(this.scene);
      fill(this.banner, explained(error));
    }
    this.stopper.hidden = key?.origin !== "live" || !this.overview.is_growing;
    this.brancher.hidden = isReport || !this.key || this.isPlaying() || key?.origin === "live";
  }
}
