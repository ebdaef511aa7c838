// The job's change, file by file.

import { download, get } from "../api.js";
import { h } from "../dom.js";
import { counted, sum } from "../format.js";
import { icon } from "../icons.js";
import { isReady } from "../verdict.js";
import { empty, fold, linkToJob, loading, notice } from "../widgets.js";

const LINES_AT_FIRST = 2000;
const KINDS = { "+": "added", "-": "removed", " ": "same" };

/** A line of content always starts with one of +, - and space, so no file's text can pass for a heading. */
function filesOf(diff) {
  const files = [];
  let before, after;
  for (const line of diff.split("\n")) {
    const [file, hunk] = [files.at(-1), line.match(/^@@ -(\d+)\S* \+(\d+)/)];
    if (line.startsWith("diff --git ")) {
      const names = line.slice("diff --git ".length);
      files.push({
        name: names.slice((names.length + 1) / 2).replace(/^("?)b\//, "$1"),
        notes: [],
        lines: [],
      });
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line });
    } else if (file?.lines.length && KINDS[line[0]]) {
      file.lines.push({
        kind: KINDS[line[0]],
        text: line.slice(1),
        before: line[0] !== "+" && before++,
        after: line[0] !== "-" && after++,
      });
    } else if (/^(new file|deleted file|new mode|GIT binary)/.test(line)) {
      file.notes.push(line.replace(" mode 100644", "").replace("GIT binary patch", "binary"));
    }
  }
  return files;
}

function tally(files) {
  const count = (kind) => sum(files, (file) => file.lines.filter((line) => line.kind === kind).length);
  return h("span.tally", h("span.good", `+${count("added")}`), h("span.bad", `−${count("removed")}`));
}

function caution(job) {
  if (!job.ended) return notice("quiet", "The job is still under way, so this may change.");
  if (job.state === "succeeded") return !isReady(job) && notice("warn", "No test has verified this change.");
  const ending = job.state === "failed" ? "failed" : "was cancelled";
  return notice("bad", `This is unfinished work. The job ${ending}, and the change is not verified.`);
}

export function changes({ page, path, job, opened, toggle }) {
  if (!job.changed_files) {
    const [title, text] = job.ended
      ? ["No changes", "This job changed no files."]
      : ["No changes yet", "The diff appears once the team has a change."];
    return h("section.card", empty(title, text));
  }
  const version = `${job.ended} ${job.usage.model_calls}`;
  const files = page.fetched("diff", version, async () => filesOf((await get(`${path}/diff`)).diff));
  if (!files) return loading();

  let room = LINES_AT_FIRST;
  const row = ({ kind, text, before, after }) =>
    h("tr", { class: kind }, h("td.number", before), h("td.number", after), h("td.line", text));
  function shown(file) {
    const isShown = file.lines.length <= room || opened.has(`file ${file.name}`);
    if (isShown) room -= file.lines.length;
    const lines = isShown
      ? h("div.scroller", { tabindex: 0 }, h("table.diff", h("tbody", file.lines.map(row))))
      : h(
          "div.empty",
          h(
            "button",
            { onclick: () => toggle(`file ${file.name}`) },
            `Show ${counted(file.lines.length, "line")}`,
          ),
        );
    return h(
      "section.card.file",
      fold([h("code", file.name), h("small", file.notes.join(", ")), tally([file])], { open: true }, lines),
    );
  }

  const save = (query, name) => () =>
    page.act("patch", () => download(`${path}/patch${query}`, `${name}.patch`));
  const isLater = job.builds_on_earlier;
  return [
    caution(job),
    isLater &&
      h(
        "p.quiet",
        "This is what changed after job ",
        linkToJob(job.after),
        ". The patch includes the earlier changes, so that it applies to the repository.",
      ),
    h(
      "div.toolbar",
      h("p.facts", h("b", `${counted(files.length, "file")} changed`), tally(files)),
      h(
        "div.actions",
        job.repo && isReady(job) && h("code.command.wide", `rolecall apply ${job.id}`),
        h("button", { onclick: save(isLater ? "?whole=true" : "", job.id) }, icon("download"), "Patch"),
        isLater && h("button", { onclick: save("", `${job.id}-alone`) }, icon("download"), "This job's part"),
      ),
    ),
    files.map(shown),
  ];
}
