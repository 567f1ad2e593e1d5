// Talking to `origin`, and naming what went wrong (SYNC-1, SYNC-8, SYNC-10).
import fs from "node:fs";
import { Refusal } from "./errors.js";

const DENIED = /Authentication failed|could not read (Username|Password)|Permission denied \(|error: 40[13]/;
const RACE = /fetch first|non-fast-forward|cannot lock ref|failed to (update ref|lock)|incorrect old value/;
const OUTAGE = /^remote: *(5\d\d )?(internal server error|bad gateway|service unavailable|gateway timeout)/im;

const within = (until) => ({ deadline: Math.max(Math.min(until - Date.now(), 20_000), 1) });
const withoutTokens = (text) => text.replace(/\/\/[^/@\s]*@/g, "//").slice(0, 400);

function failure({ err }) {
  const said = withoutTokens(err);
  if (DENIED.test(err)) return new Refusal("auth", `The remote refused the credentials: ${said}. Sign in again.`);
  if (/HTTP 413/.test(err)) return new Refusal("rejected", `The remote refused the push: ${said}. Ask its owner.`);
  return new Refusal("offline", `The remote did not answer: ${said}. Sync again later.`);
}

export const hasOrigin = async (vault) => (await vault.tryGit(["config", "remote.origin.url"])).ok;

/** The branch that an empty remote's HEAD names, which git tells only to a clone. */
async function unbornBranch(vault, until) {
  const address = await vault.git(["remote", "get-url", "origin"]);
  // The address may hold a token, so it stays out of the command line and the clone (SAFE-5).
  const env = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: `url.${address}.insteadOf`, GIT_CONFIG_VALUE_0: "vault:" };
  const clone = vault.disk.scratchPath();
  const settings = ["-c", "init.defaultBranch=main", "-c", `include.path=${vault.disk.gitDir}/config`];
  try {
    const cloned = await vault.tryGit([...settings, "clone", "--bare", "--template=", "--origin=empty", "vault:", clone], { env, ...within(until) });
    if (!cloned.ok) throw failure(cloned);
    return await vault.git(["--git-dir", clone, "symbolic-ref", "--short", "HEAD"]);
  } finally {
    fs.rmSync(clone, { recursive: true, force: true });
  }
}

/** Upstream's branch and its tip, which is null if the branch does not exist yet. */
export async function fetchUpstream(vault, until = Infinity) {
  const listed = await vault.tryGit(["ls-remote", "--symref", "origin"], within(until));
  if (!listed.ok) throw failure(listed);
  if (!listed.out) return { branch: await unbornBranch(vault, until), tip: null };
  const named = listed.out.match(/^ref: refs\/heads\/(\S+)\tHEAD$/m)?.[1];
  const branch = named ?? "main";
  const tip = listed.out.match(named ? /^(\w{40})\tHEAD$/m : /^(\w{40})\trefs\/heads\/main$/m)?.[1] ?? null;
  if (!tip || tip === (await vault.objects.resolve("refs/herdbook/synced"))) return { branch, tip };
  const refspec = `+refs/heads/${branch}:refs/herdbook/upstream`;
  const options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--refmap="];
  const fetched = await vault.tryGit(["fetch", ...options, "origin", refspec], within(until));
  if (!fetched.ok) throw failure(fetched);
  return { branch, tip: await vault.objects.resolve("refs/herdbook/upstream") };
}

/** False if someone else got there first. */
export async function push(vault, commit, branch, until = Infinity) {
  const pushed = await vault.tryGit(["push", "--porcelain", "--no-signed", "origin", `${commit}:refs/heads/${branch}`], within(until));
  if (pushed.ok) return true;
  const refusal = pushed.out.match(/^!.*\[(?:remote )?rejected\].*/m)?.[0];
  if (!refusal || OUTAGE.test(pushed.err)) throw failure(pushed);
  if (RACE.test(refusal) || /cannot lock ref/.test(pushed.err)) return false;
  throw new Refusal("rejected", `The remote refused the push: ${withoutTokens(pushed.err)}. Ask its owner.`);
}
