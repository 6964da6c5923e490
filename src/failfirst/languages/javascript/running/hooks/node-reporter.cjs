// Reports what node-preload.cjs cannot see: a file whose process fails, and the end of the run.
"use strict";

const { realpathSync } = require("node:fs");
const { resolve } = require("node:path");
const { FileReport, send } = require("./channel.cjs");

module.exports = async function* report(events) {
  let printed = []; // files run one at a time
  let printedBy;
  for await (const { type, data } of events) {
    const error = data?.details?.error;
    if (type === "test:stderr") {
      printed = resolve(data.file) === printedBy ? printed : [];
      printedBy = resolve(data.file);
      printed.push(data.message.trimEnd());
    } else if (type === "test:fail" && "exitCode" in error) {
      const file = resolve(data.name);
      const ending = `The file's process ended with ${error.signal ?? `code ${error.exitCode}`}.`;
      const lines = file === printedBy ? printed : [];
      new FileReport(realpathSync(file)).error({ message: [...lines, ending].join("\n") });
    }
  }
  send({ event: "finished" });
};
