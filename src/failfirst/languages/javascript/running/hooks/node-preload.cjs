// Loaded into the process that `node --test` starts for each file.
//
// node's reporters read a file's results from its standard output, where a test can print anything,
// and they hear nothing of a test that hangs. So this listens to the test objects themselves. Each
// is an async resource, which is how their class is found.
"use strict";

const { AsyncResource, createHook } = require("node:async_hooks");
const { realpathSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const { FileReport } = require("./channel.cjs");

// Calls `use` with the prototype that tests, suites and hooks share, once there is one.
function withTestPrototype(use) {
  const hook = createHook({
    init(id, type, trigger, resource) {
      if (type === "Test" && Object.getPrototypeOf(resource.constructor) === AsyncResource) {
        hook.disable();
        use(Object.getPrototypeOf(resource));
      }
    },
  });
  hook.enable();
}

// Has `listen` called with the object, before each call of one of its methods.
function before(prototype, method, listen) {
  const original = prototype[method];
  prototype[method] = function (...parameters) {
    listen(this, ...parameters);
    return original.apply(this, parameters);
  };
}

const isSuite = (test) => test.constructor.name === "Suite";
const titlesOf = (test) => (test.parent ? [...titlesOf(test.parent), test.name] : []);
const withSubtests = (test) => [test, ...test.subtests.flatMap(withSubtests)];

// What `t.test()` makes exists only once its parent runs, so it counts as a part of that test.
function isListed(test) {
  const { parent } = test;
  return Boolean(parent) && (!parent.parent || (isSuite(parent) && isListed(parent)));
}

// node wraps what a test threw in an error of its own.
function causeOf(error) {
  return error.code === "ERR_TEST_FAILURE" && error.cause instanceof Object ? error.cause : error;
}

function ownError(test) {
  const isPassedOn = ["subtestsFailed", "cancelledByParent"].includes(test.error?.failureType);
  return isPassedOn ? null : test.error;
}

function followTests(prototype, report) {
  const bodyBegan = new Set();
  const ended = new Set();
  const selectedIn = (suite) => withSubtests(suite).filter((test) => report.isSelected(test));

  function end(test) {
    const [, ...subtests] = withSubtests(test);
    const enclosing = [];
    for (let suite = test.parent; suite.parent; suite = suite.parent) {
      enclosing.push(suite);
    }
    if (test.isTodo || test.expectFailure || enclosing.some((suite) => suite.isTodo)) {
      report.end(test, test.error || test.expectFailure ? "xfailed" : "skipped");
    } else if (test.error || test.subtests.some((each) => !each.passed && !each.isTodo)) {
      const related = [test, ...subtests.filter((each) => !each.isTodo), ...enclosing];
      const error = related.map(ownError).find(Boolean) ?? test.error ?? new Error("A subtest did not end.");
      const hookPhase = error.failureType === "hookFailed" ? "teardown" : "call";
      const phase = bodyBegan.has(test) ? hookPhase : "setup";
      report.end(test, "failed", { error: causeOf(error), phase });
    } else if (test.skipped || test.filtered) {
      report.end(test, "skipped");
    } else {
      const skippedSubtests = subtests.filter((each) => each.skipped || each.isTodo).length;
      report.end(test, bodyBegan.has(test) ? "passed" : "not_run", { skippedSubtests });
    }
  }

  before(prototype, "start", (test) => {
    if (isListed(test) && !isSuite(test) && !report.ids.has(test)) {
      report.collect(test, titlesOf(test));
      if (!report.isSelected(test)) {
        test.fn = () => {};
        test.skip();
      }
    }
  });
  before(prototype, "run", (test) => {
    if (report.isSelected(test)) {
      before(test, "runInAsyncScope", () => bodyBegan.add(test));
      report.start(test);
    }
  });

  // A suite with no selected test needs no set-up.
  const runHook = prototype.runHook;
  prototype.runHook = async function (...parameters) {
    const isIdle = isSuite(this) && isListed(this) && selectedIn(this).length === 0;
    return isIdle ? undefined : runHook.apply(this, parameters);
  };

  // postRun starts the next test, so a test has to be reported before it.
  before(prototype, "postRun", (test) => {
    if (ended.has(test) || test.hookType) {
      return;
    }
    ended.add(test);
    if (report.isSelected(test)) {
      end(test);
    } else if (!test.parent || (isSuite(test) && isListed(test))) {
      const isShownByTests = selectedIn(test).some((each) => each.error || !ended.has(each));
      if (ownError(test) && !isShownByTests) {
        report.error(causeOf(test.error), titlesOf(test));
      }
    }
    if (!test.parent) {
      report.send("file_ended");
    }
  });
}

if (isMainThread && process.env.FAILFIRST_REPORT && process.env.NODE_TEST_CONTEXT) {
  delete process.env.FAILFIRST_REPORT; // a process that a test starts must not report
  const report = new FileReport(realpathSync(process.argv[1]));
  report.send("file_started");
  withTestPrototype((prototype) => followTests(prototype, report));
  process.on("beforeExit", () => report.send("file_ended"));
  process.on("exit", (code) => code === 0 && report.send("exited_with_success"));
}
