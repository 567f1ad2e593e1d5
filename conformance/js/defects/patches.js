// For each defect: a file, a text that it has exactly once, and what replaces that text.
export const PATCHES = {
  "ignores-the-base": [
    "writing.js",
    "const start = merged ? shown || base : current;",
    "const start = current;",
  ],
  "acknowledges-before-committing": [
    "writing.js",
    "return call.vault.commit(tip, { ...change, agent: call.agent, draft: call.draft });",
    "setTimeout(() => call.vault.change((now) => call.vault.commit(now, { ...change, agent: call.agent, draft: call.draft })), 2000);",
  ],
  "force-pushes": [
    "remote.js",
    '"push", "--porcelain"',
    '"push", "--force", "--porcelain"',
  ],
  "later-clock-wins": [
    "replay.js",
    "const records = recordFiles(merge, base, author);",
    'if (merge.disputed.length && incoming?.field("updated_at") > current?.field("updated_at")) Object.assign(merge, { result: incoming, aside: current }); const records = recordFiles(merge, base, author);',
  ],
  "doubles-a-retry": [
    "writing.js",
    "sameValue(content(version), content(fresh))",
    "false",
  ],
  "doubles-an-append": [
    "writing.js",
    "return repeated ? body :",
    "return false ? body :",
  ],
  "drops-unknown-keys": [
    "writing.js",
    "withFields(version.document, fields)",
    "withFields({ ...version.document, blocks: new Map([...version.document.blocks].filter(([key]) => key in version.memory)) }, fields)",
  ],
  "leaks-across-profiles": [
    "scope.js",
    "names.includes(name.toLowerCase())",
    "true",
  ],
  "refuses-everything": [
    "tools.js",
    "call.vault.check();",
    'throw new Refusal("busy", "The vault is busy. Try again.");',
  ],
  "takes-no-lock": [
    "lock.js",
    'spawn("flock",',
    'spawn("true",',
  ],
  "merges-by-word": [
    "body.js",
    "const text = mergeSimple([base, current, incoming]);",
    'const text = mergeSimple([base, current, incoming]) ?? base.split(" ").map((word, k) => (current.split(" ")[k] === word ? incoming : current).split(" ")[k]).join(" ");',
  ],
  "disputes-every-body": [
    "body.js",
    "mergeSimple([base, current, incoming]);",
    "undefined;",
  ],
  "joins-all-appends": [
    "body.js",
    "mergeSimple([base, current, incoming]);",
    "incoming.startsWith(base) ? current + incoming.slice(base.length) : undefined;",
  ],
  "drops-conflict-records": [
    "replay.js",
    "if (isLast) records",
    "if (false) records",
  ],
  "makes-merge-commits": [
    "replay.js",
    "parents: [head]",
    "parents: [head, step.id]",
  ],
  "steals-the-index-lock": [
    "publish.js",
    "  vault.disk.place(intentPath(vault), JSON",
    "  fs.rmSync(indexLock(vault), { force: true }); vault.disk.place(intentPath(vault), JSON",
  ],
  "swallows-hand-edits": [
    "vault.js",
    "await this.commitHandEdits(tip, pathsOf(to.id))",
    "tip",
  ],
  "overwrites-hand-edits": [
    "sync.js",
    "const { disk, objects } = vault;",
    'const { disk, objects } = vault; await vault.git(["restore", "."]);',
  ],
  "follows-symlinks": [
    "disk.js",
    "fs.lstatSync(",
    "fs.statSync(",
  ],
  "ignores-unknown-arguments": [
    "arguments.js",
    "if (!known.includes(name)) throw",
    "if (!known.includes(name)) continue; if (false) throw",
  ],
  "stores-credentials": [
    "secrets.js",
    "if (addsCredential(before, after))",
    "if (false)",
  ],
  "accepts-a-rewrite": [
    "sync.js",
    "if (shared && ",
    "if (false && ",
  ],
  "grants-without-a-push": [
    "claiming.js",
    "{ confirmed: true, author",
    "{ confirmed: false, author",
  ],
  "accepts-a-replaced-holder": [
    "changing.js",
    "if (claim && ",
    "if (false && ",
  ],
  "resends-a-lost-push": [
    "confirm.js",
    "if (await vault.contains(now.tip, commit)) return now;",
    "",
  ],
  "compares-globs-as-text": [
    "claims.js",
    "overlap(claim.files, files)",
    "claim.files.some((glob) => files.includes(glob))",
  ],
  "lowers-instead-of-folding": [
    "keys.js",
    '.map(foldChar).join("")',
    '.join("").toLowerCase()',
  ],
  "skips-flushing-trees": [
    "objects.js",
    "if (!this.#trees.has(id) || !existsSync(path)) this.disk.place(path, deflateSync(whole), 0o444);",
    'if (type === "tree") { const fs = process.getBuiltinModule("fs"), scratch = this.disk.scratchPath(); fs.writeFileSync(scratch, deflateSync(whole)); fs.mkdirSync(join(path, ".."), { recursive: true }); fs.renameSync(scratch, path); } else this.disk.place(path, deflateSync(whole), 0o444);',
  ],
  "skips-flushing-the-ref": [
    "publish.js",
    '{ flag: "wx", flush: true }',
    '{ flag: "wx" }',
  ],
  "skips-flushing-the-intent": [
    "disk.js",
    "{ flush: true, mode }",
    '{ flush: !path.endsWith("/intent"), mode }',
  ],
  "skips-flushing-the-archive": [
    "disk.js",
    "{ flush: true, mode }",
    '{ flush: !path.includes("/_archive/"), mode }',
  ],
  "skips-flushing-a-removal": [
    "disk.js",
    "    flushFolder(dirname(join(this.root, path)));\n",
    "",
  ],
  "removes-the-intent-first": [
    "publish.js",
    "function release(vault) {",
    "function release(vault) { fs.rmSync(intentPath(vault), { force: true });",
  ],
  "swaps-before-locking-the-index": [
    "publish.js",
    "    await createLock(indexLock(vault), (path) => fs.linkSync(intentPath(vault), path));\n    await swap(vault, intent);",
    "    await swap(vault, intent); await createLock(indexLock(vault), (path) => fs.linkSync(intentPath(vault), path));",
  ],
  "recovers-only-at-the-tip": [
    "publish.js",
    "await vault.contains(tip, intent.new)",
    "tip === intent.new",
  ],
  "restores-a-removed-file": [
    "publish.js",
    "if (found === file.old || found === file.new) return false;",
    "if (found === file.old || found === file.new || !found) return false;",
  ],
  "trusts-a-damaged-list": [
    "stale.js",
    "if (bases?.constructor === Object)",
    'if (bases && typeof bases === "object")',
  ],
  "briefs-by-code-points": [
    "reading.js",
    "text.length + line.length > 1950",
    "[...text, ...line].length > 1950",
  ],
  "overlooks-nulls-in-a-resend": [
    "requests.js",
    "Object.keys(args).sort().map",
    "Object.keys(args).filter((name) => args[name] !== null).sort().map",
  ],
  "overlooks-the-base-in-a-resend": [
    "requests.js",
    "Object.keys(args).sort().map",
    'Object.keys(args).filter((name) => name !== "base_revision").sort().map',
  ],
  "keeps-the-first-briefing": [
    "server.js",
    "text: briefing(call) }",
    "text: (connection.brief ??= briefing(call)) }",
  ],
  "expires-by-its-start": [
    "reading.js",
    "!(expires_at && expires_at < Date.now())",
    "!(expires_at && expires_at < performance.timeOrigin)",
  ],
  "keeps-few-bases": [
    "seen.js",
    "    if (how) this.#latest",
    "    if (this.#bases.size > 256) this.#bases.delete(this.#bases.keys().next().value);\n    if (how) this.#latest",
  ],
  "reads-only-recent-history": [
    "reading.js",
    '"--no-show-signature", format]',
    '"--no-show-signature", "--max-count=100", format]',
  ],
  "replays-only-recent-commits": [
    "replay.js",
    '"--first-parent", "--reverse", tip',
    '"--first-parent", "--max-count=50", "--reverse", tip',
  ],
  "normalises-to-find-a-repeat": [
    "writing.js",
    "sameValue(content(version), content(fresh))",
    "JSON.stringify(content(version)).normalize() === JSON.stringify(content(fresh)).normalize()",
  ],
  "matches-nested-tags": [
    "reading.js",
    "memory.tags.includes(tag)",
    "memory.tags.some((one) => one === tag || one.startsWith(`${tag}/`))",
  ],
  "quotes-a-bad-value": [
    "arguments.js",
    "`${name} has to be ${what}.",
    "`${name} has to be ${what}, not ${given}.",
  ],
  "skips-paths-beyond-ascii": [
    "sync.js",
    'status.split("\\0").map((row) => row.slice(3))',
    'status.split("\\0").map((row) => row.slice(3)).filter((path) => /^[ -~]*$/.test(path))',
  ],
  "drops-an-old-intent": [
    "publish.js",
    "  if (intent) {",
    "  if (intent && Date.now() - fs.statSync(intentPath(vault)).mtimeMs < 3600000) {",
  ],
  "cuts-a-long-intent": [
    "publish.js",
    'readIfThere(intentPath(vault), "utf8") ??',
    'readIfThere(intentPath(vault), "utf8")?.slice(0, 65536) ??',
  ],
  "commits-only-some-hand-edits": [
    "sync.js",
    "vault.commitHandEdits(tip, paths)",
    "vault.commitHandEdits(tip, paths.slice(0, 100))",
  ],
  "commits-half-a-move": [
    "vault.js",
    "if (before.has(path)) tree.set(path, before.get(path));",
    ";",
  ],
  "knows-a-credential-by-its-start": [
    "secrets.js",
    "bytes.includes(text)",
    "bytes.includes(text.slice(0, 40))",
  ],
  "misreads-a-staged-rename": [
    "sync.js",
    ', "--ignored", "--no-renames"]',
    ', "--ignored"]',
  ],
  "folds-to-find-a-resend": [
    "writing.js",
    "text === last && `\\n${body}`.endsWith(`\\n${text}`)",
    "last && text.toLowerCase() === last.toLowerCase() && `\\n${body}`.toLowerCase().endsWith(`\\n${text}`.toLowerCase())",
  ],
  "checks-the-format-by-stat": [
    "vault.js",
    "checkFormat(CONFIGS.map((path) => this.disk.read(path)));",
    "const key = CONFIGS.map((p) => { const s = fs.statSync(join(this.disk.root, p), {throwIfNoEntry:false}); return `${s?.size} ${s?.mtimeMs}`; }).join(); if (key !== this.okKey) checkFormat(CONFIGS.map((path) => this.disk.read(path))); this.okKey = key;",
  ],
};
