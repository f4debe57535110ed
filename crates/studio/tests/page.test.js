// The page, as a user meets it. With SCREENSHOTS set to a folder, it leaves a picture of each view there, light and dark.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { appendFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { binary, folderWith, launch, root, serve } from "./harness.js";

const browser = await launch();
after(() => browser.close());

const FAULTY = "contract_net_faulty.cq";
const repaired = readFileSync(join(root, "examples/protocols/contract_net.cq"), "utf8");

async function visit(t, url) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 860 } });
  const errors = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", () => errors.push("a script has run"));
  page.on("request", (own) => own.url().startsWith(url.split("#")[0]) || errors.push(`asks ${own.url()}`));
  t.after(() => page.close().then(() => assert.deepEqual(errors, [])));
  await page.goto(url);
  return page;
}

async function studio(t, folder, flags, hash = "") {
  const { url, stop } = await serve(folder, flags);
  const page = await visit(t, url + hash);
  t.after(stop);
  return page;
}

async function shoot(page, name) {
  for (const colorScheme of process.env.SCREENSHOTS ? ["dark", "light"] : []) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
  }
}

const shown = (page, text) => page.getByText(text).locator("visible=true").first().waitFor();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const choose = (page, hasText) => page.locator(".scene:not([aria-busy]) .choices button", { hasText }).first().click();
const source = (page) => page.getByLabel("Source text");
const verdict = (page, name, text) => page.getByRole("article", { name }).getByText(text, { exact: true }).waitFor();
const standing = (page, name, text) => page.getByRole("listitem", { name }).getByText(text).waitFor();

test("the faulty Contract Net is checked, stepped through, repaired and saved", async (t) => {
  const folder = folderWith([`protocols/${FAULTY}`]);
  const page = await studio(t, folder, [FAULTY]);
  await page.locator(".picture .row", { hasText: "cfp" }).click();
  assert.match(await page.locator(".lines .chosen").textContent(), /Manager -> Bidder: cfp/);
  await shoot(page, "diagram");
  await page.getByRole("link", { name: "Check" }).click();
  await press(page, "Check");
  await verdict(page, "no_orphans", "violated");
  await shown(page, "assumes: a timeout may fire at any moment");
  await shoot(page, "check");
  await page.getByRole("article", { name: "no_orphans" }).getByRole("link").click();
  await standing(page, "no_orphans", "fine so far");
  await press(page, "To the end");
  await standing(page, "no_orphans", "violated here");
  await shown(page, "likely cure");
  await page.locator("ins", { hasText: "[propose(bid = 1)]" }).waitFor();
  await shoot(page, "steps");
  await press(page, "Back");
  await standing(page, "no_orphans", "fine so far");
  await page.reload();
  await shown(page, "Step 6 of 7");

  await source(page).fill(repaired.replace("late propose", "late propoze"));
  await page.getByLabel("Problems").getByText("line 10").waitFor();
  await shoot(page, "error");
  await source(page).fill(repaired);
  await source(page).press("Control+Enter");
  await verdict(page, "no_orphans", "holds");
  await source(page).press("Control+s");
  await page.getByText("not saved").waitFor({ state: "hidden" });
  assert.equal(readFileSync(join(folder, FAULTY), "utf8"), repaired);
});

test("the page works from the keyboard", async (t) => {
  const page = await studio(t, folderWith([`protocols/${FAULTY}`]), [FAULTY]);
  const reach = async (selector) => {
    await page.locator(selector).first().waitFor();
    for (let presses = 0; !(await page.evaluate((own) => document.activeElement.matches(own), selector)); presses += 1) {
      assert.ok(presses < 60, `Tab never comes to ${selector}`);
      await page.keyboard.press("Tab");
    }
  };
  await reach(".picture .row");
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.match(await page.locator(".lines .chosen").textContent(), /propose/);
  await reach("textarea");
  for (const key of ["ArrowUp", "ArrowUp"]) await page.keyboard.press(key);
  await page.locator(".picture .chosen", { hasText: "cfp" }).waitFor();
  await page.keyboard.press("Control+Enter");
  await reach(".result a");
  await page.keyboard.press("Enter");
  await shown(page, "Step 0 of 7");
  await reach(".view:not([hidden]) .lanes");
  await page.keyboard.press("End");
  await standing(page, "no_orphans", "violated here");
});

