// Local commits, made again on top of upstream (SYNC-4 to SYNC-6).
import { mergeMemory } from "./merge.js";
import { changedPaths } from "./objects.js";
import { recordFiles } from "./records.js";
import { idOf, pathsOf } from "./version.js";

const placeOf = (tree, id) => pathsOf(id).find((path) => tree.has(path));
const sameEntry = (a, b) => a?.id === b?.id && a?.mode === b?.mode;
const needsNoRecord = ({ path, bytes }) =>
  /^index\/|^conflicts\/.*\.json$/.test(path) || (path === ".herdbook/config.yaml" && `${bytes}` === "format: 1\n");

function setEntry(tree, path, entry) {
  if (entry) tree.set(path, entry);
  else tree.delete(path);
}

/** `sides` are the base, current and incoming trees. Each merge gives the files that record it. */
async function mergeId(objects, tree, id, sides, author) {
  const places = sides.map((side) => placeOf(side, id));
  const [base, current, incoming] = await Promise.all(sides.map((side, k) => objects.version(side, places[k])));
  const merge = mergeMemory(base, current, incoming);
  const records = recordFiles(merge, base, author);
  const seconds = (path) => sides.map((side, k) => new Map(path === places[k] ? [] : [[path, side.get(path)]]));
  for (const path of pathsOf(id)) records.push(...(await mergePath(objects, tree, path, seconds(path), author)));
  const displaced = merge.result && (await objects.version(tree, merge.result.path));
  if (displaced) records.push(...(await recordWhole(objects, displaced, seconds(displaced.path)[0], author)));
  if (merge.result) objects.put(tree, merge.result);
  else if (places[1] && !current) tree.set(places[1], sides[1].get(places[1]));
  return records;
}

async function recordWhole(objects, file, baseTree, author) {
  return recordFiles({ disputed: ["file"], aside: file }, await objects.version(baseTree, file.path), author);
}

async function mergePath(objects, tree, path, sides, author) {
  const [base, current, incoming] = sides.map((side) => side.get(path));
  const blocked = incoming && [...tree.keys()].some((other) => other.startsWith(`${path}/`) || path.startsWith(`${other}/`));
  const taken = sameEntry(current, base) && !blocked;
  setEntry(tree, path, taken ? incoming : current);
  if (taken || sameEntry(incoming, base) || sameEntry(incoming, current)) return [];
  const file = await objects.version(sides[2], path);
  if (!file || needsNoRecord(file)) return [];
  return recordWhole(objects, file, sides[0], author);
}

/** The commit that has everything of `tip` and of `upstream`. */
export async function replay(vault, tip, upstream) {
  const { objects } = vault;
  if (!tip || !upstream || tip === upstream) return tip ?? upstream;
  const ids = await vault.git(["rev-list", "--first-parent", "--reverse", tip, `^${upstream}`]);
  const all = await Promise.all(ids.split("\n").filter(Boolean).map((id) => objects.commit(id)));
  if (!all.length) return upstream;
  const lastMerge = all.findLastIndex((commit) => commit.parents.length > 1);
  const fork = lastMerge < 0 ? all[0].parents[0] : (await vault.tryGit(["merge-base", tip, upstream])).out;
  if (fork === upstream && lastMerge < 0) return tip;

  const [base, current] = [await objects.tree(fork), await objects.tree(upstream)];
  const steps = [];
  for (const commit of all.slice(Math.max(lastMerge, 0))) {
    const incoming = await objects.tree(commit.id);
    const paths = changedPaths(steps.at(-1)?.incoming ?? base, incoming);
    const touched = new Set(paths.map((path) => (idOf(path) ? pathsOf(idOf(path))[0] : path)));
    steps.push({ ...commit, incoming, touched });
  }

  let [head, before] = [upstream, current];
  for (const step of steps) {
    const tree = new Map(before);
    const sides = [base, current, step.incoming];
    for (const path of [...step.touched].sort((a, b) => step.incoming.has(a) - step.incoming.has(b))) {
      const records = idOf(path)
        ? await mergeId(objects, tree, idOf(path), sides, step.author.replace(/ ?<.*/, ""))
        : await mergePath(objects, tree, path, sides);
      const isLast = steps.findLast((other) => other.touched.has(path)) === step;
      if (isLast) records.forEach((file) => objects.put(tree, file));
    }
    if (!changedPaths(before, tree).length) continue;
    head = objects.writeCommit({ ...step, tree, parents: [head], committer: await vault.committer() });
    before = tree;
  }
  return head;
}
