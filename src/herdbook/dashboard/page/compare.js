// Two versions side by side, and the unified diff of one change.

const textOf = (value) => (Array.isArray(value) ? value.join("\n") : String(value ?? ""));

// A browser takes seconds over many more elements than this.
const MOST_RUNS = 4000;

/** Lines, each run of one kind drawn as one element. Past `MOST_RUNS` the rest is plain text. */
function runsOf(lines, kindOf, draw) {
  const runs = [];
  let at = 0;
  while (at < lines.length && runs.length < MOST_RUNS) {
    const start = at, kind = kindOf(lines[at]);
    while (at < lines.length && kindOf(lines[at]) === kind) at += 1;
    runs.push(draw(kind, lines.slice(start, at).map((line) => line || " ").join("\n")));
  }
  return [runs, unmarked(lines.slice(at))];
}

const unmarked = (lines) => lines.length > 0 && html`
  <b>There are too many differences to mark. The rest is shown unmarked.</b><span>${lines.join("\n")}</span>`;

/** One field's lines, with those marked that the other side lacks. */
function SideField({ name, value, against }) {
  const others = new Set(textOf(against).split("\n"));
  const isOwn = (line) => line !== "" && !others.has(line);
  const draw = (own, text) => (own ? html`<mark>${text}</mark>` : html`<span>${text}</span>`);
  return html`
    <h4>${name.replace("_", " ")}</h4>
    <pre dir="auto">${runsOf(textOf(value).split("\n"), isOwn, draw)}</pre>`;
}

/** One side of a conflict's `parts`, which hold only the lines in dispute. */
function SideParts({ parts, side }) {
  const most = MOST_RUNS / 2;
  const draw = ({ [side]: lines }) => (lines.length ? html`<mark>${lines.join("\n")}</mark>` : html`<i>nothing here</i>`);
  return runs(parts, (part) => part.field).map(([field, own]) => html`
    <h4>${field.replace("_", " ")}</h4>
    <pre class="parts" dir="auto">${own.slice(0, most).map(draw)}${unmarked(own.slice(most).flatMap((part) => part[side]))}</pre>`);
}

/** Each side has a `title`, a `note`, its `content`, and may have an `action`. */
const Compare = ({ sides }) => html`
  <div class="compare">
    ${sides.map((side) => html`
      <div role="group" aria-label=${side.title}>
        <h3>${side.title} <small>${side.note}</small></h3>
        <div>${side.content}</div>
        ${side.action}
      </div>`)}
  </div>`;

function DiffLines({ lines }) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const draw = (kind, text) => html`<span class=${kind}>${text}</span>`;
  return html`<pre class="diff">${runsOf(lines, (line) => kinds[line[0]], draw)}</pre>`;
}

// Every change has these, and they say nothing of it. No other text can hide as one.
const BOOKKEEPING = /^[-+](created|updated)_at: ['"]?[\d-]{10}T[\d:.]+Z['"]?$/;

/** The lines that a unified diff adds and removes, alone. */
const ChangedLines = ({ diff }) => html`
  <${DiffLines} lines=${diff.split("\n").slice(2).filter((line) => /^[-+]/.test(line) && !BOOKKEEPING.test(line))} />`;

function Diff({ change }) {
  const { result, error } = useCall("diff", { id: change.id, old: change.previous_revision, new: change.revision });
  return result ? html`<${DiffLines} lines=${result.diff.split("\n").slice(2)} />` : html`<${Failure} error=${error} />`;
}
