// One clone: its memories as the disk has them, its lock, and committing to it.
import fs from "node:fs";
import { join } from "node:path";
import { Disk, isSafe, readIfThere } from "./disk.js";
import { Refusal } from "./errors.js";
import { TYPES } from "./fields.js";
import { git, tryGit } from "./git.js";
import { PATIENCE_MS, withFlock } from "./lock.js";
import { changedPaths, isFile, Objects } from "./objects.js";
import { BranchMoved, intentPath, publish, recover } from "./publish.js";
import { addsCredential, expectNoCredential } from "./secrets.js";
import { mended, staleBases, unitOf } from "./stale.js";
import { idOf, pathsOf } from "./version.js";

export const CONFIGS = [".herdbook/config.yaml", ".elefante/config.yaml"];
const UNFINISHED = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

export function checkFormat(configs) {
  const format = configs.find(Boolean)?.bytes.toString().match(/^\ufeff?format *: *["']?(\d+)/m)?.[1];
  if (format > 1) throw new Refusal("unsupported", `The vault has format ${format}. Use a newer program.`);
}

const oneLine = (text) => text.replace(/[\p{Cc}\s]+/gu, " ").trim();
export const authorName = (agent) => oneLine(agent.replace(/[<>]/g, "")) || "agent";
const stamp = (identity) => `${identity} ${Math.floor(Date.now() / 1000)} +0000`;
const trailers = (ids) => [...new Set(ids)].filter(Boolean).map((id) => `Memory-Id: ${id}\n`).join("");

export class Vault {
  #person;

  constructor(root) {
    this.disk = new Disk(root);
    this.objects = new Objects(this.disk);
  }

  git(args, options) {
    return git(this.disk.root, args, options);
  }

  tryGit(args, options) {
    return tryGit(this.disk.root, args, options);
  }

  async contains(tip, commit) {
    if (!tip || tip === commit) return Boolean(tip);
    return (await this.tryGit(["merge-base", "--is-ancestor", commit, tip])).ok;
  }

  check() {
    if (!fs.existsSync(join(this.disk.gitDir, "HEAD"))) {
      throw new Refusal("unsupported", `${this.disk.root} is no git repository. Clone a vault there.`);
    }
    checkFormat(CONFIGS.map((path) => this.disk.read(path)));
  }

  current(id) {
    return pathsOf(id).map((path) => this.disk.read(path)).find(Boolean);
  }

  /** The version that counts of every memory that is not forgotten, readable or not. */
  live() {
    const paths = TYPES.flatMap((type) => this.disk.names(`memories/${type}`).map((name) => `memories/${type}/${name}`));
    const versions = new Map();
    for (const path of paths.filter(idOf)) versions.set(idOf(path), versions.get(idOf(path)) ?? this.disk.read(path));
    return [...versions.values()].filter(Boolean);
  }

  #withLock(action) {
    return withFlock(join(this.disk.shared, "lock"), PATIENCE_MS, () => recover(this).then(action));
  }

  /** LOCK-9. */
  async settle() {
    if (fs.existsSync(intentPath(this))) await this.#withLock(() => {});
  }

  /** The branch's last commit, for a reader that has no lock. */
  async tip() {
    const recorded = readIfThere(join(this.disk.shared, "branch"), "utf8")?.match(/^refs\/heads\/\S+/)?.[0];
    return (recorded && (await this.objects.resolve(recorded))) ?? this.objects.resolve("HEAD");
  }

  async #expectIdle() {
    const head = readIfThere(join(this.disk.gitDir, "HEAD"), "utf8").match(/^ref: (.*)/)?.[1];
    const remembered = join(this.disk.shared, "branch");
    const recorded = readIfThere(remembered, "utf8")?.trim();
    const stands = recorded === head || (recorded?.startsWith("refs/heads/") && (await this.objects.resolve(recorded)));
    this.branch = stands ? recorded : head;
    const unfinished = UNFINISHED.some((name) => fs.existsSync(join(this.disk.gitDir, name)));
    if (!head || head !== this.branch || unfinished || (await this.git(["ls-files", "--unmerged"]))) {
      throw new Refusal("busy", "git is in the middle of something, or off the vault's branch. See git status.");
    }
    if (!stands) this.disk.place(remembered, `${head}\n`);
  }

  async #catchUp() {
    if (!staleBases(this.disk).size) return;
    const tip = await this.objects.resolve(this.branch);
    const tree = await this.objects.tree(tip);
    const paths = mended(this.disk, tree);
    if (paths.length) await publish(this, tip, tip, tree, paths);
  }

  /** Run `action(tip)` under the lock, again if plain git moves the branch first. */
  change(action) {
    return this.#withLock(async () => {
      for (;;) {
        await this.#expectIdle();
        try {
          await this.#catchUp();
          return await action(await this.objects.resolve(this.branch));
        } catch (error) {
          if (!(error instanceof BranchMoved)) throw error;
        }
      }
    });
  }

  /** This program stores a file's bytes as they are, so it refuses where git would convert them. */
  async expectUnconverted(paths, tree) {
    const input = paths.filter((path) => isSafe(path) && isFile(tree.get(path))).map((path) => `${path}\0`).join("");
    const said = input && (await this.git(["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding", "text", "eol"], { input }));
    for (const [, path, name, value] of said.matchAll(/(.*?)\0(.*?)\0(.*?)\0/gs)) {
      if (value === "unspecified" || value === "unset") continue;
      const onlyDropsCr = name === "text" || (name === "eol" && value === "lf");
      if (onlyDropsCr && !(await this.objects.bytes(tree.get(path).id)).includes("\r\n")) continue;
      throw new Refusal("unsupported", `Git's attribute ${name} converts ${path}. Use a program that converts as git does.`);
    }
  }

  async committer() {
    this.#person ??= this.tryGit(["-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"]);
    return stamp((await this.#person).out.match(/^.*>/)?.[0] ?? "herdbook <herdbook@localhost>");
  }

  /** Write a commit of the hand edits among `paths`, unpublished. It is `tip` if there are none. */
  async commitHandEdits(tip, paths) {
    const [before, tree] = [await this.objects.tree(tip), await this.objects.tree(tip)];
    const held = new Set();
    const stale = new Set([...staleBases(this.disk).keys()].flatMap(unitOf));
    for (const path of paths.filter((one) => !stale.has(one))) {
      const file = this.disk.read(path);
      if (file?.revision === tree.get(path)?.id) continue;
      const committed = await this.objects.version(tree, path);
      // A file that a link or another file hides has not disappeared (HAND-4).
      if (!file && committed && this.disk.kind(path) !== "forbidden") tree.delete(path);
      else if (file && ((file.id && file.problem) || addsCredential(committed, file))) held.add(file.id);
      else if (file) this.objects.put(tree, file);
    }
    // A move must not be committed by halves.
    for (const path of [...held].filter(Boolean).flatMap(pathsOf)) if (before.has(path)) tree.set(path, before.get(path));
    const changed = changedPaths(before, tree);
    if (!changed.length) return tip;
    const committer = await this.committer();
    const message = `edit: by hand\n\n${trailers(changed.map(idOf))}`;
    return this.objects.writeCommit({ tree, parents: [tip], author: committer, committer, message });
  }

  /** Commit a tool call that replaces the version `from` with `to`, and removes the paths `settled`. */
  async commit(tip, { action, agent, draft, from, to, settled = [] }) {
    if (pathsOf(to.id).some((path) => staleBases(this.disk).has(path))) {
      throw new Refusal("invalid", `${to.id} has yet to take a change from elsewhere. Mend its file, and call again.`);
    }
    const parent = await this.commitHandEdits(tip, pathsOf(to.id));
    const [onDisk, tree] = [await this.objects.tree(parent), await this.objects.tree(parent)];
    // A credential that kept a hand edit out of git must not get in with this change.
    expectNoCredential(await this.objects.version(tree, pathsOf(to.id).find((path) => tree.has(path))), to);
    for (const file of [from, ...settled.map((path) => this.disk.read(path))]) if (file) this.objects.put(onDisk, file);
    for (const path of [from?.path, ...settled]) if (path !== to.path) tree.delete(path);
    if (this.disk.kind(to.path) === "forbidden") {
      throw new Refusal("storage", `${to.path} is behind a symbolic link. Replace the link with a folder.`);
    }
    this.objects.put(tree, to);
    await this.land(tip, { parent, tree, onDisk, subject: `${action}: ${oneLine(to.memory.name)}`, ids: [to.id], agent, draft });
  }

  /** Write a call's commit, and publish it unless its draft is held for upstream (CONFIRM-1). */
  async land(tip, { parent, tree, onDisk, subject, ids = [], agent, draft }) {
    const author = stamp(`${authorName(agent)} <agent@localhost>`);
    const message = `${subject}\n\n${trailers(ids)}${draft.trailers}`;
    draft.commit = this.objects.writeCommit({ tree, parents: [parent], author, committer: await this.committer(), message });
    if (draft.held) await this.expectUnconverted(changedPaths(await this.objects.tree(tip), tree), tree);
    else await publish(this, tip, draft.commit, onDisk);
  }
}
