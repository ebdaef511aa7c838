// Records which changed lines a Node process runs. It is copied into a sandbox and loaded with --require.
// The rows that it writes are described in traces.py.
//
// V8 counts positions in the code that it was given, which Jest, Vitest and tsx have transpiled in memory.
// NODE_V8_COVERAGE would not keep that code or its source map, so this asks the inspector for both.
"use strict";

const fs = require("fs");
const path = require("path");
const { ChildProcess } = require("child_process");
const { Session } = require("inspector");
const { SourceMap, syncBuiltinESMExports } = require("module");
const { fileURLToPath } = require("url");

const { appendFileSync, readFileSync } = fs; // bound now, since a test may replace them with mocks
const WORK = require("./work.json");
const WANTED = new Map(Object.entries(JSON.parse(readFileSync(path.join(__dirname, "wanted.json"), "utf8"))));
const ID = `${process.pid}.${require("worker_threads").threadId}`;
const NOTHING_MORE = /^[\s;()}]*(\/\/.*(\n\s*|$))*$/;
const HELPER = /^(__(export|name|copyProps|toCommonJS|toESM|import\w+)|_interopRequire\w+)$/;
const GRACE_MS = 8000;
const session = new Session();

const record = (...row) => appendFileSync(path.join(__dirname, "trace"), `${row.join("\t")}\t\n`);
const fileOf = (url) => (url.startsWith("file:") ? fileURLToPath(url) : url.replace(/\?.*/, ""));

function projectPath(file) {
  return file.startsWith(WORK) && !file.includes("/node_modules/") ? file.slice(WORK.length) : null;
}

function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => (answer = result)); // a session answers at once
  return answer;
}

/** Returns a function from a position in the script to the project's file and line, or null if none can. */
function locator(file, code, mapUrl) {
  if (!mapUrl) {
    // A wrapper or stripped types leave each line where it was.
    const isInPlace = Math.abs(readFileSync(file, "utf8").split("\n").length - code.split("\n").length) <= 2;
    return isInPlace ? (line) => [projectPath(file), line + 1] : null;
  }
  const isInline = mapUrl.startsWith("data:");
  const mapFile = isInline ? file : path.resolve(path.dirname(file), fileOf(mapUrl));
  const payload = JSON.parse(isInline ? Buffer.from(mapUrl.split(",")[1], "base64") : readFileSync(mapFile));
  const map = new SourceMap(payload);
  const folder = path.resolve(path.dirname(mapFile), fileOf(payload.sourceRoot || "."));
  return (line, column) => {
    const entry = map.findEntry(line, column);
    if (entry.generatedLine !== line || !entry.originalSource) return [];
    return [projectPath(path.resolve(folder, fileOf(entry.originalSource))), entry.originalLine + 1];
  };
}

/** Says whether a transpiler made this function, as a helper or as the getter of an export. */
function isGenerated({ functionName, ranges: [{ startOffset, endOffset }] }, code) {
  const getter = /^\(\) ?=> ?(\w+)$/.exec(code.slice(startOffset, Math.min(endOffset, startOffset + 200)));
  return HELPER.test(functionName) || (getter && [getter[1], "default", "get"].includes(functionName));
}

/** Returns, for each position in the script, whether it lies in a function and whether it was run. */
function kindsOf(code, functions) {
  const kinds = new Array(code.length).fill(null);
  const ranges = functions.flatMap(({ functionName, ranges }) => {
    // A runner wraps a module in a function without a name of its own, from the first line to the last.
    const { startOffset, endOffset } = ranges[0];
    const isWhole = !code.slice(0, startOffset).includes("\n") && NOTHING_MORE.test(code.slice(endOffset));
    const isModule = isWhole && /^(Object\.<anonymous>)?$/.test(functionName) && ranges[0].count > 0;
    const runsAtImport = isModule || functionName === "<static_initializer>";
    const kindOf = ({ count }) => (runsAtImport ? "loaded" : count ? "ran" : "idle");
    return ranges.map((range) => ({ ...range, kind: kindOf(range) }));
  });
  ranges.sort((a, b) => b.endOffset - b.startOffset - (a.endOffset - a.startOffset));
  for (const { kind, startOffset, endOffset } of ranges) kinds.fill(kind, startOffset, endOffset);
  for (const { ranges } of functions.filter((each) => isGenerated(each, code))) {
    kinds.fill(null, ranges[0].startOffset, ranges[0].endOffset);
  }
  return kinds;
}

