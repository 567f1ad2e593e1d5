// The tools that change memories.
import { randomInt } from "node:crypto";
import { MAX_BODY, SCHEMAS } from "./arguments.js";
import { makeChange } from "./changing.js";
import { emptyDocument, render, sameValue, withFields } from "./document.js";
import { Refusal } from "./errors.js";
import { derivedId, fold } from "./keys.js";
import { mergeMemory } from "./merge.js";
import { earlierVersion, keyed, lookUp, notFound, readable } from "./reading.js";
import { recordsOf } from "./records.js";
import { scopeOf, storedProfile } from "./scope.js";
import { expectNoCredential } from "./secrets.js";
import { pathsOf, sameVersion, Version } from "./version.js";

const newId = () => `mem_${Array.from({ length: 12 }, () => randomInt(36).toString(36)).join("")}`;
const content = ({ memory: { id, author, created_at, updated_at, revision, path, ...rest } }) => rest;

function edited(version, { body = version.document.body, ...fields }, path) {
  const moved = fields.type && fields.type !== version.memory.type && `memories/${fields.type}/${version.id}.md`;
  const result = new Version(path || moved || version.path, render({ ...withFields(version.document, fields), body }));
  if (result.problem) throw new Refusal("too_large", `The file would be unreadable: ${result.problem}. Shorten it.`);
  return result;
}

function conflict(call, current, why, fields = []) {
  const message = `${why} Read the memory, and send the change again with its revision as base_revision.`;
  return new Refusal("conflict", message, { memory: call.show(current), fields });
}

function commit(call, tip, change) {
  const [before, after] = [change.from?.memory, change.to.memory];
  expectNoCredential(change.from, change.to);
  const grew = (size, limit) => size(after) > limit && size(after) > (before ? size(before) : 0);
  if (grew(({ body }) => Buffer.byteLength(body), MAX_BODY) || grew(({ tags }) => tags.length, SCHEMAS.tags.maxItems)) {
    throw new Refusal("too_large", "The body would pass 256 KiB, or the tags 64. Split the memory.");
  }
  // A merge can join two lists that are each within the limit.
  const overfull = ["evidence", "supersedes"].find((key) => grew((memory) => memory[key].length, SCHEMAS[key].maxItems));
  if (overfull) throw new Refusal("too_large", `${overfull} would pass ${SCHEMAS[overfull].maxItems} items. Remove some.`);
  const unknown = after.supersedes.find((id) => !before?.supersedes.includes(id) && !call.vault.current(id));
  if (unknown) throw notFound(`memory ${unknown} to supersede`);
  return call.vault.commit(tip, { ...change, agent: call.agent, draft: call.draft });
}

function recordPaths({ vault }, id, revisions = []) {
  const open = recordsOf(vault.disk, id).map((record) => record.revision);
  return revisions.flatMap((revision) => {
    if (!open.includes(revision)) throw notFound(`open record ${revision} of ${id}`);
    return [`conflicts/${id}/${revision}.md`, `conflicts/${id}/${revision}.json`];
  });
}

/** A memory's versions before and after the commit of a call, which give a resend its result. */
function sidesOf({ vault: { objects } }, { id, parents, message }) {
  const paths = pathsOf(message.match(/^Memory-Id: (.*)/m)[1]);
  return Promise.all([parents[0], id].map(async (commit) => {
    const tree = await objects.tree(commit);
    return objects.version(tree, paths.find((path) => tree.has(path)));
  }));
}

/** The live memory that answers a write with this key (KEY-4). */
function writtenBefore({ vault }, profile, key) {
  const found = keyed(vault, profile, key);
  if (!found || readable(found).memory.key === key) return found;
  throw new Refusal("invalid", `${found.id} has the id of that key, but not the key. Choose another key.`);
}

/** KEY-5. */
function expectSameHome({ vault, project }, { id, key, profile }, wanted) {
  if (wanted === undefined || !key || id !== derivedId(profile, key) || fold(wanted) === fold(profile)) return;
  if (profile && wanted && [profile, wanted].every(scopeOf(vault.disk, project))) return;
  throw new Refusal("invalid", "A memory with a key cannot change its profile. Write it anew there.");
}

export function write(call, { type, name, body, key, profile: given, confirmed, claim, ...rest }) {
  const profile = given ? storedProfile(given) : call.project;
  const warnings = given || profile ? [] : ["There is no current project, so the memory is global."];
  const answer = (version, created, similar = []) => ({ memory: call.show(version, "full"), created, similar, warnings });
  const recall = async (first) => answer((await sidesOf(call, first))[1], true);
  return makeChange(call, { confirmed, claim, recall }, async (tip) => {
    const earlier = key && writtenBefore(call, profile, key);
    if (earlier) return answer(earlier, false);
    const [id, now] = [key ? derivedId(profile, key) : newId(), new Date()];
    const fields = { id, type, name, key, profile, ...rest, author: call.agent, created_at: now, updated_at: now };
    const fresh = new Version(`memories/${type}/${id}.md`, render({ ...withFields(emptyDocument(), fields), body }));
    if (fresh.problem) throw new Refusal("too_large", `The file would be unreadable: ${fresh.problem}. Shorten it.`);
    const others = call.vault.live().filter((version) => !version.problem);
    const twin = key ? undefined : others.find((version) => sameValue(content(version), content(fresh)));
    if (!twin) await commit(call, tip, { action: "remember", from: call.vault.current(id), to: fresh });
    const alike = others.filter((other) => other !== twin && other.memory.name === name && other.memory.profile === profile);
    return answer(twin ?? fresh, !twin, alike.map((other) => ({ id: other.id, name })));
  });
}

