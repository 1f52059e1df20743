// tsc checks names and types, so these are the rules that it has no counterpart for.

const RULES = [
  "array-callback-return",
  "eqeqeq",
  "no-cond-assign",
  "no-console",
  "no-constant-binary-expression",
  "no-debugger",
  "no-dupe-else-if",
  "no-duplicate-imports",
  "no-empty",
  "no-eval",
  "no-fallthrough",
  "no-implied-eval",
  "no-new-func",
  "no-script-url",
  "no-self-compare",
  "no-unreachable",
  "no-unused-expressions",
  "no-unused-vars",
  "no-useless-assignment",
  "no-useless-escape",
  "no-var",
  "prefer-const",
];
const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

export default [
  { ignores: ["target"] },
  {
    rules: {
      ...Object.fromEntries(RULES.map((rule) => [rule, "error"])),
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "Names and reasons are text. Use h() from dom.js." })),
      ],
    },
  },
];
