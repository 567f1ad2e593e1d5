// Moving the branch, the files and the index together, and finishing after a crash (LOCK-4 to 8).
import fs from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { flushFolder, isSafe, readIfThere } from "./disk.js";
import { Refusal } from "./errors.js";
import { PATIENCE_MS } from "./lock.js";
import { mergeMemory } from "./merge.js";
import { bytesOf, changedPaths, revisionAt } from "./objects.js";
import { recordFiles } from "./records.js";
import { blocked, noteStale, staleBases, unitOf } from "./stale.js";
import { idOf, Version } from "./version.js";

export const intentPath = (vault) => join(vault.disk.shared, "intent");
const indexLock = (vault) => join(vault.disk.gitDir, "index.lock");

/** Plain git committed while we were preparing; the caller starts again. */
export class BranchMoved extends Error {}

async function createLock(path, create) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(20)) {
    try {
      return create(path);
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
  }
  throw new Refusal("busy", `git holds ${path}. Try again, or remove it if no git is running.`);
}

async function swap(vault, intent) {
  const ref = join(vault.disk.gitDir, intent.ref);
  fs.mkdirSync(dirname(ref), { recursive: true });
  await createLock(`${ref}.lock`, (path) => fs.writeFileSync(path, `${intent.new}\n`, { flag: "wx", flush: true }));
  if ((await vault.objects.resolve(intent.ref)) !== intent.old) throw new BranchMoved();
  fs.renameSync(`${ref}.lock`, ref);
  flushFolder(dirname(ref));
}

/** LOCK-8. `files` are the paths of one memory, or one other file, that are to change. */
async function mergeSaved({ disk, objects }, files, tree) {
  const saved = files.map((file) => disk.read(file.path)).find((found, k) => found && found.revision !== files[k].new);
  const was = files.find((file) => file.old);
  const old = was && (await objects.find(was.old));
  const base = old ? new Version(was.path, old.bytes) : undefined;
  const current = await objects.version(tree, files.find((file) => file.new)?.path);
  const byPath = { result: current, aside: saved, disputed: saved ? ["file"] : [] };
  const merge = idOf(files[0].path) ? mergeMemory(base, current, saved) : byPath;
  for (const { path, bytes } of recordFiles(merge, base, null)) disk.write(path, bytes);
  if (merge.result) disk.write(merge.result.path, merge.result.bytes);
  for (const { path } of files) if (path !== merge.result?.path) disk.remove(path);
}

async function wasSaved(vault, file) {
  const found = vault.disk.read(file.path)?.revision ?? null;
  if (found === file.old || found === file.new) return false;
  // Nobody removed a file that a sparse checkout leaves out.
  return Boolean(found) || !(await vault.git(["--literal-pathspecs", "ls-files", "-t", "--", file.path])).startsWith("S");
}

/** Gives the files that stay as they are. */
async function replace(vault, files, tree) {
  const { disk, objects } = vault;
  const contents = await Promise.all(files.map((file) => file.new && objects.bytes(file.new)));
  const left = blocked(disk, files);
  if (left.length) return left;
  if ((await Promise.all(files.map((file) => wasSaved(vault, file)))).includes(true)) {
    await mergeSaved(vault, files, tree);
    return [];
  }
  // Additions go first, so that a reader never finds a moving memory in neither place.
  files.forEach((file, k) => file.new && disk.read(file.path)?.revision !== file.new && disk.write(file.path, contents[k]));
  files.forEach((file) => file.new || disk.remove(file.path));
  return [];
}

async function checkOut(vault, files, tree) {
  const { disk } = vault;
  const units = new Map();
  // Removals go first, as a file may be making way for a folder.
  for (const file of files.filter((one) => one.old !== one.new && isSafe(one.path)).sort((a, b) => !b.new - !a.new)) {
    const [unit] = unitOf(file.path);
    units.set(unit, [...(units.get(unit) ?? []), file]);
  }
  const left = [];
  for (const unit of units.values()) left.push(...(await replace(vault, unit, tree)));
  for (const { path } of files.filter((file) => file.new)) disk.setRunnable(path, tree.get(path).mode === "100755");
  noteStale(disk, files, left);

  const [index, copy] = [join(disk.gitDir, "index"), disk.scratchPath()];
  if (fs.existsSync(index)) {
    // Git judges by the index's own time which entries it has to read again.
    const seconds = Math.floor(fs.statSync(index).mtimeMs / 1000);
    fs.copyFileSync(index, copy);
    fs.utimesSync(copy, seconds, seconds);
  }
  const row = ({ path }) => `${tree.get(path)?.mode ?? 0} ${tree.get(path)?.id ?? "0".repeat(40)}\t${path}\0`;
  const options = { input: bytesOf(files.map(row).join("")), env: { GIT_INDEX_FILE: copy } };
  await vault.git(["update-index", "-z", "--index-info"], options);
  if (fs.existsSync(copy)) fs.renameSync(copy, index);
}

function release(vault) {
  if (readIfThere(indexLock(vault), "utf8")?.startsWith('{"herdbook_intent":')) fs.rmSync(indexLock(vault));
  fs.rmSync(intentPath(vault), { force: true });
}

/** `onDisk` is the tree that the files show now, which includes any hand edits being committed. */
export async function publish(vault, old, commit, onDisk, mended = []) {
  const [before, after] = [await vault.objects.tree(old), await vault.objects.tree(commit)];
  const paths = new Set([...changedPaths(before, after), ...changedPaths(onDisk, after), ...mended]);
  const bases = staleBases(vault.disk);
  for (const path of [...paths].flatMap(unitOf)) if (bases.has(path)) paths.add(path);
  await vault.expectUnconverted([...paths], after);
  const files = [...paths].map((path) => ({ path, old: bases.has(path) ? bases.get(path) : revisionAt(onDisk, path), new: revisionAt(after, path) }));
  const intent = { herdbook_intent: 1, ref: vault.branch, old, new: commit, files };
  vault.disk.place(intentPath(vault), JSON.stringify(intent));
  try {
    await createLock(indexLock(vault), (path) => fs.linkSync(intentPath(vault), path));
    await swap(vault, intent);
  } catch (error) {
    await recover(vault);
    throw error;
  }
  await checkOut(vault, files, after);
  release(vault);
}

function readIntent(vault) {
  try {
    const intent = JSON.parse(readIfThere(intentPath(vault), "utf8") ?? "null");
    return /^refs\/heads\/(?!.*\.\.)\S+$/.test(intent?.ref) && /^[0-9a-f]{40}$/.test(intent.new) ? intent : undefined;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
}

export async function recover(vault) {
  const intent = readIntent(vault);
  if (intent) {
    const refLock = join(vault.disk.gitDir, `${intent.ref}.lock`);
    if (readIfThere(refLock, "utf8")?.trim() === intent.new) fs.rmSync(refLock);
    const tip = await vault.objects.resolve(intent.ref);
    if (await vault.contains(tip, intent.new)) {
      if (!readIfThere(indexLock(vault), "utf8")?.startsWith('{"herdbook_intent":')) {
        await createLock(indexLock(vault), (path) => fs.linkSync(intentPath(vault), path));
      }
      const tree = await vault.objects.tree(tip);
      await checkOut(vault, intent.files.filter((file) => revisionAt(tree, file.path) === file.new), tree);
    }
  }
  release(vault);
}
