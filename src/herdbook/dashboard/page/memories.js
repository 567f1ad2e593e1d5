// The timeline of memories.

const Card = ({ app, memory }) => html`
  <button class="card ${app.data.arrived.has(memory.id) ? "arrived" : ""}" data-id=${memory.id}
      aria-current=${app.opened === memory.id} onClick=${() => app.open(memory.id)}>
    <span class="title">
      <b dir="auto">${memory.name}</b>
      ${[...memory.marks, memory.retired_at && "forgotten", drafts.get(memory.id) && "draft"]
        .map((word) => word && html`<${Badge} word=${word} />`)}
    </span>
    <span class="excerpt" dir="auto">${withCode(memory.snippet || memory.description || memory.body.slice(0, 240))}</span>
    <span class="meta">
      <${TypeLabel} memory=${memory} />
      <span>${profileOf(memory)}</span>
      <span class="author">${authorOf(memory)}</span>
      ${memory.tags.slice(0, 3).map((tag) => html`<span class="tag">${tag}</span>`)}
      <span class="gap" />
      <span class="use" title=${reached(memory.reads)}>${memory.reads ? `used ${number(memory.reads)}×` : "unused"}</span>
      <${When} time=${changedAt(memory)} />
    </span>
  </button>`;

function Memories({ app, browsing }) {
  const { listing, filters, onPick, typed, onType, sort, setSort } = browsing;
  const { shown, asked, ranked, waiting } = listing;
  const [page, more] = usePaged(shown, listing.place);
  const groups = runs(page, (memory) => (sort === "Newest" && !ranked ? dayOf(changedAt(memory)) : ""));
  if (!app.data.memories.length && !app.data.forgotten) {
    return html`
      <${Empty} icon="memories" title="Nothing is remembered yet">
        <p>Connect your agents with <code>herdbook setup</code>, and what they learn appears here.</p>
        ${LIVE && html`<button class="primary" onClick=${() => app.ask(Editor)}>Write the first memory</button>`}
      <//>`;
  }
  const total = waiting ? "Searching…" : `${countedMemories(shown.length)}${asked && ` for ${quoted(asked)}`}`;
  const gone = !filters.State && (asked || !shown.length) && listing.counts.get("State")?.get("forgotten");
  const field = (name, label, placeholder) => html`
    <input type="search" aria-label=${label} placeholder=${placeholder} maxlength="200" autocomplete="off"
      value=${typed[name]} onInput=${(event) => onType(name, event.target.value)} />`;
  return html`
    <${Heading} title="Memories" about=${html`<span role="status">${total}</span>`}>
      <div class="bar toolbar">
        ${field("file", "About a file", "File or glob")}
        ${field("key", "Key starts with", "Key")}
        <select aria-label="Order" value=${sort} onInput=${(event) => setSort(event.target.value)}>
          ${Object.keys(SORTS).map((name) => html`<option value=${name}>${asked && name === "Newest" ? "Best match" : name}</option>`)}
        </select>
      </div>
    <//>
    <details class="narrow-filters">
      <summary>Filters</summary>
      <${Facets} listing=${listing} onPick=${onPick} />
    </details>
    <div class="chips">
      ${Object.entries(filters).map(([facet, value]) => html`
        <button aria-label="Remove the filter ${facet}: ${value}" onClick=${() => onPick(facet, value)}>
          ${facet}: ${value}<${Icon} name="close" />
        </button>`)}
      ${gone > 0 && html`<button onClick=${() => onPick("State", "forgotten")}>Show ${number(gone)} forgotten</button>`}
    </div>
    <${Failure} error=${listing.error} />
    ${listing.warnings.map((warning) => html`<${Notice}>${withCode(warning)}<//>`)}
    ${!shown.length && !waiting && !listing.error && html`
      <${Empty} icon="search" title="No memory matches"><p>Try other words, or remove a filter.</p><//>`}
    <div class="cards" aria-busy=${waiting}>
      ${groups.flatMap(([day, memories]) => [
        day && html`<h2 class="day" key="/${day}">${day}</h2>`,
        ...memories.map((memory) => html`<${Card} key=${memory.id} app=${app} memory=${memory} />`),
      ])}
    </div>
    ${more}`;
}
