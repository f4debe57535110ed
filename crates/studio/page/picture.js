// A picture that the binary has drawn, with shapes that can be chosen by mouse or keyboard.

import { fill, html } from "./dom.js";

export class Picture {
  /** @param {(shape: SVGElement) => void} choose */
  constructor(choose) {
    /** @param {Event} event */
    const take = (event) => {
      const shape = event.target instanceof Element && event.target.closest("[tabindex]");
      if (shape instanceof SVGElement) choose(shape);
    };
    this.element = html("div", { class: "picture fitted", click: take });
    this.element.addEventListener("keydown", (event) => {
      const all = this.shapes();
      const [at, move] = [all.findIndex((own) => own === event.target), { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key]];
      if (event.key === "Enter" || event.key === " ") take(event);
      else if (move) all[at + move]?.focus();
      else return;
      event.preventDefault();
    });
  }

  shapes() {
    return [...this.element.querySelectorAll("[data-first], [data-name]")].filter((own) => own instanceof SVGElement);
  }

  /**
   * The binary has escaped all of the model's text in it.
   * @param {string} text
   */
  show(text) {
    fill(this.element, document.importNode(new DOMParser().parseFromString(text, "image/svg+xml").documentElement, true));
    this.shapes().forEach((shape, at) => {
      shape.setAttribute("tabindex", at === 0 ? "0" : "-1");
      shape.setAttribute("role", "button");
      shape.setAttribute("pointer-events", "bounding-box");
    });
  }

  /** @param {SVGElement[]} chosen */
  mark(chosen) {
    this.shapes().forEach((shape) => shape.classList.toggle("chosen", chosen.includes(shape)));
  }

  /**
   * Marks the smallest shapes that stand for the line.
   * @param {number} line
   * @param {string} text
   */
  markLine(line, text) {
    const words = text.split(/[^\p{L}\p{N}_']+/u);
    /** @param {SVGElement} shape */
    const size = ({ dataset: { first, last, name = "" } }) => {
      if (first === undefined) return words.includes(name) || text.includes(`"${name}"`) ? 0 : Infinity;
      return Number(first) <= line && line <= Number(last) ? Number(last) - Number(first) : Infinity;
    };
    const least = Math.min(...this.shapes().map(size));
    const chosen = this.shapes().filter((shape) => least < Infinity && size(shape) === least);
    this.mark(chosen);
    chosen[0]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /**
   * Puts a marking on a net.
   * @param {{tokens: Record<string, number>, enabled: string[]}} now
   * @param {Record<string, number>} before
   */
  play({ tokens, enabled }, before) {
    const [held, earlier, ready] = [new Map(Object.entries(tokens)), new Map(Object.entries(before)), new Set(enabled)];
    for (const shape of this.shapes()) {
      const [name, label] = [shape.dataset.name ?? "", shape.querySelector(".tokens")];
      const count = held.get(name) ?? 0;
      if (label) label.textContent = count <= 3 ? "●".repeat(count) : String(count);
      shape.classList.toggle("touched", label !== null && count !== (earlier.get(name) ?? 0));
      shape.classList.toggle("enabled", shape.classList.contains("step") && ready.has(name));
    }
  }
}