test("another editor's save is taken up, and is never overwritten", async (t) => {
  const folder = folderWith([], { "m.cq": "\ufeffprotocol P { role A, B; A -> B: first }\r\n" });
  const [page, file] = [await studio(t, folder, ["m.cq"]), join(folder, "m.cq")];
  await page.locator(".picture", { hasText: "first" }).waitFor();
  await source(page).fill("protocol P { role A, B; A -> B: second }\n");
  await press(page, "Save");
  await page.getByText("not saved").waitFor({ state: "hidden" });
  assert.equal(readFileSync(file, "utf8"), "\ufeffprotocol P { role A, B; A -> B: second }\r\n");
  writeFileSync(file, "protocol P { role A, B; A -> B: third }\n");
  await page.locator(".picture", { hasText: "third" }).waitFor();
  await source(page).fill("protocol P { role A, B; A -> B: mine }\n");
  await shown(page, "not saved");
  writeFileSync(file, "protocol P { role A, B; A -> B: theirs }\n");
  await press(page, "Save");
  await shown(page, "changed elsewhere");
  assert.match(readFileSync(file, "utf8"), /theirs/);
  await press(page, "Drop my changes and reload");
  await page.locator(".picture", { hasText: "theirs" }).waitFor();
});

test("a save that fails says so for as long as the text is not saved", async (t) => {
  const folder = folderWith([], { "m.cq": "protocol P { role A, B; A -> B: first }\n" });
  const page = await studio(t, folder, ["m.cq"]);
  const holdsBack = () => page.evaluate(() => !globalThis.dispatchEvent(new Event("beforeunload", { cancelable: true })));
  await page.locator(".picture", { hasText: "first" }).waitFor();
  assert.equal(await holdsBack(), false);
  await source(page).fill("protocol P { role A, B; A -> B: second }\n");
  rmSync(join(folder, "m.cq"));
  await press(page, "Save");
  await page.locator(".picture", { hasText: "second" }).waitFor();
  await page.waitForTimeout(600);
  await shown(page, "Cannot save: m.cq");
  assert.equal(await holdsBack(), true);
});

test("a net is played by its picture, and a loop is shown as one", async (t) => {
  const page = await studio(t, folderWith(["nets/two_locks.net"]), ["two_locks.net"], "#tab=steps&origin=game");
  await page.locator(".scene .enabled", { hasText: "ann_takes_left" }).click();
  await shown(page, "Step 1 of 1");
  await shoot(page, "net");
  await choose(page, "bob_takes_right");
  await standing(page, "no_deadlock", "violated here");
  await press(page, "Take back");
  await standing(page, "no_deadlock", "fine so far");
  await page.getByRole("link", { name: "Check" }).click();
  await page.getByLabel("Formula").fill("F (deadlock || bob_works)");
  await page.getByLabel("Formula").press("Enter");
  await page.getByRole("link", { name: "Step through" }).click();
  await shown(page, "then again from step 1, for ever");
  await press(page, "Forwards");
  await press(page, "Play from here");
  await choose(page, "bob_takes_right");
  await shown(page, "Nothing can move.");
});

test("a protocol's commitments can be played", async (t) => {
  const page = await studio(t, folderWith(["commitments/netbill.cq"]), ["netbill.cq"], "#tab=steps");
  await page.getByRole("button", { name: "sends quote" }).click();
  await page.getByRole("article", { name: "Merchant" }).locator("ins", { hasText: "delivered" }).waitFor();
  await shoot(page, "commitments");
});

