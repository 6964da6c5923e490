// Runs in vitest's workers. A reporter hears of a test only later, and never if the test hangs or
// kills its worker, so each test is reported from here.
"use strict";

const { FileReport } = require("./channel.cjs");

function testsIn(task) {
  return task.tasks ? task.tasks.flatMap(testsIn) : [task];
}

function titlesOf(task) {
  const isFile = !task || "filepath" in task;
  // vitest 1 puts the tests at the top of a file in a group with no name.
  const isImplicit = !isFile && task.tasks && !task.name;
  return isFile ? [] : [...titlesOf(task.suite), ...(isImplicit ? [] : [task.name])];
}

// Follows the tests of one file.
class FileRun {
  constructor(path) {
    this.report = new FileReport(path);
    this.waiting = new Set();
    this.running = new Set();
    this.bodyPassed = new Set();
    this.failedGroups = new Set();
    this.report.send("file_started");
  }

  select(file) {
    if (file.result?.errors?.length) {
      return; // it did not load
    }
    const tests = testsIn(file);
    tests.forEach((test) => this.report.collect(test, titlesOf(test)));
    tests.filter((test) => this.report.isSelected(test)).forEach((test) => this.waiting.add(test));
    this.skipUnselected(file);
  }

  // A whole group is skipped if it can be, so that its hooks do not run.
  skipUnselected(task) {
    const tests = testsIn(task);
    if (tests.length > 0 && !tests.some((test) => this.waiting.has(test))) {
      task.mode = "skip";
      task.result = undefined;
    }
    task.tasks?.forEach((child) => this.skipUnselected(child));
  }

  start(test) {
    this.endSkipped();
    if (!this.waiting.has(test)) {
      return;
    }
    if (test.result?.state === "fail") {
      this.end(test); // as for `.only`, which vitest refuses in CI
    } else if (test.mode === "run" || test.mode === "queued") {
      this.running.add(test);
      this.report.start(test);
    } else {
      this.end(test);
    }
  }

  // vitest calls no hook at the end of a test that skips itself.
  endSkipped() {
    for (const test of this.running) {
      if (test.result?.state === "skip") {
        this.end(test);
      }
    }
  }

  end(test, groupError) {
    if (!this.waiting.delete(test)) {
      return;
    }
    const hasStarted = this.running.delete(test);
    const state = test.result?.state;
    if (groupError && !hasStarted) {
      this.report.end(test, "failed", { error: groupError, phase: "setup" });
    } else if (state !== "pass" && state !== "fail") {
      this.report.end(test, "skipped");
    } else if (test.fails && hasStarted) {
      this.report.end(test, state === "pass" ? "xfailed" : "xpassed");
    } else if (state === "pass") {
      this.report.end(test, this.bodyPassed.has(test) ? "passed" : "not_run");
    } else {
      const phase = hasStarted ? this.phaseOfFailure(test) : "setup";
      this.report.end(test, "failed", { error: test.result.errors?.[0], phase });
    }
  }

  phaseOfFailure(test) {
    const hooks = test.result.hooks ?? {};
    if (hooks.beforeEach === "run") {
      return "setup";
    }
    return hooks.afterEach === "run" && this.bodyPassed.has(test) ? "teardown" : "call";
  }

  // Ends the tests that a group never reached. The group's own error is theirs, if it has any.
  endGroup(group) {
    this.endSkipped();
    group.tasks.filter((task) => task.tasks).forEach((child) => this.endGroup(child));
    const error = group.result?.errors?.[0];
    if (!error || this.failedGroups.has(group)) {
      return;
    }
    this.failedGroups.add(group);
    const unreached = testsIn(group).filter((test) => this.waiting.has(test));
    unreached.forEach((test) => this.end(test, error));
    if (unreached.length === 0) {
      this.report.error(error, titlesOf(group));
    }
  }

  endFile(file) {
    this.endGroup(file);
    this.waiting.forEach((test) => this.end(test));
    this.report.send("file_ended");
  }
}

// Returns a subclass of one of vitest's runner classes. vitest gives a runner one file at a time.
function withReporting(Runner) {
  let run;
  return class extends Runner {
    onBeforeCollect(paths) {
      run = new FileRun(paths[0]);
      return super.onBeforeCollect?.(paths);
    }

    onBeforeRunFiles(files) {
      run.select(files[0]);
      return super.onBeforeRunFiles?.(files);
    }

    async onBeforeRunTask(test) {
      await super.onBeforeRunTask?.(test);
      run.start(test);
    }

    async onAfterTryTask(test, options) {
      await super.onAfterTryTask?.(test, options);
      run.bodyPassed.add(test);
    }

    async onAfterRunTask(test) {
      await super.onAfterRunTask?.(test);
      run.end(test);
    }

    async onAfterRunSuite(group) {
      await super.onAfterRunSuite?.(group);
      run.endGroup(group);
    }

    async onAfterRunFiles(files) {
      await super.onAfterRunFiles?.(files);
      run.endFile(files[0]);
    }
  };
}

module.exports = { testsIn, titlesOf, withReporting };
