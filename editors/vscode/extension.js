// Starts `colloquy lsp` for .cq files. All else, the colours too, comes from there.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @param {vscode.ExtensionContext} context */
exports.activate = async (context) => {
  const command = vscode.workspace.getConfiguration("colloquy").get("command", "colloquy");
  const fileEvents = vscode.workspace.createFileSystemWatcher("**/*.cq");
  context.subscriptions.push(fileEvents);
  client = new LanguageClient("colloquy", "Colloquy", { command, args: ["lsp"] }, { documentSelector: [{ language: "colloquy" }], synchronize: { fileEvents } });
  await client.start();
};

exports.deactivate = () => client?.stop();
