// Git's objects. One long-lived git reads them; writing them here saves a process for each.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { Refusal } from "./errors.js";
import { startGit } from "./git.js";
import { Version } from "./version.js";

// A name that is not UTF-8 has half a surrogate pair for each high byte, so that it is written back as it was.
const textOf = (bytes) =>
  isUtf8(bytes) ? bytes.toString() : String.fromCharCode(...[...bytes].map((byte) => (byte < 0x80 ? byte : 0xdc00 + byte)));
export const bytesOf = (text) =>
  text.isWellFormed() ? Buffer.from(text) : Buffer.concat([...text].map((one) => Buffer.from(one, one.isWellFormed() ? "utf8" : "latin1")));

export const isFile = (entry) => Boolean(entry?.mode.startsWith("100"));

/** The revision that a tree gives a file on disk. A link is never checked out, and has none. */
export const revisionAt = (tree, path) => (isFile(tree.get(path)) ? tree.get(path).id : null);

/** A tree here is a Map from each full path to `{ mode, id }`. */
export function changedPaths(a, b) {
  const differs = (path) => a.get(path)?.id !== b.get(path)?.id || a.get(path).mode !== b.get(path).mode;
  return [...new Set([...a.keys(), ...b.keys()])].filter(differs);
}

export class Objects {
  #reader;
  #waiting = [];
  #trees = new Map();

  constructor(disk) {
    this.disk = disk;
  }

  #startReader() {
    const child = startGit(this.disk.root, ["cat-file", "--batch"]);
    let buffer = Buffer.alloc(0);
    child.stderr.resume();
    child.stdout.on("data", (chunk) => {
      buffer = Buffer.concat([buffer, chunk]);
      for (let start; (start = buffer.indexOf("\n") + 1); ) {
        const [id, type, size] = buffer.toString("utf8", 0, start - 1).split(" ");
        const end = size ? start + Number(size) + 1 : start;
        if (buffer.length < end) break;
        this.#waiting.shift().resolve(size && { id, type, bytes: buffer.subarray(start, end - 1) });
        buffer = buffer.subarray(end);
      }
    });
    child.on("close", () => {
      this.#reader = undefined;
      const failure = new Refusal("storage", "git cannot read the vault. Check it with git fsck.");
      this.#waiting.splice(0).forEach(({ reject }) => reject(failure));
    });
    return child;
  }

  /** The object that an id or a ref names, if there is one. */
  find(name) {
    (this.#reader ??= this.#startReader()).stdin.write(`${name}\n`);
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  async resolve(name) {
    return (await this.find(name))?.id ?? null;
  }

  async bytes(id) {
    const found = await this.find(id);
    if (!found) throw new Refusal("storage", `The object ${id} is missing. Check the vault with git fsck.`);
    return found.bytes;
  }

  async commit(id) {
    const [, head, message] = (await this.bytes(id)).toString().match(/^(.*?)\n(?:\n|$)(.*)$/s);
    const values = (key) => [...head.matchAll(new RegExp(`^${key} (.*)`, "gm"))].map((match) => match[1]);
    return { id, tree: values("tree")[0], parents: values("parent"), author: values("author")[0], message };
  }

  async #flatten(id) {
    if (this.#trees.has(id)) return this.#trees.get(id);
    const bytes = await this.bytes(id);
    const entries = [];
    for (let at = 0, end; at < bytes.length; at = end + 21) {
      end = bytes.indexOf(0, at);
      const [, mode, name] = textOf(bytes.subarray(at, end)).match(/^(\d+) (.*)$/s);
      const child = bytes.toString("hex", end + 1, end + 21);
      if (mode !== "40000") entries.push([name, { mode, id: child }]);
      else for (const [path, entry] of await this.#flatten(child)) entries.push([`${name}/${path}`, entry]);
    }
    if (this.#trees.size > 200) this.#trees.clear();
    this.#trees.set(id, entries);
    return entries;
  }

  async tree(commit) {
    return new Map(commit ? await this.#flatten((await this.commit(commit)).tree) : []);
  }

  async version(tree, path) {
    return isFile(tree.get(path)) ? new Version(path, await this.bytes(tree.get(path).id)) : undefined;
  }

  write(type, bytes) {
    const whole = Buffer.concat([Buffer.from(`${type} ${bytes.length}\0`), bytes]);
    const id = createHash("sha1").update(whole).digest("hex");
    const path = join(this.disk.gitDir, "objects", id.slice(0, 2), id.slice(2));
    // A tree that was read earlier may have been pruned since.
    if (!this.#trees.has(id) || !existsSync(path)) this.disk.place(path, deflateSync(whole), 0o444);
    return id;
  }

  put(tree, { path, bytes }) {
    const mode = isFile(tree.get(path)) ? tree.get(path).mode : "100644";
    tree.set(path, { mode, id: this.write("blob", bytes) });
  }

  #writeTree(entries) {
    const folders = new Map();
    const rows = [];
    for (const [path, entry] of entries) {
      const [, name, rest] = path.match(/^([^/]*)(?:\/(.*))?$/s);
      if (rest === undefined) rows.push({ ...entry, name, order: bytesOf(name) });
      else (folders.get(name) ?? folders.set(name, []).get(name)).push([rest, entry]);
    }
    for (const [name, inside] of folders) {
      rows.push({ mode: "40000", id: this.#writeTree(inside), name, order: bytesOf(`${name}/`) });
    }
    rows.sort((a, b) => Buffer.compare(a.order, b.order));
    const row = ({ mode, name, id }) => [bytesOf(`${mode} ${name}\0`), Buffer.from(id, "hex")];
    return this.write("tree", Buffer.concat(rows.flatMap(row)));
  }

  writeCommit({ tree, parents, author, committer, message }) {
    const links = parents.filter(Boolean).map((parent) => `parent ${parent}\n`).join("");
    const text = `tree ${this.#writeTree(tree)}\n${links}author ${author}\ncommitter ${committer}\n\n${message}`;
    return this.write("commit", Buffer.from(text));
  }
}
