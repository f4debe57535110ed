// Times an edit, a drawing and the scrolling of a long trace. Run `cargo build --release` and `npm ci` first.

import { execFileSync } from "node:child_process";
import { join } from "node:path";

process.env.COLLOQUY_BINARY ??= join(import.meta.dirname, "../target/release/colloquy");
const { binary, folderWith, launch, serve } = await import("../crates/studio/tests/harness.js");

const ROUNDS = 21;
const browser = await launch();

/**
 * @param {string} what
 * @param {number[]} milliseconds
 */
function report(what, milliseconds) {
  const sorted = milliseconds.toSorted((one, other) => one - other);
  console.log(`| ${what} | ${sorted[sorted.length >> 1].toFixed(0)} | ${Math.max(...sorted).toFixed(0)} |`);
}

/**
 * @param {Record<string, string>} files
 * @param {string[]} flags
 * @param {(page: import("playwright-core").Page) => Promise<void>} work
 */
async function inStudio(files, flags, work) {
  const [{ url, stop }, page] = [await serve(folderWith([], files), flags), await browser.newPage()];
  await page.goto(url).then(() => work(page)).finally(() => page.close().then(stop));
}

/** @param {number} n */
function protocolAndAgent(n) {
  return `protocol Ask${n} {
  role Client, Server
  Client -> Server: ask(n: 1..3)
  choice { Server -> Client: tell(n) } or { Server -> Client: refuse }
}

agent Server${n} plays Ask${n}.Server {
  belief served: 1..3
  plan serve on talk: Ask${n}.ask(n) {
    if served(n) {
      talk.send refuse
    } else {
      add served(n)
      talk.send tell(n)
    }
  }
}

system Office${n} { server = Server${n} }

`;
}

/** @param {import("playwright-core").Page} page */
async function edit(page) {
  await page.locator(".picture .row").first().waitFor();
  const times = [];
  for (let round = 0; round < ROUNDS; round += 1) {
    const untilShown = (/** @type {HTMLTextAreaElement} */ area, /** @type {string} */ name) => {
      const at = area.value.indexOf("talk.send tell(", area.value.length / 2) + "talk.send tell(".length;
      area.focus();
      area.setSelectionRange(at, area.value.indexOf(")", at));
      const [started, problems] = [performance.now(), document.querySelectorAll(".problems")[0]];
      document.execCommand("insertText", false, name);
      return new Promise((done) => {
        const observer = new MutationObserver(() => problems.textContent?.includes(name) && done(performance.now() - started));
        observer.observe(problems, { childList: true });
      });
    };
    times.push(await page.getByLabel("Source text").evaluate(untilShown, `unknown${round}x`));
    await page.waitForTimeout(200);
  }
  report("From an edit among 1,000 lines to its error", times);
}

/** @param {import("playwright-core").Page} page */
async function scroll(page) {
  const lanes = page.locator(".view:not([hidden]) .lanes");
  await page.getByText("of 100000").waitFor();
  await lanes.evaluate((own) => own.scrollTo(0, 1000));
  await page.getByText("more rows").click();
  const frames = await lanes.evaluate(async (own) => {
    const times = [];
    for (let frame = 0, before = performance.now(); frame <= 300; frame += 1) {
      own.scrollTo(0, (own.scrollHeight * frame) / 300);
      await new Promise(requestAnimationFrame);
      times.push(performance.now() - before);
      before = performance.now();
    }
    return times;
  });
  report("A frame, scrolling through 100,000 events", frames);
}

function draw() {
  const step = (/** @type {number} */ n) => `tr t${n} p${n} p${(n * 7 + 3) % 250} -> p${(n + 1) % 250}\n`;
  const cwd = folderWith([], { "m.net": Array.from({ length: 250 }, (_, n) => step(n)).join("") });
  const once = () => {
    const started = performance.now();
    execFileSync(binary, ["draw", "m.net", "-o", "m.svg"], { cwd });
    return performance.now() - started;
  };
  report("Drawing a net of 500 nodes", Array.from({ length: ROUNDS }, once));
}

console.log("| Milliseconds | Median | Worst |\n|---|--:|--:|");
await inStudio({ "m.cq": Array.from({ length: 50 }, (_, n) => protocolAndAgent(n)).join("") }, ["m.cq"], edit);
draw();
const trace = '{"kind":"fire","transition":"go"}\n{"kind":"fire","transition":"back"}\n'.repeat(50_000);
await inStudio({ "m.net": "pl p (1) tr go p -> q tr back q -> p", "t.jsonl": trace }, ["m.net", "--trace", "t.jsonl"], scroll);
await browser.close();
