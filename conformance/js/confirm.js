// Changes that upstream takes before the clone does (CONFIRM-1 to CONFIRM-7).
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "./errors.js";
import { fetchUpstream, hasOrigin, push } from "./remote.js";
import { commitHandEdits, markSynced, replayOnto, RETRY_MS, withSyncLock } from "./sync.js";

// With a wait for the vault's lock after it, a call still ends within 60 seconds.
const NETWORK_MS = 30_000;

export const randomHex = () => randomBytes(16).toString("hex");

/** Take in upstream, and run `action(tip)` before anyone else can change the branch. */
function takeIn(vault, upstream, action = () => {}) {
  return vault.change(async (tip) => {
    const replayed = await replayOnto(vault, await commitHandEdits(vault, tip), upstream);
    await markSynced(vault, upstream.tip, upstream.branch);
    return action(replayed);
  });
}

/** Step 1 alone, for calls that read. */
export async function refresh(vault) {
  if (await hasOrigin(vault)) await withSyncLock(vault, async () => takeIn(vault, await fetchUpstream(vault)));
}

/** Upstream once it contains the commit, or false if it never will. */
async function deliver(vault, commit, upstream, until) {
  const send = async () => (await push(vault, commit, upstream.branch, until)) && { ...upstream, tip: commit };
  try {
    return await send();
  } catch (error) {
    if (error.code !== "offline") throw error;
  }
  for (; Date.now() < until; await sleep(500)) {
    try {
      const now = await fetchUpstream(vault, until);
      if (await vault.contains(now.tip, commit)) return now;
      if (now.tip !== upstream.tip) return false;
      const taken = await send();
      if (taken) return taken;
    } catch (error) {
      if (error.code !== "offline") break;
    }
  }
  const message = "The remote did not say whether it took the change. Send the call again with the same request_id.";
  throw new Refusal("offline", message, { outcome_unknown: true });
}

/** `work(tip, draft)` gives the call's result. It leaves any commit in `draft.commit`, if the draft is `held`. */
export async function confirm(vault, work) {
  const newDraft = (held) => ({ held, trailers: `Confirm-Id: ${randomHex()}\n` });
  if (!(await hasOrigin(vault))) return vault.change((tip) => work(tip, newDraft(false)));
  const until = Date.now() + NETWORK_MS;
  return withSyncLock(vault, async () => {
    for (const deadline = Math.min(Date.now() + RETRY_MS, until); Date.now() < deadline; await sleep(Math.random() * 150)) {
      const upstream = await fetchUpstream(vault, until);
      const { result, commit } = await takeIn(vault, upstream, async (tip) => {
        const draft = newDraft(true);
        return { result: await work(tip, draft), commit: draft.commit ?? tip };
      });
      if (commit === upstream.tip) return result;
      const moved = await deliver(vault, commit, upstream, until);
      if (!moved) continue;
      const warn = (error) => ({ ...result, warnings: [...(result.warnings ?? []), `Only upstream has the change: ${error.message}`] });
      return takeIn(vault, moved).then(() => result, warn);
    }
    throw new Refusal("busy", "Upstream kept moving. Call again.");
  });
}
