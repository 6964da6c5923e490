// Runs in vitest's main process. It chooses the files, and has each worker use vitest-runner.cjs.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// Loaded by Node itself, so that vite neither transforms nor mocks them.
const require = createRequire(import.meta.url);
const { FileReport, isFileWanted, order, send } = require("./channel.cjs");
const { testsIn, titlesOf } = require("./vitest-runner.cjs");

export default class Reporter {
  filesFound = null;

  onInit(vitest) {
    vitest.projects.forEach((project, number) => {
      project.config.runner = writeRunner(project.config.runner, number);
      project.config.bail = 0;
      project.config.snapshotOptions.updateSnapshot = "none";
      if (order.files !== null) {
        this.narrowFiles(vitest, project);
      }
    });
    vitest.config.bail = 0;
    vitest.config.snapshotOptions.updateSnapshot = "none";
    if (order.is_partial) {
      vitest.config.coverage.thresholds = undefined;
    }
    // With no file to run, vitest 1 and 2 exit without a word to their reporters.
    process.on("exit", () => this.filesFound === 0 && send({ event: "finished" }));
  }

  // A file on the command line would only add to those that the project's script names.
  narrowFiles(vitest, project) {
    const globTestFiles = project.globTestFiles.bind(project);
    this.passWithNoTests ??= vitest.config.passWithNoTests ?? false;
    const narrow = (files) => {
      const wanted = files.filter(isFileWanted);
      this.filesFound += wanted.length;
      vitest.config.passWithNoTests = this.passWithNoTests || this.filesFound === 0;
      return wanted;
    };
    project.globTestFiles = async (...parameters) => {
      const found = await globTestFiles(...parameters);
      if (Array.isArray(found)) {
        return narrow(found); // vitest 1
      }
      const { testFiles, typecheckTestFiles } = found;
      return { testFiles: narrow(testFiles), typecheckTestFiles: narrow(typecheckTestFiles) };
    };
  }

  // vitest 3 and later.
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  // vitest 3 and earlier.
  onFinished(files = []) {
    if (!this.hasFinished) {
      this.hasFinished = true;
      files.filter((file) => file.meta?.typecheck).forEach(reportTypeTests);
      send({ event: "finished" });
    }
  }
}

// Writes a module whose default export is the project's runner class with reporting added.
function writeRunner(projectsRunner, number) {
  const here = dirname(require.resolve("./channel.cjs"));
  const file = join(here, "..", "..", `runner-${process.pid}-${number}.mjs`);
  const lines = [
    `import { createRequire } from "node:module";`,
    `import * as found from ${JSON.stringify(projectsRunner ?? moduleOfDefaultRunner())};`,
    `const require = createRequire(${JSON.stringify(join(here, "channel.cjs"))});`,
    `const Runner = found.${projectsRunner ? "default" : "TestRunner ?? found.VitestTestRunner"};`,
    `export default require("./vitest-runner.cjs").withReporting(Runner);`,
  ];
  writeFileSync(file, lines.join("\n"));
  return file;
}

function moduleOfDefaultRunner() {
  const manifest = createRequire(process.argv[1]).resolve("vitest/package.json");
  const [major, minor] = require(manifest).version.split(".").map(Number);
  const isInIndex = major > 4 || (major === 4 && minor >= 1);
  return join(dirname(manifest), "dist", isInIndex ? "index.js" : "runners.js");
}

// With --typecheck, the compiler decides the tests of *.test-d.ts, and no worker sees them.
function reportTypeTests(file) {
  const report = new FileReport(file.filepath);
  report.send("file_started");
  for (const test of testsIn(file)) {
    report.collect(test, titlesOf(test));
    if (report.isSelected(test)) {
      const status = { pass: "passed", fail: "failed" }[test.result?.state] ?? "skipped";
      report.end(test, status, { error: test.result?.errors?.[0] });
    }
  }
  if (file.result?.errors?.length) {
    report.error(file.result.errors[0]);
  }
  report.send("file_ended");
}
