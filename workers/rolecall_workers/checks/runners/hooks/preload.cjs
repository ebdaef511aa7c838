// Node loads this before every script. If the script is a test runner, it gets Rolecall's reporter.
const path = require("path");
const { onlyFiles, onlyTitles } = require("./report.cjs");

const hook = (name) => path.join(__dirname, name);
const given = process.argv.slice(2);
const has = (pattern) => given.some((argument) => pattern.test(argument));

// The files come last, after an option that takes one value, or a list of reporters would take them in.
function selection(asPattern) {
  if (!onlyTitles || has(/^(-t|--testNamePattern|--test-name-pattern)\b/)) return [];
  return [`--testNamePattern=${onlyTitles}`, ...onlyFiles.map(asPattern)];
}

function addedArguments(script) {
  if (/\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(script)) {
    const escaped = (file) => file.replace(/[^\w/-]/g, "\\$&");
    const usual = has(/^--reporters\b/) ? [] : ["--reporters=default"];
    return [...usual, `--reporters=${hook("jest.cjs")}`, ...selection(escaped)];
  }
  if (/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(script) && !has(/^(bench|list|init)$/)) {
    const usual = has(/^--reporter\b/) ? [] : ["--reporter=default"];
    return [...usual, `--reporter=${hook("vitest.mjs")}`, ...selection((file) => file)];
  }
  if (/\/(\.bin|bin)\/_?mocha(\.js)?$/.test(script)) {
    return ["--require", hook("mocha.cjs")];
  }
  return [];
}

// A runner that a test starts is left as it is.
const isNested = process.env.ROLECALL_IN_RUNNER || process.env.PYTEST_CURRENT_TEST;

if (!isNested && !has(/^(--version|--help|--showConfig|--listTests|--clearCache)$/)) {
  const added = addedArguments(process.argv[1] || "");
  if (added.length) {
    process.env.ROLECALL_IN_RUNNER = "1";
    const end = process.argv.indexOf("--");
    process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
  }
}
