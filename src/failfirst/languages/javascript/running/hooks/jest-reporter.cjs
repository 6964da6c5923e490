// Reports what jest-runner.cjs cannot see: a file that does not load, and the end of the run.
"use strict";

const { FileReport, send } = require("./channel.cjs");

module.exports = class Reporter {
  onTestFileStart(file) {
    new FileReport(file.path).send("file_started");
  }

  onTestFileResult(file, result) {
    const report = new FileReport(file.path);
    const error = result.testExecError;
    if (error) {
      const message = error.message || error.stack || result.failureMessage;
      report.error({ name: error.name, message, stack: error.stack });
    }
    report.send("file_ended");
  }

  onRunComplete() {
    send({ event: "finished" });
  }
};