function report({ scriptId, url, functions }, mapUrl) {
  const file = fileOf(url);
  const code = ask("Debugger.getScriptSource", { scriptId }).scriptSource;
  const locate = locator(file, code, mapUrl);
  if (!locate) throw new Error("The script was transpiled without a source map.");
  if (!mapUrl) record("script", projectPath(file), 0);
  const [kinds, rows] = [kindsOf(code, functions), new Set()];
  let offset = 0;
  code.split("\n").forEach((text, line) => {
    for (const { index } of text.matchAll(/\w+/g)) {
      const [source, number] = locate(line, index);
      const kind = kinds[offset + index];
      if (kind && WANTED.has(source)) rows.add(`${kind}\t${source}\t${number}`);
    }
    offset += text.length + 1;
  });
  if (rows.size) record([...rows].join("\t\n"));
}

function finish() {
  const scripts = ask("Profiler.takePreciseCoverage").result.filter(({ url }) => url.includes(WORK));
  const maps = new Map();
  session.on("Debugger.scriptParsed", ({ params }) => maps.set(params.scriptId, params.sourceMapURL));
  if (scripts.some(({ url }) => projectPath(fileOf(url)))) ask("Debugger.enable");
  for (const script of scripts.filter(({ url }) => projectPath(fileOf(url)))) {
    try {
      report(script, maps.get(script.scriptId));
      record("traced", "JavaScript", "");
    } catch {
      record("unreadable", projectPath(fileOf(script.url)), 0);
    }
  }
  record("ended", ID, 0);
}

/** Records which of the project's scripts reads a changed file. */
function watchReads(owner, name) {
  const read = owner[name];
  owner[name] = function (file, ...rest) {
    const isPath = typeof file === "string" || file instanceof URL;
    const target = isPath ? projectPath(path.resolve(fileOf(`${file}`))) : null;
    if (WANTED.has(target) && !/\.[cm]?[jt]sx?$/.test(target)) {
      const limit = Error.stackTraceLimit;
      Error.stackTraceLimit = 50;
      const callers = `${new Error().stack}`.match(/\/[^\s():]+(?=:\d+)/g) || [];
      Error.stackTraceLimit = limit;
      const reader = callers.map((caller) => projectPath(path.normalize(caller))).find(Boolean);
      if (reader) record("read", target, reader);
    }
    return read.call(this, file, ...rest);
  };
}

/** Vitest and Jest kill a worker half a second after asking it to end. A busy one needs longer to report. */
function delayKills() {
  const kill = ChildProcess.prototype.kill;
  ChildProcess.prototype.kill = function (signal) {
    if (!(signal === "SIGKILL" && this.killed && this.send)) return kill.call(this, signal);
    setTimeout(() => kill.call(this, signal), GRACE_MS).unref();
    return true;
  };
}

function start() {
  try {
    session.connect();
  } catch {
    return; // the parent process of `node --test` has no inspector, and runs none of the project's code
  }
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  record("started", ID, 0);
  watchReads(fs, "readFileSync");
  watchReads(fs, "readFile");
  watchReads(fs.promises, "readFile");
  syncBuiltinESMExports();
  delayKills();
  process.on("exit", finish);
  // Vitest and Jest end their workers with this signal, which skips the exit hooks.
  process.once("SIGTERM", () => {
    if (process.listenerCount("SIGTERM")) return;
    finish();
    process.kill(process.pid, "SIGTERM");
  });
}

start();
