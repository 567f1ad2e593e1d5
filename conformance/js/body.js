// The required merges of a body (BODY-1, BODY-12). All else is a contradiction (BODY-20).

const WORD = "[A-Za-z0-9]+";
const PHRASE = `(?=[A-Za-z])${WORD}(?: ${WORD})*\\.?`;
const whole = (pattern) => new RegExp(`^(?:${pattern})$`);
const ONE_WORD = whole(`(?=[A-Za-z])${WORD}`);
const SENTENCE = whole(`(?=[A-Z])(?:${WORD} )+(?:[0-9]+|[A-Za-z]{7,})\\.`);
const HEAD = new RegExp(`^(?:#{1,6} ${PHRASE}(?:\\n|$))?(?:\\|(?: ${PHRASE} \\|)+\\n\\|(?:-+\\|)+\\n)?`);
const ITEM = whole(`- (?:\\[[ x]\\] )?${PHRASE}`);
const ROW = whole(`\\|(?: ${WORD}(?: ${WORD})* \\|)+`);
const LINE = whole(PHRASE);

const unticked = (unit) => unit.replace(/^- \[x\]/, "- [ ]");
const boxOrFirstCell = (unit) => unit.match(/^- \[.\]|^\|[^|]*/)?.[0];
const wordsOf = (unit) => unit.replace(/^- \[.\]/, "").toLowerCase().match(/[a-z0-9]+/g);
const begins = (short, long) => short.every((unit, k) => unit === long[k]);

/** The three versions of a block as their shared `head` and their units, if the block is simple. */
function cut(blocks) {
  const [head] = blocks[0].match(HEAD);
  if (!blocks.every((block) => block.startsWith(head))) return undefined;
  const texts = blocks.map((block) => block.slice(head.length));
  if (!texts[0]) return texts.join("") ? undefined : { head, sides: [[], [], []] };
  const lines = texts.map((text) => text.split("\n"));
  const all = (sides, pattern) => sides.flat().every((unit) => pattern.test(unit));
  if (head.includes("|")) {
    const widths = new Set([...head.split("\n").slice(-3, -1), ...lines.flat()].map((row) => row.split("|").length));
    return all(lines, ROW) && widths.size === 1 ? { head, sides: lines, gap: "\n" } : undefined;
  }
  const areWords = all(lines, ONE_WORD) && !/[A-Z]/.test(texts[0]);
  // Other lines may be one wrapped sentence, so they can only be added to.
  const isLog = all(lines, LINE) && lines.every((side) => begins(lines[0], side));
  if (all(lines, ITEM) || all(lines, SENTENCE) || areWords || isLog) return { head, sides: lines, gap: "\n" };
  const sentences = texts.map((text) => text.split(/(?<=\.) /));
  return all(sentences, SENTENCE) ? { head, sides: sentences, gap: " " } : undefined;
}

/** For each unit of the result, its versions from the base's to the merged one. */
function histories([base, current, incoming]) {
  if (Math.min(current.length, incoming.length) < base.length) return undefined;
  const old = base.map((unit, k) => [...new Set([unit, current[k], incoming[k]])]);
  const isOneStep = ([was, now = was, rival]) =>
    !rival && (unticked(was) === unticked(now) || boxOrFirstCell(was) === boxOrFirstCell(now));
  if (!old.every(isOneStep)) return undefined;
  const [ours, theirs] = [current, incoming].map((side) => side.slice(base.length));
  // Any of those units could be the one that took the last one's place.
  const isUnclear = (side) => side.length > base.length && unticked(side[base.length - 1]) !== unticked(base.at(-1));
  if ([current, incoming].some(isUnclear)) return undefined;
  const added = `${ours}` === `${theirs}` ? ours : [...ours, ...theirs];
  return [...old, ...added.map((unit) => [unit])];
}

/** Whether no unit can be taken for another, as it could after a move or an insertion. */
function areDistinct(units) {
  const names = units.flatMap((versions) => [...new Set(versions.map((unit) => wordsOf(unit).join(" ")))]);
  const keys = units.filter(([unit]) => unit.startsWith("|")).map(([row]) => row.split("|")[1]);
  const words = units.map((versions) => new Set(versions.flatMap(wordsOf)));
  const isCorrected = ([was, now = was]) => unticked(was) !== unticked(now);
  const isAlone = (own) => words.every((other) => other === own || ![...own].some((word) => other.has(word)));
  return (
    [names, keys].every((texts) => new Set(texts).size === texts.length) &&
    units.every((versions, k) => !isCorrected(versions) || isAlone(words[k]))
  );
}

function mergeSimple(bodies) {
  const split = bodies.map((body) => body.split("\n\n"));
  const isTooMuch = (body) => body.length > 4000 || /^- .*\n\n- /m.test(body);
  if (bodies.some(isTooMuch) || split.some(({ length }) => length !== split[0].length)) return undefined;
  const blocks = split[0].map((_, k) => cut(split.map((side) => side[k])));
  const units = blocks.map((block) => block && histories(block.sides));
  if (!units.every(Boolean) || !areDistinct(units.flat())) return undefined;
  return blocks.map(({ head, gap }, k) => head + units[k].map((versions) => versions.at(-1)).join(gap)).join("\n\n");
}

export function mergeBody(base, current, incoming) {
  if (incoming === base || incoming === current) return { text: current, clash: false };
  if (current === base) return { text: incoming, clash: false };
  const text = mergeSimple([base, current, incoming]);
  return { text: text ?? current, clash: text === undefined };
}
