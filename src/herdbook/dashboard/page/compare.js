// Two versions side by side, and the unified diff of one change.

const textOf = (value) => (Array.isArray(value) ? value.join("\n") : String(value ?? ""));

/** One field's lines, with those marked that the other side lacks. */
function SideField({ name, value, against }) {
  const others = new Set(textOf(against).split("\n"));
  return html`
    <h4>${name.replace("_", " ")}</h4>
    <pre dir="auto">${textOf(value).split("\n").map((line) => (
      line && !others.has(line) ? html`<mark>${line}</mark>` : html`<span>${line || " "}</span>`
    ))}</pre>`;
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
  return html`
    <pre class="diff">${result.diff.split("\n").slice(2).map((line) => html`
      <span class=${kinds[line[0]]}>${line}</span>`)}</pre>`;
}
