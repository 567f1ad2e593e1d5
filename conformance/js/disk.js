// Files, flushed and never reached through a symbolic link (COMMIT-2, VAULT-7).
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { idOf, Version } from "./version.js";

export function readIfThere(path, encoding) {
  try {
    return fs.readFileSync(path, encoding);
  } catch (error) {
    if (error.code !== "ENOENT") throw error;
  }
}

export function flushFolder(path) {
  const descriptor = fs.openSync(path);
  fs.fsyncSync(descriptor);
  fs.closeSync(descriptor);
}

export const isSafe = (path) => path.isWellFormed() && !path.split("/").some((part) => /^(\.{0,2}|\.git|git~1)$/i.test(part));

export class Disk {
  constructor(root) {
    this.root = root;
    this.gitDir = join(root, ".git");
    this.shared = join(this.gitDir, "herdbook");
  }

  scratchPath() {
    fs.mkdirSync(this.shared, { recursive: true });
    return join(this.shared, `js-${randomUUID()}`);
  }

  /** Make a file appear whole, at an absolute path. */
  place(path, bytes, mode = 0o666) {
    const scratch = this.scratchPath();
    fs.writeFileSync(scratch, bytes, { flush: true, mode });
    const made = fs.mkdirSync(dirname(path), { recursive: true });
    fs.renameSync(scratch, path);
    for (let name = path; name.length >= (made ?? path).length; name = dirname(name)) flushFolder(dirname(name));
  }

  /** "file", "folder", "absent" or "forbidden". */
  kind(path) {
    const parts = path.split("/");
    if (!isSafe(path)) return "forbidden";
    let stat;
    for (let depth = 1; depth <= parts.length; depth++) {
      if (stat?.isFile()) return "forbidden";
      stat = fs.lstatSync(join(this.root, ...parts.slice(0, depth)), { throwIfNoEntry: false });
      if (!stat) return "absent";
      if (!stat.isFile() && !stat.isDirectory()) return "forbidden";
    }
    return stat.isFile() ? "file" : "folder";
  }

  read(path) {
    const bytes = this.kind(path) === "file" && readIfThere(join(this.root, path));
    return bytes ? new Version(path, bytes) : undefined;
  }

  names(folder) {
    return this.kind(folder) === "folder" ? fs.readdirSync(join(this.root, folder)).sort() : [];
  }

  /** The paths of all files below a folder. */
  walk(folder) {
    const paths = this.names(folder).map((name) => `${folder}/${name}`);
    return paths.flatMap((path) => (this.kind(path) === "file" ? [path] : this.walk(path)));
  }

  write(path, bytes, mode) {
    if (["file", "absent"].includes(this.kind(path))) this.place(join(this.root, path), bytes, mode);
  }

  remove(path) {
    if (this.kind(path) !== "file") return;
    fs.rmSync(join(this.root, path));
    flushFolder(dirname(join(this.root, path)));
    // An empty folder would stand in the way of a file that takes its name.
    for (let folder = dirname(path); folder !== "." && !idOf(path) && !this.names(folder).length; folder = dirname(folder)) {
      fs.rmdirSync(join(this.root, folder));
    }
  }

  setRunnable(path, runnable) {
    if (this.kind(path) !== "file") return;
    const { mode } = fs.statSync(join(this.root, path));
    if (Boolean(mode & 0o100) !== runnable) fs.chmodSync(join(this.root, path), runnable ? mode | 0o100 : mode & 0o666);
  }
}
