// The files that could not take a commit's change, each with the revision it is based on (STALE-1).
import fs from "node:fs";
import { join } from "node:path";
import { isSafe, readIfThere } from "./disk.js";
import { revisionAt } from "./objects.js";
import { idOf, pathsOf } from "./version.js";

const places = (disk) => [join(disk.shared, "behind"), join(disk.gitDir, "herdbook-behind")];

/** All places of a path's memory, which move together. */
export const unitOf = (path) => (idOf(path) ? pathsOf(idOf(path)) : [path]);

export function staleBases(disk) {
  for (const place of places(disk)) {
    try {
      const bases = JSON.parse(readIfThere(place, "utf8") ?? "null");
      if (bases?.constructor === Object) return new Map(Object.entries(bases));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  return new Map();
}

/** The files of an intent that have to stay as they are: one of their memory's is unreadable, or cannot be replaced. */
export function blocked(disk, files) {
  const moving = files.filter((file) => file.old !== file.new && isSafe(file.path));
  const stuck = moving.filter((file) => {
    const found = disk.read(file.path);
    if (found) return found.id && ![file.old, file.new].includes(found.revision) && found.problem;
    const kind = disk.kind(file.path);
    return file.new ? kind !== "absent" : kind === "forbidden" && idOf(file.path);
  });
  const paths = new Set(stuck.flatMap((file) => unitOf(file.path)));
  return moving.filter((file) => paths.has(file.path));
}

/** After a publish of `files`, those that were `left` are stale and the rest are not. */
export function noteStale(disk, files, left) {
  const bases = staleBases(disk);
  if (!bases.size && !left.length) return;
  for (const file of files) bases.delete(file.path);
  for (const file of left) bases.set(file.path, file.old);
  for (const place of places(disk).reverse()) {
    if (bases.size) disk.place(place, JSON.stringify(Object.fromEntries(bases)));
    else fs.rmSync(place, { force: true });
  }
}

/** The stale paths that can be merged now (STALE-3). */
export function mended(disk, tree) {
  const files = [...staleBases(disk)].map(([path, old]) => ({ path, old, new: revisionAt(tree, path) }));
  const left = blocked(disk, files);
  return files.filter((file) => !left.includes(file)).map((file) => file.path);
}