function appended(body, text, last) {
  if (!text || !body) return text ?? body;
  const repeated = text === last && `\n${body}`.endsWith(`\n${text}`);
  return repeated ? body : `${body}\n${text}`;
}

function missingLines(from, to) {
  const left = new Map();
  for (const line of to.split("\n")) left.set(line, (left.get(line) ?? 0) + 1);
  return from.split("\n").filter((line) => from && left.set(line, (left.get(line) ?? 0) - 1).get(line) < 0).length;
}

/** UPDATE-10. */
function looksStale(call, base, body) {
  const distance = ({ document }) => missingLines(document.body, body) + missingLines(body, document.body);
  return missingLines(base.document.body, body) > 0 && call.seen.before(base).some((old) => distance(old) < distance(base));
}

async function baseOf(call, current, revision) {
  if (!revision) return call.bases.get(current.id);
  const base = await earlierVersion(call, current.id, revision);
  if (!base || base.problem) throw conflict(call, current, "The base revision is not known here.");
  return base;
}

export async function update(call, { id, base_revision, strict, resolve, append, add_tags, remove_tags, confirmed, claim, ...fields }) {
  if (!Object.keys(fields).length && !(append || add_tags || remove_tags || resolve)) {
    throw new Refusal("invalid", "The update names nothing to change. Give a field, or append.");
  }
  if (fields.profile) fields.profile = storedProfile(fields.profile);
  const answer = (before, after, merged) => {
    const removed_lines = missingLines(before.document.body, after.document.body);
    return { memory: call.show(after, "full"), merged, removed_lines, previous_revision: before.revision };
  };
  const recall = async (first) => {
    const [before, after] = await sidesOf(call, first);
    return answer(before, after, (base_revision ?? before.revision) !== before.revision);
  };
  const outcome = await makeChange(call, { confirmed, claim, recall }, async (tip) => {
    const current = lookUp(call, id);
    expectSameHome(call, current.memory, fields.profile);
    const base = await baseOf(call, current, base_revision);
    const merged = Boolean(base) && base.revision !== current.revision;
    if (current.archived) throw merged ? conflict(call, current, "It was forgotten.", ["forgotten"]) : notFound(`live memory ${id}`);
    if (!base && (fields.body || fields.tags)) throw conflict(call, current, "You have not read this memory.");
    if (merged && strict) throw conflict(call, current, "It has changed since your base.");
    if (fields.body && !base_revision && looksStale(call, base, fields.body)) {
      throw conflict(call, current, "The body seems to come from an older version.", ["body"]);
    }
    const listed = !base_revision && call.latest.get(current.id);
    const named = Object.keys(fields).filter((key) => key !== "body");
    const shown = listed && listed !== base && edited(base, Object.fromEntries(named.map((key) => [key, listed.memory[key] ?? null])));
    const start = merged ? shown || base : current;
    const { result, disputed } = mergeMemory(start, current, edited(start, fields));
    if (disputed.length) throw conflict(call, current, `Someone else changed ${disputed.join(", ")}.`, disputed);
    const passedOver = named.filter((key) => !Array.isArray(fields[key]) && !sameValue(edited(result, { [key]: fields[key] }).memory[key], result.memory[key]));
    if (passedOver.length) throw conflict(call, current, `Someone else changed ${passedOver.join(", ")}.`, passedOver);

    const tags = [...new Set([...result.memory.tags, ...(add_tags ?? [])])].filter((tag) => !remove_tags?.includes(tag));
    let next = edited(result, { tags, body: appended(result.document.body, append, !strict && !call.request && call.seen.appends.get(current.id)) });
    next = sameValue(content(next), content(current)) ? current : edited(next, { updated_at: new Date() });
    const settled = recordPaths(call, current.id, resolve);
    if (!sameVersion(next, current) || settled.length) await commit(call, tip, { action: "update", from: current, to: next, settled });
    return answer(current, next, merged);
  });
  if (append) call.seen.appends.set(outcome.memory.id, append);
  return outcome;
}

export function forget(call, { id, reason, base_revision, resolve, confirmed, claim }) {
  const recall = async (first) => ({ id: (await sidesOf(call, first))[1].id });
  return makeChange(call, { confirmed, claim, recall }, async (tip) => {
    const current = lookUp(call, id);
    const settled = recordPaths(call, current.id, resolve);
    if (current.archived && !settled.length) return { id: current.id };
    const base = base_revision ?? call.bases.get(current.id)?.revision ?? current.revision;
    if (!current.archived && base !== current.revision) throw conflict(call, current, "It has changed since your base.");
    const fields = { type: current.memory.type, retired_at: new Date(), retired_reason: reason ?? null };
    const to = current.archived ? current : edited(current, fields, `_archive/${current.id}.md`);
    await commit(call, tip, { action: "forget", from: current, to, settled });
    return { id: current.id };
  });
}
