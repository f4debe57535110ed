import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", "**/node_modules"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, ...globals.node } } },
  { files: ["editors/**"], languageOptions: { sourceType: "commonjs" } },
];
