// Mocha takes only one reporter, which is the project's choice. So this listens to its runner instead.
const { realpathSync } = require("fs");
const { createRequire } = require("module");
const { isMainThread } = require("worker_threads");
const { open, onlyFiles, onlyTitles } = require("./report.cjs");

function titles(each) {
  // Old versions have no titlePath, and with --parallel a test has no chain of parents.
  if (each.titlePath) return each.titlePath().filter(Boolean);
  return each.root ? [] : [...titles(each.parent), each.title];
}

function select(suite) {
  const pattern = new RegExp(onlyTitles);
  suite.tests = suite.tests.filter((test) => onlyFiles.includes(test.file) && pattern.test(test.title));
  suite.suites.forEach(select);
}

function listen(runner, report) {
  // A test that has passed can still fail, as by calling done() twice. So its last outcome counts.
  const outcomes = new Map();
  runner.on("pass", (test) => outcomes.set(test, outcomes.get(test) || "passed"));
  runner.on("pending", (test) => outcomes.set(test, "skipped"));
  runner.on("fail", (test) => outcomes.set(test, "failed"));
  runner.on("end", () => {
    for (const [each, status] of outcomes) {
      if (each.type === "test") report.test([each.file, ...titles(each)], status);
      else report.whole(each.file ? [each.file, ...titles(each.parent)] : ["the build"], status);
    }
    report.finish();
  });
}

if (isMainThread && !process.env.MOCHA_WORKER_ID) {
  const loaded = createRequire(realpathSync(process.argv[1]))("mocha");
  const { prototype } = loaded.Runner || loaded.default.Runner;
  const [report, emit] = [open("mocha"), prototype.emit];
  let isListening = false; // a second runner is one that a test has made
  prototype.emit = function (event, ...rest) {
    if (event === "start" && !isListening) {
      isListening = true;
      report.start();
      if (onlyTitles) select(this.suite);
      listen(this, report);
    }
    return emit.call(this, event, ...rest);
  };
}
