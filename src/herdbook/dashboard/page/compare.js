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
  if (at < lines.length) {
    runs.push(html`<b>There are too many differences to mark. The rest is shown unmarked.</b>`);
    runs.push(html`<span>${lines.slice(at).join("\n")}</span>`);
  }
  return runs;
}

/** One field's lines, with those marked that the other side lacks. */
function SideField({ name, value, against }) {
  const others = new Set(textOf(against).split("\n"));
  const isOwn = (line) => line !== "" && !others.has(line);
  const draw = (own, text) => (own ? html`<mark>${text}</mark>` : html`<span>${text}</span>`);
  return html`
    <h4>${name.replace("_", " ")}</h4>
    <pre dir="auto">${runsOf(textOf(value).split("\n"), isOwn, draw)}</pre>`;
}

/** Each side has a `title`, a `note`, its `values`, and may have an `action`. */
function Compare({ fields, sides }) {
  return html`
    <div class="compare">
      ${sides.map((side, at) => html`
        <section aria-label=${side.title}>
          <h3>${side.title} <small>${side.note}</small></h3>
          <div>
            ${side.values?.retired_at && html`<${Notice}>Forgotten. ${side.values.retired_reason}<//>`}
            ${side.values
              ? fields.map((name) => html`
                <${SideField} name=${name} value=${side.values[name]} against=${sides[1 - at].values?.[name]} />`)
              : html`<${Notice}>Deleted, or it cannot be read.<//>`}
          </div>
          ${side.action}
        </section>`)}
    </div>`;
}

function Diff({ change }) {
  const given = { id: change.id, old: change.previous_revision, new: change.revision };
  const { result, error } = useCall("diff", given);
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  if (!result) return html`<${Failure} error=${error} />`;
  const draw = (kind, text) => html`<span class=${kind}>${text}</span>`;
  return html`
    <pre class="diff">${runsOf(result.diff.split("\n").slice(2), (line) => kinds[line[0]], draw)}</pre>`;
}
