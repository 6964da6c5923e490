// jest's --testRunner. It runs one file with jest-circus, and listens to its events from outside
// the context that the tests run in.
"use strict";

const { createRequire } = require("node:module");
const { FileReport } = require("./channel.cjs");

// jest-config depends on jest-circus. Under pnpm, the project itself cannot reach that package.
const jestConfig = Object.keys(require.cache).find((file) => file.includes("/jest-config/build/"));
const circus = createRequire(jestConfig)("jest-circus/runner");
const runWithCircus = circus.default ?? circus;

function testsIn(block) {
  return block.children ? block.children.flatMap(testsIn) : [block];
}

function titlesOf(block) {
  return block.parent ? [...titlesOf(block.parent), block.name] : [];
}

// circus keeps what was thrown together with an error that says where the test was declared.
function firstError(test) {
  const [first] = test.errors;
  return Array.isArray(first) ? (first[0] ?? first[1]) : first;
}

function listener(report) {
  const phases = new Map();
  const errors = new Map(); // taken early, as circus turns those of node:assert into text
  const bodyPassed = new Set();

  function end(test) {
    const hasFailed = test.errors.length > 0;
    if (test.failing && phases.get(test) !== "setup") {
      report.end(test, hasFailed ? "xpassed" : "xfailed");
    } else if (hasFailed) {
      const error = errors.get(test) ?? firstError(test);
      report.end(test, "failed", { error, phase: phases.get(test) });
    } else {
      report.end(test, bodyPassed.has(test) ? "passed" : "not_run");
    }
  }

  return ({ name, test, hook }, state) => {
    if (name === "run_start") {
      for (const each of testsIn(state.rootDescribeBlock)) {
        report.collect(each, titlesOf(each));
        each.mode = report.isSelected(each) ? each.mode : "skip";
      }
    } else if (!test || !report.isSelected(test)) {
      return;
    } else if (name === "test_start") {
      phases.set(test, "setup");
      report.start(test);
    } else if (name === "test_fn_start" && test.errors.length === 0) {
      phases.set(test, "call");
    } else if (name === "test_fn_success") {
      bodyPassed.add(test);
    } else if (name === "test_fn_failure") {
      errors.set(test, firstError(test));
    } else if (name === "hook_failure" && hook.type === "afterEach" && bodyPassed.has(test)) {
      phases.set(test, "teardown");
    } else if (name === "test_skip" || name === "test_todo") {
      report.end(test, "skipped");
    } else if (name === "test_done") {
      end(test);
    }
  };
}

module.exports = function runFile(globalConfig, config, environment, runtime, path, ...rest) {
  const listen = listener(new FileReport(path));
  const projectsListener = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = async (event, state) => {
    await projectsListener?.(event, state);
    listen(event, state);
  };
  return runWithCircus(globalConfig, config, environment, runtime, path, ...rest);
};
