// This is a reporter for Vitest.
import { createRequire } from "node:module";

const { open } = createRequire(import.meta.url)("./report.cjs");

const STATUSES = { pass: "passed", fail: "failed" };

export default class {
  onInit() {
    this.report = open("vitest");
    this.report.start();
  }

  // Vitest calls this since version 3, and onFinished until version 3.
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  onFinished(files = []) {
    if (this.isFinished) return;
    this.isFinished = true;
    for (const file of files) this.add(file, [file.filepath, ...(file.projectName ? [file.projectName] : [])]);
    this.report.finish();
  }

  add(task, names) {
    const status = STATUSES[task.result?.state];
    if (!task.tasks) return this.report.test(names, status ?? "skipped");
    const hasFailed = task.result?.errors?.length;
    if (hasFailed) this.report.whole(task.filepath ? names.slice(0, 1) : names, "failed");
    // Vitest calls the tests of a group that could not be set up skipped, though they never had a chance.
    const children = task.tasks.filter((child) => !hasFailed || STATUSES[child.result?.state]);
    for (const child of children) this.add(child, [...names, child.name]);
  }
}
