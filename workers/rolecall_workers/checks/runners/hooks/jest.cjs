// This is a reporter for Jest.
const { open } = require("./report.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

module.exports = class {
  onRunStart() {
    this.report = open("jest");
    this.report.start();
  }

  onTestResult(_, { testFilePath, testResults, testExecError }) {
    for (const { ancestorTitles, title, status } of testResults) {
      this.report.test([testFilePath, ...ancestorTitles, title], STATUSES[status] || "skipped");
    }
    if (testExecError) this.report.whole([testFilePath], "failed");
  }

  onRunComplete() {
    this.report.finish();
  }
};
