// Writes the report that runners/javascript.py reads: a line of JSON for each test, and one at the end.
const fs = require("fs");
const path = require("path");

exports.open = (runner) => {
  const file = path.join(__dirname, `${runner}-${Date.now()}-${process.pid}.js.report`);
  // Tests may replace the functions of fs, or the clock.
  const [descriptor, write] = [fs.openSync(file, "a"), fs.writeSync];
  const add = (record) => write(descriptor, `${JSON.stringify(record)}\n`);
  return {
    start: () => add({ started: true }),
    test: (names, status) => add({ name: names.join("::"), status }),
    // This is for a file or a group that failed or was skipped as a whole.
    whole: (names, status) => add({ name: names.join("::"), status, whole: true }),
    finish: () => add({ finished: true }),
  };
};

exports.onlyFiles = JSON.parse(process.env.ROLECALL_ONLY_FILES || "[]");
exports.onlyTitles = process.env.ROLECALL_ONLY_TITLES;
