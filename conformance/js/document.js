// A memory file as blocks of text, so that a rewrite keeps what a person typed.
import { isUtf8 } from "node:buffer";
import { Unreadable } from "./errors.js";
import { commentsIn, convert } from "./fields.js";
import { writeValue } from "./yaml.js";

export const MAX_FILE = 1024 * 1024;
const RULE = /^---[ \t]*$/;
const SPACED_KEY = /^("[^"]*"|'[^']*'|[\p{L}\p{N}_][^:#]*)[ \t]*:(?=[ \t]|$)/u;
const TIGHT_KEY = /^([A-Za-z_][\p{L}\p{N}_-]*):(?!\/\/)/u;

const hasText = (line) => /[^ \t]/.test(line);
const sourceOf = ({ lines, valueAt }) => lines.join("\n").slice(valueAt);

export function trimBody(text) {
  const lines = text.split(/\r\n|\r|\n/);
  return lines.slice(lines.findIndex(hasText), lines.findLastIndex(hasText) + 1).join("\n");
}

/** `blocks` maps each key to `{ above, lines, value }`; `below` is the comments after the last. */
export function emptyDocument() {
  return { mark: "", eol: "\n", before: [], blocks: new Map(), below: [], gap: [], body: "", after: [""] };
}

function readBlocks(lines, document) {
  if (lines.length > 20_000) throw new Unreadable("the frontmatter has more than 20,000 lines");
  const { blocks } = document;
  let comments = [];
  let block;
  for (const line of lines) {
    const start = SPACED_KEY.exec(line) ?? TIGHT_KEY.exec(line);
    if (!hasText(line) || (block ? /^#/ : /^[ \t]*#/).test(line)) {
      comments.push(line);
    } else if (start) {
      const key = start[1].trimEnd().replace(/^(["'])(.*)\1$/, "$2").toLowerCase();
      if (blocks.has(key)) throw new Unreadable(`the key ${key} is repeated`);
      block = { above: comments, lines: [line], valueAt: start[0].length };
      blocks.set(key, block);
      comments = [];
    } else if (block && /^(-$|- |[ \t\]}])/.test(line)) {
      block.lines.push(...comments.splice(0), line);
    } else {
      throw new Unreadable(`this line is not "key: value": ${line.slice(0, 60)}`);
    }
  }
  if (blocks.size > 1000) throw new Unreadable("it has more than 1,000 keys");
  const tally = { nodes: 0 };
  for (const [key, each] of blocks) {
    each.value = convert(key, sourceOf(each), tally);
  }
  document.below = comments;
}

export function parse(bytes) {
  if (bytes.length > MAX_FILE) throw new Unreadable("it is over 1 MiB");
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Unreadable("it is not UTF-8 text");
  const document = emptyDocument();
  const text = bytes.toString();
  document.mark = text.startsWith("\ufeff") ? "\ufeff" : "";
  document.eol = text.match(/\r\n|\r|\n/)?.[0] ?? "\n";
  let lines = text.slice(document.mark.length).split(/\r\n|\r|\n/);
  const open = lines.findIndex(hasText);
  if (RULE.test(lines[open] ?? "")) {
    const close = lines.findIndex((line, index) => index > open && RULE.test(line));
    if (close < 0) throw new Unreadable("the frontmatter has no closing ---");
    document.before = lines.slice(0, open);
    readBlocks(lines.slice(open + 1, close), document);
    lines = lines.slice(close + 1);
  }
  document.body = trimBody(lines.join("\n"));
  if (document.body) {
    document.gap = lines.slice(0, lines.findIndex(hasText));
    document.after = lines.slice(lines.findLastIndex(hasText) + 1);
  } else if (!document.blocks.size) {
    throw new Unreadable("it is empty");
  }
  return document;
}

export function render({ mark, eol, before, blocks, below, gap, body, after }) {
  const front = [...blocks.values()].flatMap((block) => [...block.above, ...block.lines]);
  const text = body ? [...gap, ...body.split("\n")] : [];
  return Buffer.from(mark + [...before, "---", ...front, ...below, "---", ...text, ...after].join(eol));
}

const comparable = (value) =>
  JSON.stringify(value, (_, part) => (part instanceof Map ? { map: [...part].sort() } : part));

export const sameValue = (a, b) => comparable(a) === comparable(b);

/** A copy with some keys changed; null or an empty list removes one (FILE-11). */
export function withFields(document, fields) {
  const blocks = new Map(document.blocks);
  for (const [key, given] of Object.entries(fields)) {
    const value = given === null || given?.length === 0 ? undefined : given;
    const old = blocks.get(key);
    if (given === undefined || sameValue(old?.value, value)) continue;
    const above = old ? [...old.above, ...commentsIn(key, sourceOf(old))] : [];
    const lines = value === undefined ? [] : [`${key}: ${writeValue(value)}`];
    blocks.set(key, { above, lines, value, valueAt: key.length + 1 });
  }
  return { ...document, blocks };
}
