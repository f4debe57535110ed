// Whom the server answers, and which files it touches.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import { binary, folderWith, serve } from "./harness.js";

const folder = folderWith([], {
  "m.cq": "use part\nsystem S { var n = N }\n",
  "part.cq": "const N = 1\n",
  "other.cq": "const N = 2\n",
});
const { url, stop } = await serve(folder, ["m.cq"]);
after(stop);

function send(address, headers = {}, body = undefined) {
  return new Promise((resolve, reject) => {
    const own = request(address, { method: body ? "POST" : "GET", headers }, async (response) => {
      resolve({ status: response.statusCode, text: (await response.toArray()).join("") });
    });
    own.on("error", reject).end(body);
  });
}

const ask = (question, at = url) => send(`${at}ask`, {}, JSON.stringify(question));

async function checked(at = url) {
  let { check } = JSON.parse((await ask({ ask: "check", formulas: [] }, at)).text);
  while (check.progress) ({ check } = JSON.parse((await ask({ ask: "news" }, at)).text));
  return check;
}

test("it needs its token, its host and its origin", async () => {
  const { origin, hostname, port } = new URL(url);
  assert.equal(hostname, "127.0.0.1");
  for (const headers of [{}, { origin }, { host: `localhost:${port}` }]) {
    assert.equal((await send(url, headers)).status, 200);
  }
  for (const address of [origin, `${origin}/studio.js`, `${origin}/${"0".repeat(32)}/`, `${url.slice(0, -2)}/`]) {
    assert.equal((await send(address)).status, 403, address);
  }
  for (const headers of [{ host: `example.org:${port}` }, { host: "localhost.example.org" }, { origin: "http://example.org" }, { origin: "null" }]) {
    assert.equal((await send(`${url}ask`, headers, '{"ask": "model"}')).status, 403, JSON.stringify(headers));
  }
});

test("it touches only the model's own files", async () => {
  const { files } = JSON.parse((await ask({ ask: "model" })).text);
  assert.deepEqual(files.map(({ name }) => name), ["m.cq", "part.cq"]);
  assert.equal((await send(`${url}other.cq`)).status, 404);
  for (const file of ["other.cq", join(folder, "other.cq"), "../m.cq", "std::list"]) {
    assert.equal((await ask({ ask: "save", file, text: "", base: files[1].base })).status, 409);
  }
  assert.equal((await ask({ ask: "save", file: "part.cq", text: "const N = 3\n", base: files[1].base })).status, 200);
  assert.deepEqual(["part.cq", "other.cq"].map((name) => readFileSync(join(folder, name), "utf8")), ["const N = 3\n", "const N = 2\n"]);
});

test("a request that makes no sense leaves it serving", async () => {
  assert.equal((await send(`${url}ask`, {}, "{")).status, 400);
  assert.equal((await ask({ ask: "scene", key: { origin: "game", moves: [99] }, step: 1e15 })).status, 409);
  assert.equal((await ask({ ask: "scene", key: { origin: "game" }, step: 1e15 })).status, 200);
});

test("it checks no file that it cannot read, and finds a module that was missing", async () => {
  const compiles = async () => JSON.parse((await ask({ ask: "model" })).text).compiles;
  rmSync(join(folder, "part.cq"));
  assert.match((await checked()).error, /part\.cq/);
  writeFileSync(join(folder, "m.cq"), "use later\nsystem S { var n = N }\n");
  await ask({ ask: "news" });
  assert.equal(await compiles(), false);
  await new Promise((resolve) => setTimeout(resolve, 20));
  writeFileSync(join(folder, "later.cq"), "const N = 1\n");
  await ask({ ask: "news" });
  assert.equal(await compiles(), true);
  assert.equal((await checked()).results[0].verdict, "holds");
});

test("it gives the verdicts of `check`, and lists only files, for each kind of model and with flags", async (t) => {
  for (const [example, ...flags] of [
    ["tutorial/booking.cq"],
    ["tutorial/booking.cq", "--channels", "lossy"],
    ["semantics/liar.cq"],
    ["nets/philosophers.cq", "--set", "N=3"],
  ]) {
    const [own, file] = [folderWith([example]), basename(example)];
    const studio = await serve(own, [file, ...flags]);
    t.after(studio.stop);
    const { files } = JSON.parse((await ask({ ask: "model" }, studio.url)).text);
    assert.deepEqual(files.map(({ name }) => name), [file]);
    const verdicts = ({ results }) => results.map(({ name, verdict }) => `${name} ${verdict}`);
    const { stdout } = spawnSync(binary, ["check", file, "--json", ...flags], { cwd: own });
    assert.deepEqual(verdicts(await checked(studio.url)), verdicts(JSON.parse(stdout)));
  }
});

test("a page cannot start a system that reaches other programs", async () => {
  const { files } = JSON.parse((await ask({ ask: "model" })).text);
  const text = 'protocol P { role A, B; A -> B: ask }\nsystem S { b = external P.B via mcp("true") }\n';
  assert.equal(JSON.parse((await ask({ ask: "edit", file: "m.cq", text, base: files[0].base })).text).compiles, true);
  assert.match((await ask({ ask: "tour", key: { origin: "live" }, known: 0 })).text, /reaches other programs/);
});
