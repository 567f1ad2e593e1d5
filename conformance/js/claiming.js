// The tool memory_claim (CLAIM-3 to CLAIM-13, WAIT-3).
import { makeChange } from "./changing.js";
import { claimPath, claimsAt, FENCE, holds, inTheWay, isLive, nextFence, ofProject } from "./claims.js";
import { randomHex, refresh } from "./confirm.js";
import { Refusal } from "./errors.js";
import { sha256 } from "./keys.js";
import { expectNoCredential } from "./secrets.js";
import { authorName } from "./vault.js";
import { watch } from "./waiting.js";

const shown = ({ name, holder, note = null, files, expires_at, fence }) => ({ name, holder, note, files, expires_at, fence });
const granted = (claim, token) => ({ granted: true, claim: { ...shown(claim), token } });
const denied = (claim) => ({ granted: false, claim: claim ? shown(claim) : null });
const newToken = ({ request, agent, project }, name) => `claim_${request?.hash(agent, claimPath(project, name)) ?? randomHex()}`;
const claimsNow = async (vault) => claimsAt(vault, await vault.tip());
const named = async ({ vault, project }, commit, name) => inTheWay(await claimsAt(vault, commit), project, name, []);

async function commit({ vault, agent, draft }, tip, subject, removed, files = []) {
  const [onDisk, tree] = [await vault.objects.tree(tip), await vault.objects.tree(tip)];
  for (const { path } of removed) tree.delete(path);
  for (const { path, bytes } of files) vault.objects.put(tree, { path, bytes: Buffer.from(bytes) });
  await vault.land(tip, { parent: tip, tree, onDisk, subject, agent, draft });
}

/** What a call meets among the claims: its `own`, the `others` in its way, and the live one that blocks it. */
function survey({ project, tokens }, claims, { name, files, token = tokens.get(name) }) {
  const own = inTheWay(claims, project, name, []).find((claim) => holds(token, claim));
  const others = inTheWay(claims, project, name, files ?? own?.files ?? []).filter((claim) => claim !== own);
  // A claim counts whatever its file's name, so another may be where a new one has to go.
  const squatter = !own && claims.find((claim) => claim.path === claimPath(project, name) && isLive(claim));
  return { own, token, others, blocker: others.find(isLive) || squatter };
}

async function take(call, tip, args) {
  const { name, note, files, ttl } = args;
  const claims = await claimsAt(call.vault, tip);
  const { own, others, blocker, token: known } = survey(call, claims, args);
  if (blocker || (args.token && !own)) return denied(blocker);
  const token = own ? known : newToken(call, name);
  const terms = { note: note ?? own?.note ?? null, files: files ?? own?.files ?? [], ttl: ttl ?? own?.ttl ?? 1800 };
  const claim = {
    ...(own?.stored ?? { name, profile: call.project, holder: call.agent }),
    ...terms,
    expires_at: new Date(Date.now() + terms.ttl * 1000).toISOString(),
    fence: own?.fence ?? (await nextFence(call.vault, tip, claims.filter(ofProject(call.project)))),
    token_sha256: sha256(token),
    nonce: randomHex(),
  };
  const file = { path: own?.path ?? claimPath(call.project, name), bytes: `${JSON.stringify(claim, null, 2)}\n` };
  expectNoCredential(own && { bytes: JSON.stringify(own.stored) }, file);
  if (own) await commit(call, tip, `renew: ${name}`, others, [file]);
  else await commit(call, tip, `claim: ${name}`, others, [file, { path: FENCE, bytes: `${claim.fence}\n` }]);
  return granted(claim, token);
}

async function release(call, tip, { name, token = call.tokens.get(name) }) {
  if (!token) throw new Refusal("invalid", "Only its holder may release a claim. Give its token.");
  const claims = await named(call, tip, name);
  if (!claims.length) return { released: false };
  const own = claims.filter((claim) => holds(token, claim));
  if (!own.length) throw new Refusal("conflict", "That token does not hold this claim. Leave it to its holder.");
  await commit(call, tip, `release: ${name}`, own);
  return { released: true };
}

/** CLAIM-13. */
async function recall(call, first, tip, { name, token: given, release: released }) {
  if (released) return { released };
  const [then, now] = [await named(call, first.id, name), (await named(call, tip, name)).filter(isLive)];
  const token = [given, call.tokens.get(name), newToken(call, name)].find((one) => then.some((claim) => holds(one, claim)));
  const own = now.find((claim) => holds(token, claim));
  return own ? granted(own, token) : denied(now[0]);
}

async function list({ vault, project }) {
  const warnings = [];
  try {
    await refresh(vault);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    warnings.push(`These are the claims that this clone knows. ${error.message}`);
  }
  const claims = (await claimsNow(vault)).filter(ofProject(project)).filter(isLive);
  return { claims: claims.sort((a, b) => Buffer.compare(Buffer.from(a.name), Buffer.from(b.name))).map(shown), warnings };
}

export async function claim(call, args) {
  const { name, files, wait = 0 } = args;
  if (!name && Object.values(args).some((value) => value !== false)) throw new Refusal("invalid", "The claim has no name. Give one, or no argument for a list.");
  if (!name) return list(call);
  if (files?.length > 32) throw new Refusal("invalid", "A claim has at most 32 globs. Name their folders instead.");
  let resent = false;
  const terms = { confirmed: true, author: authorName(call.agent), recall: (first, tip) => ((resent = true), recall(call, first, tip, args)) };
  const isFree = async () => !survey(call, await claimsNow(call.vault), args).blocker;
  for (const until = Date.now() + wait * 1000; ; ) {
    const result = await makeChange(call, terms, (tip) => (args.release ? release : take)(call, tip, args));
    if (result.granted) call.tokens.set(name, result.claim.token);
    if (result.released && !resent) call.tokens.delete(name);
    if (result.granted || !result.claim || resent || Date.now() >= until) return result;
    await watch(call, until, isFree);
    if (call.signal.aborted) return result;
  }
}

/** At the end of the input. A claim that cannot be released expires. */
export async function releaseAll(connection) {
  for (const name of [...connection.tokens.keys()]) {
    await claim({ ...connection, shown: [] }, { name, release: true }).catch(() => {});
  }
}
