// What holds after a step, with what that step has changed.

import { html, section, svg } from "./dom.js";

/** @typedef {{who: string, whom: string[], text: string}} Wait */
/** @typedef {{name: string, standing: keyof typeof STANDINGS, details: string[]}} Status */
/**
 * @typedef {object} Scene
 * @property {Record<string, string>} state
 * @property {Record<string, number>} tokens
 * @property {string[]} enabled
 * @property {Record<string, Record<string, string[]>>} agents
 * @property {Wait[]} waits
 * @property {Status[]} properties
 * @property {string | null} refusal
 */

const STANDINGS = {
  fine: ["fine so far", "good"],
  violated: ["violated here", "bad"],
  reached: ["reached here", "good"],
  not_yet: ["not reached here", ""],
  open: ["depends on what follows", ""],
  by_this_run: ["violated by this run", "bad"],
};
const MOST_DRAWN = 16;

/**
 * @param {string[]} now
 * @param {string[]} before
 */
function compared(now, before) {
  const gone = before.filter((text) => !now.includes(text)).map((text) => html("li", {}, html("del", { class: "gone" }, text)));
  return html("ul", { class: "code" }, now.map((text) => html("li", {}, before.includes(text) ? text : html("ins", { class: "changed" }, text))), gone);
}

/** @param {Scene} scene */
function entries({ state }) {
  return Object.entries(state).map(([name, held]) => `${name}: ${held}`);
}

/**
 * Those who wait stand in a ring, with an arrow to each whom they wait for.
 * @param {Wait[]} waits
 */
function ring(waits) {
  const names = [...new Set(waits.flatMap(({ who, whom }) => (whom.length ? [who, ...whom] : [])))];
  if (names.length === 0 || names.length > MOST_DRAWN) return null;
  const down = names.length > 2 ? 22 + 9 * names.length : 0;
  const places = new Map(names.map((name, at) => {
    const angle = Math.PI * (1 + (2 * at) / names.length);
    return [name, { x: 135 * Math.cos(angle), y: down * Math.sin(angle), half: Math.min(name.length, 16) * 3.7 + 8 }];
  }));
  const arrows = waits.flatMap(({ who, whom }) => whom.filter((other) => other !== who).flatMap((other) => {
    const [from, to] = [places.get(who), places.get(other)];
    if (!from || !to) return [];
    const [right, below] = [to.x - from.x, to.y - from.y];
    const [angle, length] = [Math.atan2(below, right), Math.hypot(right, below)];
    const inside = (/** @type {number} */ half) => 4 + length / Math.max(Math.abs(right) / half, Math.abs(below) / 12);
    const d = `M${inside(from.half)} -4H${length - inside(to.half)}m-7 -4l7 4l-7 4`;
    return [svg("path", { d, transform: `translate(${from.x} ${from.y}) rotate(${(angle * 180) / Math.PI})` })];
  }));
  const boxes = [...places].flatMap(([name, { x, y, half }]) => [
    svg("rect", { x: x - half, y: y - 11, width: 2 * half, height: 22, rx: 4 }),
    svg("text", { x, y: y + 4 }, name.length > 16 ? `…${name.slice(-15)}` : name),
  ]);
  return svg("svg", { class: "waits", "aria-hidden": "true", width: 410, viewBox: `-205 ${-down - 16} 410 ${2 * down + 32}` }, arrows, boxes);
}

/**
 * @param {Scene} scene
 * @param {Scene} before
 */
function inspector(scene, before) {
  const earlier = new Map(Object.entries(before.agents));
  return Object.entries(scene.agents).map(([name, lists]) => {
    const parts = Object.entries(lists).flatMap(([heading, now]) => {
      const old = earlier.get(name)?.[heading] ?? [];
      return now.length + old.length > 0 ? [html("h4", {}, heading), compared(now, heading === "situation" && old.join() !== now.join() ? [] : old)] : [];
    });
    return html("article", { class: "agent-card", "aria-label": name }, html("h3", {}, name), parts.length ? parts : html("p", { class: "remark" }, "idle"));
  });
}

/**
 * @param {Scene} scene
 * @param {Scene} before
 * @param {string | null} broken The check that the run has just been seen to break.
 */
export function sceneParts(scene, before, broken) {
  const status = (/** @type {Status} */ { name, standing, details }) => {
    const [text, kind] = STANDINGS[name === broken && standing !== "violated" ? "by_this_run" : standing];
    return html("li", { "aria-label": name }, `${name} `, html("span", { class: `badge ${kind}` }, text), details.map((own) => html("p", { class: "code remark" }, own)));
  };
  const [agents, held] = [inspector(scene, before), entries(scene)];
  const emptied = entries(before).filter((text, at) => held.includes(text) || !Object.hasOwn(scene.state, Object.keys(before.state)[at]));
  const minds = agents.length > 0 && section("Agents", html("div", { class: "agents" }, agents));
  if (minds) minds.className = "wide";
  return [
    scene.properties.length > 0 && section("Properties", html("ul", {}, scene.properties.map(status))),
    held.length + emptied.length > 0 && section("State", compared(held, emptied)),
    scene.waits.length > 0 && section("Who waits for whom", ring(scene.waits), html("ul", {}, scene.waits.map(({ text }) => html("li", {}, text)))),
    minds,
  ];
}
