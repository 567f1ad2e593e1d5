// From the text of a value to what its key means (FILE-5 to FILE-8).
import { Unreadable } from "./errors.js";
import { NotYaml, readValue } from "./yaml.js";

export const TYPES = ["user", "feedback", "project", "reference"];
export const KINDS = ["decision", "fact", "gotcha", "pattern", "preference"];
export const SETS = ["tags", "evidence", "supersedes"];

function fail(expected) {
  throw new Unreadable(`it should be ${expected}`);
}

const text = (value) => (typeof value === "string" ? value.trim() : fail("text"));
const oneOf = (words) => (value) =>
  words.find((word) => word === text(value).toLowerCase()) ?? fail(`one of ${words.join(", ")}`);

function number(value) {
  const match = text(value).replace(",", ".").match(/^([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) *(%?)$/i);
  const result = match ? Number(match[1]) / (match[2] ? 100 : 1) : NaN;
  return Number.isFinite(result) ? result : fail("a number");
}

function listItem(item) {
  if (!(item instanceof Map) || item.size !== 1) return text(item);
  return [...item][0].map(text).join(": ").trim();
}

const list = (cut) => (value) => {
  const items = Array.isArray(value) ? value.map(listItem) : cut(text(value)).map(text);
  const kept = [...new Set(items.filter(Boolean))];
  return kept.length ? kept : undefined;
};

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const TIME = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?)?$/i;

export function time(value) {
  const month = (name) => MONTHS.indexOf(name.toLowerCase()) + 1;
  const digits = text(value)
    .replace(/^([a-z]{3})[a-z]*\.? (\d\d?),? (\d{4})/i, (_, m, d, y) => `${y}-${month(m)}-${d}`)
    .replace(/^(\d\d?) ([a-z]{3})[a-z]*,? (\d{4})/i, (_, d, m, y) => `${y}-${month(m)}-${d}`);
  const match = digits.match(TIME) ?? fail("a date such as 2026-04-14");
  const [y, m, d, h = "0", min = "00", s = "00", part = "", sign, zh, zm = "00"] = match.slice(1);
  const day = `${y}-${m.padStart(2, "0")}-${d.padStart(2, "0")}`;
  const clock = `${h.padStart(2, "0")}:${min}:${s}.${part.padEnd(3, "0").slice(0, 3)}`;
  const result = new Date(`${day}T${clock}${sign ? `${sign}${zh}:${zm}` : "Z"}`);
  const exists = !isNaN(result) && new Date(day).toISOString().startsWith(day);
  const year = result.getUTCFullYear();
  return exists && year >= 1 && year <= 9999 ? result : fail("a date that exists");
}

const CONVERTERS = new Map(Object.entries({
  type: oneOf(TYPES),
  kind: oneOf(KINDS),
  author: text,
  retired_reason: text,
  profile: (value) => (text(value).toLowerCase() === "global" ? undefined : text(value)),
  importance: number,
  confidence: number,
  tags: list((one) => one.split(",")),
  supersedes: list((one) => one.split(",")),
  evidence: list((one) => [one]),
  created_at: time,
  updated_at: time,
  expires_at: time,
  retired_at: time,
}));

const isProse = (key) => key === "name" || key === "description";
const isHashtags = (key, source) => key === "tags" && /^(?:#[^\s#,]+[ ,]*)+$/.test(source.trim());

/** The text of a value that is one valid quoted or block scalar. */
function scalarOf(source) {
  if (!/^\s*["'|>]/.test(source)) return undefined;
  try {
    const value = readValue(source);
    return typeof value === "string" ? value.trim() : undefined;
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
  }
}

function asTyped(key, source) {
  const scalar = scalarOf(source);
  if (scalar !== undefined) return scalar;
  const lines = source.split("\n").filter((line, index) => !index || !line.startsWith("#"));
  const typed = lines.map((line) => line.trim()).filter(Boolean).join(" ");
  return key === "description" && /^(~|null|Null|NULL)$/.test(typed) ? "" : typed;
}

/** The comments inside a known key's block. In prose as typed and in hashtags, `#` is text. */
export function commentsIn(key, source) {
  if (isHashtags(key, source)) return [];
  if (isProse(key) && scalarOf(source) === undefined) return source.match(/(?<=\n)#[^\n]*/g) ?? [];
  const comments = new Map();
  try {
    readValue(source, { nodes: 0, comments });
  } catch (error) {
    if (!(error instanceof NotYaml)) throw error;
  }
  return [...comments.values()];
}

/** The converted value, or undefined if it is absent. */
export function convert(key, source, tally) {
  if (isProse(key)) return asTyped(key, source) || undefined;
  if (isHashtags(key, source)) return [...new Set(source.match(/[^\s#,]+/g))];
  const converter = CONVERTERS.get(key);
  try {
    const value = readValue(source, tally);
    if (!converter) return value;
    return value === undefined || value.trim?.() === "" ? undefined : converter(value);
  } catch (error) {
    if (error instanceof NotYaml && !converter) return { notYaml: source };
    throw error instanceof Unreadable ? new Unreadable(`${key}: ${error.message}`) : error;
  }
}
