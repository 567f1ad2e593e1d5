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
};