test("agents are inspected in a game, a simulation and a live run", { timeout: 120_000 }, async (t) => {
  const page = await studio(t, folderWith(["agents/contract_net.cq"]), ["contract_net.cq"], "#tab=steps&origin=game");
  const manager = page.getByRole("article", { name: "manager" });
  while ((await page.getByText("manager waits for bidders").count()) === 0) {
    await choose(page, /^manager/);
    await page.locator(".scene:not([aria-busy])").waitFor();
  }
  await manager.getByText("tender for delegate").waitFor();
  await page.getByRole("article", { name: "bidders[0]" }).getByText("cfp from manager").waitFor();
  await shoot(page, "agents");
  for (const label of ["Simulate the system", "Run the system live"]) {
    await press(page, "To the start");
    await shown(page, "Step 0 of");
    await page.getByText("The run has finished.").waitFor({ state: "hidden" });
    await page.getByLabel("Run", { exact: true }).selectOption({ label });
    while ((await page.getByText("The run has finished.").count()) === 0) await press(page, "To the end");
    await manager.getByText(/outcome\(/).waitFor();
  }
  await shoot(page, "live");
});

test("a live run is followed to its end, and stays there", async (t) => {
  const slow = "system S { var n = 0; transition { when n == 0; n = 1; after 1s; n = 2 } }";
  const page = await studio(t, folderWith([], { "m.cq": slow }), ["m.cq"], "#tab=steps&origin=live");
  await shown(page, /^The run has/);
  await page.getByRole("button", { name: "Stop", exact: true }).waitFor({ state: "hidden" });
  assert.match(await page.getByText(/^Step \d+ of/).textContent(), /^Step ([1-9]\d*) of \1$/);
});

test("a check can be cancelled", async (t) => {
  const endless = "system S { var a = 0; var b = 0; transition { a = (a * 31 + b) % 1000003 }; transition { b = (b * 17 + a + 1) % 1000003 } }";
  const page = await studio(t, folderWith([], { "m.cq": endless }), ["m.cq"], "#tab=check");
  await press(page, "Check");
  await shown(page, /Checking: [\d,]+ states/);
  await press(page, "Cancel");
  await shown(page, "the search was interrupted");
});

test("a long trace folds, and only its rows in view exist", async (t) => {
  const folder = folderWith([], { "m.net": "pl p (1) tr go p -> p", "t.jsonl": '{"kind":"fire","transition":"go"}\n'.repeat(20_000) });
  const page = await studio(t, folder, ["m.net", "--trace", "t.jsonl"], "#step=0");
  await shown(page, "Step 0 of 20000");
  await page.locator(".view:not([hidden]) .lanes").evaluate((own) => own.scrollTo(0, 1000));
  await page.getByText("19,920 more rows").click();
  await page.locator(".view:not([hidden]) .lanes").evaluate((own) => own.scrollTo(0, 280_000));
  await page.getByRole("option", { name: "10001" }).waitFor();
  assert.ok((await page.getByRole("listbox").getByRole("option").count()) < 100);
  appendFileSync(join(folder, "t.jsonl"), '{"kind":"fire","transition":"go"}\n{"kind":"fi');
  await shown(page, "of 20001");
});

test("a guard's trace is watched as it grows", async (t) => {
  const lines = readFileSync(join(root, "examples/guard/paid_twice.jsonl"), "utf8").trim().split("\n");
  const folder = folderWith(["guard/payments.cq"], { "guard.jsonl": `${lines.slice(0, 4).join("\n")}\n` });
  const page = await studio(t, folder, ["payments.cq", "--log", "guard.jsonl", "--follow"]);
  await shown(page, "0 violations so far");
  appendFileSync(join(folder, "guard.jsonl"), `${lines.slice(4).join("\n")}\n`);
  await shown(page, "1 violation so far");
  await page.getByLabel("Findings").getByRole("button").click();
  await page.locator(".lanes [aria-selected=true] .fault").waitFor();
  await shoot(page, "log");
});

const MARKUP = "<img src=x onerror=alert(1)></script>";

test("a log can be opened, and names stay text everywhere", async (t) => {
  const event = JSON.stringify({ conversation: MARKUP, from: MARKUP, to: "b", act: MARKUP, time: "no time" });
  const folder = folderWith([], { "m.cq": `protocol P { role \`${MARKUP}\`, B; \`${MARKUP}\` -> B: \`${MARKUP}\`; expect no: never \`${MARKUP}\` }`, "log.jsonl": event });
  const page = await studio(t, folder, ["m.cq"]);
  await page.locator(".picture .row", { hasText: MARKUP }).waitFor();
  await page.getByRole("link", { name: "Log" }).click();
  await page.getByLabel("Open a log").setInputFiles(join(folder, "log.jsonl"));
  await page.getByLabel("Conversations").getByText(MARKUP).waitFor();
  assert.equal(await page.locator("img").count(), 0);

  for (const [command, link] of [[["check", "m.cq"], "Step through"], [["monitor", "m.cq", "log.jsonl"], "Log"]]) {
    assert.equal(spawnSync(binary, [...command, "--report", "out.html"], { cwd: folder }).status, 1);
    const report = await visit(t, pathToFileURL(join(folder, "out.html")).href);
    await report.getByRole("link", { name: link }).first().click();
    await report.locator(".view:not([hidden]) .lanes .message", { hasText: MARKUP }).waitFor();
    assert.equal(await report.locator("img").count(), 0);
  }
});

test("a report steps through its counterexample with no server", async (t) => {
  const folder = folderWith(["agents/marketplace_flawed.cq"]);
  spawnSync(binary, ["check", "marketplace_flawed.cq", "--report", "out.html"], { cwd: folder });
  const page = await visit(t, pathToFileURL(join(folder, "out.html")).href);
  await page.getByRole("article", { name: "no_deadlock" }).getByRole("link").click();
  await press(page, "To the end");
  await standing(page, "no_deadlock", /violated/);
  await shoot(page, "report");
});
