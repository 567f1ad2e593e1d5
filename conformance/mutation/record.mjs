// Loaded before the server in the baseline. It notes each mutant as it is reached, and not at
// exit, because the suite kills servers. Those before the first answer get an "s", for start.
import fs from "node:fs";

const log = fs.openSync(process.env.MUTATION_REACH, "a");
const noted = new Set();
let mark = "s";

const counters = new Proxy({}, {
  set(_, id) {
    if (!noted.has(id)) fs.writeSync(log, `${mark}${id}\n`);
    noted.add(id);
    return true;
  },
});
globalThis.__stryker__ = { mutantCoverage: { static: counters, perTest: {} } };

// In a shared world, the next call may belong to another case.
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = (...args) => {
  mark = "";
  noted.clear();
  return write(...args);
};
