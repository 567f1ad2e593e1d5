// The part of YAML that frontmatter values need. Every scalar is text (FILE-6).
import { Unreadable } from "./errors.js";

/** Tolerated in an unknown key, unlike a passed limit. */
export class NotYaml extends Unreadable {}

const ESCAPES = {
  0: "\0", a: "\x07", b: "\b", t: "\t", "\t": "\t", n: "\n", v: "\v", f: "\f", r: "\r", e: "\x1b",
  " ": " ", '"': '"', "/": "/", "\\": "\\", N: "\x85", _: "\xa0", L: "\u2028", P: "\u2029",
};
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'/sy;
const KEY = /("(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*'|[^\s[\]{}#&*!|>'"%@`](?:[^\n#]|(?<! )#)*?):(?=\s|$)/y;
const PLAIN = /(?![-?:](?:\s|$))[^\s[\]{},#*|>'"%@`](?:[^\n:#]|:(?=\S)|(?<=\S)#)*/y;
const MORE_PLAIN = /(?!#)(?:[^\n:#]|:(?=\S)|(?<=\S)#)+/y;
const FLOW_PLAIN = /[^\s[\]{},#*|>'"%@`](?:[^[\]{},:#]|:(?![\s[\]{},])|(?<=\S)#)*/y;
const GAP = /(?:[ \t\n]|(?<=^|\s)#[^\n]*)*/y;

const unfold = (breaks) => "\n".repeat(breaks.split("\n").length - 2) || " ";
const fold = (text) => text.replace(/(?<![ \t])[ \t]*\n[ \t\n]*/g, unfold);

function unescape(whole, code) {
  if (code === undefined) return unfold(whole);
  if (code[0] === "\n") return "";
  const point = code.length > 1 ? parseInt(code.slice(1), 16) : NaN;
  if (point <= 0x10ffff) return String.fromCodePoint(point);
  if (code in ESCAPES) return ESCAPES[code];
  throw new NotYaml(`\\${code} is no escape`);
}

function unquote(text) {
  const inner = text.slice(1, -1);
  if (text[0] === "'") return fold(inner).replaceAll("''", "'");
  const special = /\\(x\p{AHex}{2}|u\p{AHex}{4}|U\p{AHex}{8}|\n[ \t]*|.)|(?<![ \t])[ \t]*\n[ \t\n]*/gsu;
  return inner.replace(special, unescape);
}

class Reader {
  at = 0;

  constructor(text, tally) {
    this.text = text;
    this.tally = tally;
  }

  take(pattern) {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.text);
    if (match) this.at = pattern.lastIndex;
    return match;
  }

  sees(pattern) {
    pattern.lastIndex = this.at;
    return pattern.test(this.text);
  }

  /** Take a pattern in which each `#` starts a comment. */
  pass(pattern) {
    const match = this.take(pattern);
    for (const comment of match?.[0].matchAll(/#[^\n]*/g) ?? []) this.tally.comments?.set(match.index + comment.index, comment[0]);
    return match;
  }

  /** Move to the next token and give its column: -1 at the end, Infinity on the key's own line. */
  next() {
    this.pass(GAP);
    if (this.at === this.text.length) return -1;
    const lineEnd = this.text.lastIndexOf("\n", this.at);
    return lineEnd < 0 ? Infinity : this.at - lineEnd - 1;
  }

  enter(depth) {
    if (depth > 8) throw new Unreadable("collections nest more than 8 deep");
  }

  count() {
    if (++this.tally.nodes > 20_000) throw new Unreadable("it has more than 20,000 YAML nodes");
    while (this.take(/[&!][^\s,[\]{}]*/y)) this.pass(GAP);
    if (this.sees(/\*[\w-]+(?=[\s,\]}?:%@`]|$)/y)) throw new Unreadable("it has a YAML alias");
  }

  /** A block node, under a key or a dash at column `parent`. */
  node(parent, depth, underKey) {
    const from = this.at;
    let column = this.next();
    const below = () => this.text.slice(from, this.at).includes("\n");
    const dash = /-(?=\s|$)/y;
    const outside = column <= parent && !(underKey && column === parent && this.sees(dash));
    if (column < 0 || (below() && outside)) return "";
    this.count();
    column = this.next();
    if (below() || !underKey) {
      if (this.sees(dash)) {
        this.enter(depth + 1);
        const items = [];
        while (this.next() === column && this.take(dash)) items.push(this.node(column, depth + 1));
        return items;
      }
      if (this.sees(KEY)) {
        this.enter(depth + 1);
        const map = new Map();
        while (this.next() === column) {
          this.count();
          const key = this.take(KEY);
          if (!key) throw new NotYaml("a line of a mapping has no key");
          const name = /^["']/.test(key[1]) ? unquote(key[1]) : key[1].trim();
          map.set(name, this.node(column, depth + 1, true));
        }
        return map;
      }
    }
    if (this.sees(/[|>]/y)) return this.blockScalar(parent);
    return this.sees(/["'[{]/y) ? this.flow(depth) : this.plain(parent);
  }

  plain(parent) {
    let text = this.take(PLAIN)?.[0];
    if (text === undefined) throw new NotYaml("a value starts with a sign that YAML reserves");
    const continuation = new RegExp(`\\n(?: *\\n)* {${parent + 1},}(?=[^\\s#])`, "y");
    for (let gap; (gap = this.take(continuation)); ) text += gap[0] + (this.take(MORE_PLAIN) ?? "");
    return fold(text.trimEnd());
  }

  blockScalar(parent) {
    const header = this.pass(/([|>])([+-]?[1-9]?[+-]?)(?: +#[^\n]*| *)(?=\n|$)/y);
    if (!header) throw new NotYaml("text follows | or >");
    const digit = header[2].match(/\d/);
    const found = this.text.slice(this.at).match(/\n( *)[^ \n]/)?.[1].length ?? 0;
    const indent = digit ? parent + Number(digit[0]) : Math.max(found, parent + 1);
    const line = new RegExp(`\\n(?: {${indent}}([^\\n]*)| *(?=\\n|$))`, "y");
    let text = "";
    for (let match; (match = this.take(line)); ) text += `${match[1] ?? ""}\n`;
    if (header[1] === ">") {
      text = text.replace(/^(\S.*)\n(\n*)(?=\S)/gm, (_, words, breaks) => words + (breaks || " "));
    }
    if (header[2].includes("+")) return text;
    return text.replace(/(?<!\n)\n+$/, header[2].includes("-") ? "" : "\n");
  }

  flow(depth) {
    const quoted = this.take(QUOTED);
    if (quoted) return unquote(quoted[0]);
    const open = this.take(/[[{]/y)?.[0];
    if (!open) {
      const plain = this.take(FLOW_PLAIN);
      if (!plain) throw new NotYaml("a quote or a bracket is not closed");
      return fold(plain[0].trimEnd());
    }
    this.enter(depth + 1);
    const close = open === "[" ? /]/y : /}/y;
    const item = () => (this.pass(GAP), this.count(), this.flow(depth + 1));
    const entries = [];
    while ((this.pass(GAP), !this.take(close))) {
      const entry = [item()];
      this.pass(GAP);
      if (this.take(/:/y)) entry.push((this.pass(GAP), this.sees(/[,\]}]/y) ? "" : item()));
      entries.push(entry);
      this.pass(GAP);
      if (!this.take(/,/y) && !this.sees(close)) throw new NotYaml("a bracket is not closed");
    }
    if (open === "{") return new Map(entries.map(([key, value = ""]) => [key, value]));
    return entries.map((entry) => (entry.length > 1 ? new Map([entry]) : entry[0]));
  }
}

/** What follows a key's colon, as a text, an array, a Map, or undefined for null. `tally` may collect `comments`. */
export function readValue(source, tally = { nodes: 0 }) {
  const text = source.replace(/(?<=\n)[ \t]+/g, (indent) => indent.replaceAll("\t", "  "));
  const reader = new Reader(text, tally);
  reader.pass(GAP);
  reader.take(/~|null|Null|NULL/y);
  if (reader.next() < 0) return undefined;
  reader.at = 0;
  const value = reader.node(0, 0, true);
  if (reader.next() >= 0) throw new NotYaml("text follows the value");
  return value;
}

/** Spelled so that YAML 1.1 and 1.2 agree (FILE-10). */
export function writeValue(value) {
  if (value instanceof Date) return `'${value.toISOString()}'`;
  if (Array.isArray(value)) return `[${value.map(writeValue).join(", ")}]`;
  if (typeof value === "number") return String(value).replace(/^(-?\d)e/, "$1.0e");
  const word = /^(?:y|n|yes|no|on|off|true|false|null)$/i;
  if (/^[A-Za-z](?:[\w ./-]*[\w.])?$/.test(value) && !word.test(value)) return value;
  const escape = (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}
