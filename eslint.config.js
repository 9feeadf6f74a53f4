import js from "@eslint/js";
import globals from "globals";

export default [
  {
    ignores: [
      "target",
      "interop/.venv",
      "interop/.llama",
      "interop/.lua",
      "interop/.wasm",
      "examples/browser/built",
      "interop/front-ends/built",
    ],
  },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  {
    files: ["**/*.jsx"],
    languageOptions: { parserOptions: { ecmaFeatures: { jsx: true } } },
    // ESLint alone does not see that JSX uses a component.
    rules: { "no-unused-vars": ["error", { varsIgnorePattern: "^[A-Z]" }] },
  },
];
