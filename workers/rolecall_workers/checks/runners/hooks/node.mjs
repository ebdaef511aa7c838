// This is a reporter for `node --test`. It prints nothing.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const { open } = createRequire(import.meta.url)("./report.cjs");

const pathOf = (file = "") => (file.startsWith("file:") ? fileURLToPath(file) : file);

// Node reports a file itself when that could not be loaded, crashed, or had no test to report.
function addFile(report, file, status) {
  if (status === "failed") report.whole([file], status);
  else if (readFileSync(file, "utf8").includes("node:test")) report.whole([file], "skipped");
  else report.test([file, "(the script)"], status);
}

// Groups are joined by "::" and subtests by " > ", since a subtest can run only with its parent.
function add(report, test, names, parentIsTest) {
  const own = parentIsTest ? [...names.slice(0, -1), `${names.at(-1)} > ${test.name}`] : [...names, test.name];
  const isGroup = test.details?.type === "suite";
  const cause = test.details?.error?.failureType;
  if (!isGroup) report.test(own, test.status);
  else if (test.status === "skipped") report.whole(own, "skipped");
  else if (test.status === "failed" && cause !== "subtestsFailed") report.whole(own, "failed");
  for (const child of test.children) add(report, child, own, !isGroup);
}

export default async function* (events) {
  const report = open("node");
  report.start();
  // A test ends after its children, so these wait for it, by their depth.
  const waiting = [];
  for await (const { type, data } of events) {
    if (type !== "test:pass" && type !== "test:fail") continue;
    const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const test = { ...data, status, children: waiting.splice(data.nesting + 1).flat() };
    const file = pathOf(data.file);
    if (data.nesting) (waiting[data.nesting] ??= []).push(test);
    else if (resolve(data.name) === file) addFile(report, file, status);
    else add(report, test, [file], false);
  }
  report.finish();
}
