// Reading globs, and whether some path matches two of them (GLOB-1 to GLOB-3).
import { Refusal } from "./errors.js";

const WILDCARD = /[*?[]/;
const TOKEN = /\[(?:[!^]|(?![!^])).[^\]]*\]|./gsu;
const SLASH = 0x2f;
const LONGEST = 200;
const MOST_TEXT = 26_000;
const MOST_STEPS = 2_000_000;

// A pattern is a list of steps, of which one with `run` repeats. A step of a name takes a code point
// by its `ranges`. A step of a path takes a name by any of its `patterns`.
const ANY_CHAR = { negated: true, ranges: [] };
const ANY_CHARS = { ...ANY_CHAR, run: true };
const ANY_NAMES = { patterns: [[ANY_CHARS]], run: true };

const rangeOf = (low, high = low) => [low.codePointAt(0), high.codePointAt(0)];
const literal = (char) => ({ negated: false, ranges: [rangeOf(char)] });

function charStep(token) {
  if (token === "*" || token === "?") return token === "*" ? ANY_CHARS : ANY_CHAR;
  if (!token.startsWith("[")) return literal(token);
  const [, negation, members] = token.match(/^\[([!^]?)(.*)\]$/su);
  return { negated: Boolean(negation), ranges: [...members.matchAll(/(.)(?:-(.))?/gsu)].map(([, low, high]) => rangeOf(low, high)) };
}

function nameStep(name) {
  if (name === "**") return ANY_NAMES;
  const ownText = name.includes("[") && !/[*?]/.test(name) ? [[...name].map(literal)] : [];
  return { patterns: [name.match(TOKEN).map(charStep), ...ownText] };
}

function choicesOf(glob) {
  const choices = [glob];
  for (let at = 0; at < choices.length && choices.length <= 32; ) {
    const found = choices[at].match(/\{([^{}]*)\}/);
    if (!found) at++;
    else choices.splice(at, 1, ...found[1].split(",", 33).map((part) => found.input.replace(found[0], () => part)));
  }
  return choices;
}

function pathPattern(choice) {
  const names = choice.split("/").filter((name) => name && name !== ".");
  if (!choice || /[{}]/.test(choice) || names.some((name) => name === ".." || name.match(TOKEN).includes("["))) return undefined;
  const last = names.at(-1);
  if (WILDCARD.test(choice) && !choice.includes("/")) names.unshift("**");
  if (choice.endsWith("/") || !last || !(WILDCARD.test(last) || last.includes(".", 1))) names.push("**");
  return names.map(nameStep);
}

/** A pattern for each choice; none if the glob is malformed. */
function patternsOf(glob) {
  const patterns = choicesOf(glob).map(pathPattern);
  return patterns.length <= 32 && patterns.every(Boolean) ? patterns : [];
}

class TooMuchWork extends Error {}

/** Whether both patterns can take the same items. `share` tells if two steps take one item. */
function meet(a, b, share) {
  const reached = new Set([0]);
  const width = b.length + 1;
  for (const place of reached) {
    const [x, y] = [a[Math.floor(place / width)], b[place % width]];
    if (!x && !y) return true;
    if (x?.run) reached.add(place + width);
    if (y?.run) reached.add(place + 1);
    if (x && y && share(x, y)) reached.add(place + (x.run ? 0 : width) + (y.run ? 0 : 1));
  }
  return false;
}

/** If two steps share a code point, they share one at the edge of a range. */
function sharedChar(x, y) {
  const takes = ({ negated, ranges }, code) => negated !== ranges.some(([low, high]) => low <= code && code <= high);
  const edges = [[0, SLASH], ...x.ranges, ...y.ranges].flatMap(([low, high]) => [low, high + 1]);
  return edges.some((code) => code !== SLASH && code <= 0x10ffff && takes(x, code) && takes(y, code));
}

/** What would take too long to tell counts as an overlap. */
export function overlap(globs, others) {
  if (!globs.length || !others.length) return false;
  const all = [...globs, ...others];
  if (all.some((glob) => [...glob].length > LONGEST) || all.join("").length > MOST_TEXT) return true;
  let left = MOST_STEPS;
  const counted = (share, cost) => (x, y) => {
    if ((left -= cost(x, y)) < 0) throw new TooMuchWork();
    return share(x, y);
  };
  const chars = counted(sharedChar, (x, y) => 1 + x.ranges.length + y.ranges.length);
  const names = counted((x, y) => x.patterns.some((a) => y.patterns.some((b) => meet(a, b, chars))), () => 1);
  const theirs = others.flatMap(patternsOf);
  try {
    return globs.flatMap(patternsOf).some((a) => theirs.some((b) => meet(a, b, names)));
  } catch (error) {
    if (error instanceof TooMuchWork) return true;
    throw error;
  }
}

/** One of a call's globs, as it is stored. */
export function checkGlob(text) {
  const glob = text.trim().normalize("NFC").replaceAll("\\", "/");
  if (!glob) return glob;
  if ([...glob].length <= LONGEST && !/^([/~!]|[A-Za-z]:\/)|(?! )[\p{C}\p{Z}]/u.test(glob) && patternsOf(glob).length) return glob;
  throw new Refusal("invalid", "One of files is no well-formed glob of up to 200 characters. Write it like src/**/*.js.");
}
