// What the hooks of all three runners share: which tests to run, what to call them, and how to
// report on them. runner.py writes order.json beside this file, and messages.py reads the reports.
"use strict";

// Taken now, because a test may replace any of these with a mock.
const { openSync, readFileSync, realpathSync, writeSync } = require("node:fs");
const { relative } = require("node:path");
const { inspect } = require("node:util");
const { stringify } = JSON;
const nanoseconds = process.hrtime.bigint;

const order = JSON.parse(readFileSync(`${__dirname}/order.json`, "utf8"));
const root = realpathSync(order.root);
const channel = openSync(order.channel, "a");
const only = order.only && new Set(order.only);
const skip = new Set(order.skip);
const LONGEST_TEXT = 20000;
const ASSERTION_MESSAGE =
  /^(\x1b\[\d+m)*(expect\b|Snapshot |expected (any )?number of assertion|promise re\w+ .* instead of)/;

function send(message) {
  writeSync(channel, `${stringify(message)}\n`);
}

function pathFromRoot(file) {
  return relative(root, file);
}

function isFileWanted(file) {
  return order.files === null || order.files.includes(pathFromRoot(file));
}

// In an id, "[" starts a case and "::" separates names. find_tests.py cleans titles alike.
function cleanTitle(title) {
  const inAnyWorkspace = String(title).replaceAll(`${root}/`, "");
  const text = inAnyWorkspace.replace(/[\x00-\x20\x7f]+/g, " ").replace(/^ | $/g, "");
  const cleaned = text.replaceAll("[", "(").replaceAll("]", ")").replace(/:(?=:|$)|^:/g, ";");
  return cleaned.replace(/\p{Surrogate}/gu, "\ufffd") || "(no title)";
}

// Returns true if `ids` has the test itself, a group that it is in, or its file.
function isNamedBy(ids, test) {
  const parts = test.split("::");
  return parts.some((_, index) => ids.has(parts.slice(0, index + 1).join("::")));
}

function describeError(error) {
  if (error === null || typeof error !== "object") {
    return { type: "Error", message: inspect(error).slice(0, LONGEST_TEXT), stack: "" };
  }
  const message = String(error.message ?? inspect(error));
  const isAssertion =
    error.name === "AssertionError" ||
    "matcherResult" in error ||
    (error.name === "Error" && error.actual !== error.expected) || // from `expect.extend`
    ASSERTION_MESSAGE.test(message);
  return {
    type: isAssertion ? "AssertionError" : String(error.name ?? "Error"),
    message: message.slice(0, LONGEST_TEXT),
    stack: String(error.stack ?? "").replace(message, "").slice(-LONGEST_TEXT),
  };
}

// Reports on one run of one test file. A "test" is whatever object the runner has for it.
class FileReport {
  constructor(file) {
    this.path = pathFromRoot(file);
    this.ids = new Map();
    this.taken = new Set();
    this.startedAt = new Map();
  }

  send(event, fields) {
    send({ event, file: this.path, ...fields });
  }

  idOf(titles) {
    return [this.path, ...titles.map(cleanTitle)].join("::");
  }

  // A title that is used again gets a number: "title", "title #2" and so on.
  collect(test, titles) {
    const name = this.idOf(titles);
    let id = name;
    for (let count = 2; this.taken.has(id); count++) {
      id = `${name} #${count}`;
    }
    this.taken.add(id);
    this.ids.set(test, id);
    this.send("collected", { test: id });
  }

  isSelected(test) {
    const id = this.ids.get(test);
    return id !== undefined && (only === null || isNamedBy(only, id)) && !isNamedBy(skip, id);
  }

  start(test) {
    this.startedAt.set(test, nanoseconds());
    this.send("started", { test: this.ids.get(test) });
  }

  end(test, status, { error, phase = "call", skippedSubtests = 0 } = {}) {
    const now = nanoseconds();
    this.send("ended", {
      test: this.ids.get(test),
      status,
      phase,
      error: status === "failed" ? describeError(error) : null,
      seconds: Number(now - (this.startedAt.get(test) ?? now)) / 1e9,
      skipped_subtests: skippedSubtests,
    });
  }

  // Reports an error of the file as a whole, or of the group that has these titles.
  error(error, titles = []) {
    this.send("error", { where: this.idOf(titles), error: describeError(error) });
  }
}

module.exports = { FileReport, isFileWanted, order, send };
