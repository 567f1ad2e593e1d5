// One sync: hand edits, fetch, replay, publish, push (SYNC-2, SYNC-3).
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "./errors.js";
import { withFlock } from "./lock.js";
import { isFile } from "./objects.js";
import { publish } from "./publish.js";
import { allRecords } from "./records.js";
import { fetchUpstream, hasOrigin, push } from "./remote.js";
import { replay } from "./replay.js";
import { checkFormat, CONFIGS } from "./vault.js";
import { idOf } from "./version.js";

const SYNCED = "refs/herdbook/synced";
const LAYOUT = /^(\.herdbook\/config\.yaml|profiles\/[^/]+\.yaml|conflicts\/(_files\/.+|[^/]+\/[0-9a-f]{40}\.(md|json)))$/;
export const RETRY_MS = 20_000;

export const withSyncLock = (vault, action) => withFlock(join(vault.disk.shared, "sync-lock"), 30_000, action);

export async function commitHandEdits(vault, tip) {
  const { disk, objects } = vault;
  const status = await vault.git(["status", "--porcelain", "-z", "--untracked-files=all", "--ignored", "--no-renames"]);
  const tree = await objects.tree(tip);
  const listed = status.split("\0").map((row) => row.slice(3));
  const paths = listed.filter((path) => tree.has(path) || idOf(path) || LAYOUT.test(path));
  const present = new Set(paths.map((path) => disk.read(path)?.revision));
  const moved = (path) => present.has(tree.get(path).id) || (idOf(path) && vault.current(idOf(path)));
  const gone = paths.filter((path) => isFile(tree.get(path)) && ["absent", "folder"].includes(disk.kind(path)) && !moved(path));
  if (gone.length > 20) {
    throw new Refusal("needs_human", `${gone.length} files have disappeared. Restore them, or commit that with git.`);
  }
  const commit = await vault.commitHandEdits(tip, paths);
  if (commit !== tip) await publish(vault, tip, commit, await objects.tree(commit));
  return commit;
}

async function expectUsable(vault, tip, upstream) {
  const { objects } = vault;
  const known = (await objects.resolve(SYNCED)) ?? (await objects.resolve(`refs/remotes/origin/${upstream.branch}`));
  const shared = tip && known && known !== upstream.tip && (await vault.tryGit(["merge-base", known, tip])).out;
  if (shared && !(await vault.contains(upstream.tip, shared))) {
    throw new Refusal("diverged", "Upstream's history was rewritten. A person has to choose which history stays.");
  }
  const tree = await objects.tree(upstream.tip);
  checkFormat(await Promise.all(CONFIGS.map((path) => objects.version(tree, path))));
}

export async function markSynced(vault, commit, branch) {
  for (const ref of [SYNCED, `refs/remotes/origin/${branch}`]) {
    if (commit && (await vault.objects.resolve(ref)) !== commit) await vault.git(["update-ref", ref, commit]);
  }
}

export async function countCommits(vault, tip, since) {
  if (!tip || tip === since) return 0;
  return Number(await vault.git(["rev-list", "--count", "--ignore-missing", tip, ...(since ? [`^${since}`] : [])]));
}

/** Under the lock, put the local commits on top of upstream. Gives the branch's new tip. */
export async function replayOnto(vault, tip, upstream) {
  if (tip === upstream.tip) return tip;
  await expectUsable(vault, tip, upstream);
  const replayed = await replay(vault, tip, upstream.tip);
  if (replayed !== tip) await publish(vault, tip, replayed, await vault.objects.tree(tip));
  return replayed;
}

async function exchange(vault, counts) {
  const commitEdits = (tip) => commitHandEdits(vault, tip);
  await vault.change(commitEdits);
  if (!(await hasOrigin(vault))) return;
  for (const deadline = Date.now() + RETRY_MS; Date.now() < deadline; await sleep(Math.random() * 150)) {
    const upstream = await fetchUpstream(vault);
    const result = await vault.change(async (tip) => {
      const replayed = await replayOnto(vault, tip, upstream);
      if (replayed !== tip) counts.pulled += await countCommits(vault, upstream.tip, tip);
      return replayed;
    });
    await markSynced(vault, upstream.tip, upstream.branch);
    if (result !== upstream.tip && !(await push(vault, result, upstream.branch))) continue;
    await markSynced(vault, result, upstream.branch);
    counts.pushed = await countCommits(vault, result, upstream.tip);
    counts.unpushed = await countCommits(vault, await vault.objects.resolve(vault.branch), result);
    return;
  }
  throw new Refusal("busy", "Upstream kept moving. Sync again.");
}

export async function sync(vault) {
  const counts = { pulled: 0, pushed: 0, unpushed: 0 };
  try {
    await withSyncLock(vault, () => exchange(vault, counts));
    vault.syncError = undefined;
  } catch (error) {
    vault.syncError = { code: error.code, message: error.message };
    throw error;
  }
  return { ...counts, conflicts: allRecords(vault.disk) };
}

/** What a change adds to its result after a failed sync (SYNC-13). */
export async function syncTrouble(vault) {
  if (!vault.syncError) return {};
  const synced = (await vault.objects.resolve(SYNCED)) ?? (await vault.objects.resolve("refs/remotes/origin/HEAD"));
  return { unpushed: await countCommits(vault, "HEAD", synced), sync_error: vault.syncError };
}
