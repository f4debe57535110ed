// Starts the binary and a headless Chromium, for the tests and for the benchmark.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const root = resolve(import.meta.dirname, "../../..");
export const binary = process.env.COLLOQUY_BINARY ?? join(root, "target/debug/colloquy");

const scratch = mkdtempSync(join(tmpdir(), "colloquy-"));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * A scratch folder with copies of these examples, and these further files.
 * @param {string[]} examples
 * @param {Record<string, string>} files
 */
export function folderWith(examples, files = {}) {
  const folder = mkdtempSync(join(scratch, "case-"));
  examples.forEach((name) => copyFileSync(join(root, "examples", name), join(folder, basename(name))));
  Object.entries(files).forEach(([name, text]) => writeFileSync(join(folder, name), text));
  return folder;
}

/**
 * @param {string} folder
 * @param {string[]} flags
 */
export async function serve(folder, flags) {
  const server = spawn(binary, ["studio", ...flags], { cwd: folder, stdio: ["ignore", "pipe", "ignore"] });
  const [url] = await once(createInterface({ input: server.stdout }), "line");
  return { url: String(url), stop: () => server.kill("SIGINT") };
}
