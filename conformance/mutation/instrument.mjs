// Stryker's instrumenter, run in place on a copy: node instrument.mjs STRYKER FILE...
// Each file gets all its mutants behind switches. The mutants are printed as JSON.
import fs from "node:fs";
import { createRequire } from "node:module";
import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [stryker, ...paths] = process.argv.slice(2);
const entry = createRequire(`${resolve(stryker)}/`).resolve("@stryker-mutator/instrumenter");
const { Instrumenter } = await import(pathToFileURL(entry));

const sources = new Map(paths.map((name) => [name, fs.readFileSync(name, "utf8")]));
const silent = { debug() {}, info() {}, warn: console.error, isDebugEnabled: () => false };
const { files, mutants } = await new Instrumenter(silent).instrument(
  [...sources].map(([name, content]) => ({ name, content, mutate: true })),
  { plugins: null, excludedMutations: [], ignorers: [] },
);
for (const { name, content } of files) fs.writeFileSync(name, content);

// Columns count UTF-16 units, so the text is cut here and not in Python.
const described = mutants.map(({ id, fileName, location: { start, end }, mutatorName, replacement }) => {
  const lines = sources.get(fileName).split("\n").slice(start.line, end.line + 1);
  lines.push(lines.pop().slice(0, end.column));
  return {
    id,
    file: basename(fileName),
    line: start.line + 1,
    kind: mutatorName,
    before: lines[0].slice(0, start.column),
    original: lines.join("\n").slice(start.column),
    replacement,
  };
});
console.log(JSON.stringify(described));
