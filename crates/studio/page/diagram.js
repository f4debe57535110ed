// The view of the model's pictures.

import { remember, setting, visit } from "./address.js";
import { ask, isReport } from "./backend.js";
import { explained, fill, html } from "./dom.js";
import { Picture } from "./picture.js";

/** @typedef {import("./main.js").Studio} DiagramStudio */

export class DiagramView {
  /** @param {DiagramStudio} studio */
  constructor(studio) {
    this.studio = studio;
    this.drawn = "";
    this.picture = new Picture((shape) => this.choose(shape));
    /** @type {HTMLSelectElement} */
    this.chooser = html("select", { "aria-label": "Picture", hidden: isReport, change: () => visit({ view: this.chooser.value, part: null }) });
    /** @type {HTMLInputElement} */
    this.part = html("input", { type: "number", min: 1, placeholder: "all", change: () => visit({ part: this.part.value }) });
    this.fit = html("button", { "aria-pressed": "true", click: () => this.resize(setting("size") === null) }, "Fit");
    this.banner = html("div", { class: "banner", role: "status" });
    const bar = html("div", { class: "bar" }, this.chooser, html("label", { hidden: isReport }, "Part ", this.part), this.fit);
    this.element = html("div", { class: "view" }, bar, this.banner, html("div", { class: "scroll" }, this.picture.element));
  }

  /** @param {boolean} isFull */
  resize(isFull) {
    remember({ size: isFull ? "full" : null });
    this.fit.setAttribute("aria-pressed", String(!isFull));
    this.picture.element.classList.toggle("fitted", !isFull);
  }

  /** @param {SVGElement} shape */
  async choose(shape) {
    const { editor } = this.studio;
    await editor.open(editor.model.files[0].name);
    const first = Number(shape.dataset.first ?? editor.lineOf(shape.dataset.name ?? ""));
    this.picture.mark([shape]);
    editor.select(first, Number(shape.dataset.last ?? first));
  }

  async show() {
    const [{ editor, offers }, view, part] = [this.studio, setting("view"), setting("part")];
    const wanted = JSON.stringify([editor.model.version, view, part]);
    this.resize(setting("size") !== null);
    this.part.value = part ?? "";
    fill(this.chooser, ["", ...offers.views].map((own) => html("option", { value: own, selected: own === view }, own || "overview")));
    if (wanted === this.drawn) return;
    try {
      this.picture.show((await ask("picture", { view, part: part && Number(part) })).svg);
      fill(this.banner);
    } catch (error) {
      fill(this.banner, editor.model.compiles ? explained(error) : "The picture is from before the errors.");
      if (editor.model.compiles) fill(this.picture.element);
    }
    this.picture.element.classList.toggle("outdated", !editor.model.compiles);
    this.drawn = wanted;
  }
}
