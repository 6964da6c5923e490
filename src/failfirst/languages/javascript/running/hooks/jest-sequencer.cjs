// Chooses jest's files. One on the command line would only add to those that the script names.
"use strict";

const { isFileWanted, order, send } = require("./channel.cjs");

module.exports = class Sequencer {
  // Each file gets a fresh context and is compiled only once, so repeating it costs little.
  sort(files) {
    const wanted = files.filter((file) => isFileWanted(file.path));
    wanted.sort((a, b) => (a.path < b.path ? -1 : 1));
    send({ event: "planned", files_in_a_round: wanted.length });
    if (wanted.length === 0) {
      send({ event: "finished" }); // jest will call no reporter
    }
    return Array.from({ length: order.rounds }, () => wanted).flat();
  }

  cacheResults() {}
};
