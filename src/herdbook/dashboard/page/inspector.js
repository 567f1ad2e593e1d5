// One memory in full, with its receipts and its history.

const saidOfRestore = ({ memory, action }) => (
  action ? `Restored ${quoted(memory.name)}.` : `${quoted(memory.name)} says that already.`
);

function Version({ app, change, current }) {
  const [open, setOpen] = useState(false);
  const isText = change.revision && !["forget", "resolve"].includes(change.action);
  const restore = () => app.act("restore", { id: change.id, revision: change.revision, seen: current }, saidOfRestore);
  return html`
    <li>
      <details onToggle=${(event) => setOpen(event.target.open)}>
        <summary><${Badge} word=${change.action} /><b>${change.author}</b><${When} time=${change.at} /></summary>
        ${open && change.revision && html`<${Diff} change=${change} />`}
        ${open && isText && change.revision !== current && html`<${Action} run=${restore}>Restore this version<//>`}
      </details>
    </li>`;
}

const MOST_VERSIONS = 1000;

function History({ app, id, revision }) {
  const [limit, setLimit] = useState(20);
  const { result, error } = useCall("history", { id, limit }, revision);
  return html`
    <h3>History</h3>
    ${error && html`<p class="muted">${error.message}</p>`}
    <ol class="versions">
      ${result?.changes.map((change) => html`<${Version} key=${change.commit} app=${app} change=${change} current=${revision} />`)}
    </ol>
    ${result?.changes.length === limit && (limit < MOST_VERSIONS
      ? html`<button class="link" onClick=${() => setLimit(MOST_VERSIONS)}>Show earlier changes</button>`
      : html`<p class="muted">These are the latest ${number(limit)}. Activity goes back to the start.</p>`)}`;
}

function Related({ app, memory }) {
  const { result } = useCall(LIVE && "search", { query: memory.name });
  // The memory itself is the best hit, and one that scores far less shares just a common word.
  const isNear = (hit) => hit.id !== memory.id && hit.score >= 0.3 * result.results[0].score;
  const hits = result?.results.filter(isNear).slice(0, 4) ?? [];
  return hits.length > 0 && html`
    <h3>Related</h3>
    <ul class="related">${hits.map((hit) => html`<li><${MemoryLink} app=${app} id=${hit.id} /></li>`)}</ul>`;
}

const MemoryLink = ({ app, id, label }) => html`
  <button class="link" onClick=${() => app.open(id)}>${label ?? app.data.byId.get(id)?.name ?? id}</button>`;

// These have a place of their own in the inspector.
const PLACED = "type kind name description body tags evidence profile author retired_at retired_reason".split(" ");

function Facts({ app, memory }) {
  const { health } = memory;
  function shown(form, value) {
    if (form === "time") return MOMENT.format(new Date(value));
    if (form === "ids") return value.map((id) => html`<div><${MemoryLink} app=${app} id=${id} /></div>`);
    return Array.isArray(value) ? value.map((item) => html`<div>${item}</div>`) : String(value);
  }
  const listed = FIELDS.filter(({ name }) => !PLACED.includes(name) && memory[name] != null);
  const rows = (...forms) => ofForm(listed, ...forms).map(({ name, label, form }) => [label, shown(form, memory[name])]);
  const facts = [
    ["Profile", profileOf(memory)],
    ["Author", authorOf(memory)],
    ...rows("choice", "text", "number"),
    ["Freshness", health && `${Math.round(100 * health.freshness)}%`],
    ["Use here", reached(app.data.reads.get(memory.id))],
    ...rows("time", "words", "ids", "lines"),
    ["Vault", memory.vault],
    ["Id", html`<code>${memory.id}</code>`],
  ];
  return html`<${FactList} facts=${facts} />`;
}

function Inspector({ app, id }) {
  const listed = app.data.byId.get(id);
  const { result, error } = useCall(LIVE && "memory", { id }, listed?.revision);
  // The list of a live page has only the start of each body.
  const memory = LIVE ? error?.code !== "not_found" && result && { ...listed, ...result, marks: listed?.marks ?? [] } : listed;
  const element = useRef();
  useLayoutEffect(() => element.current.focus(), []);

  const isLive = memory && !memory.retired_at;
  const actions = LIVE && html`
    ${(isLive || drafts.get(id)) && html`
      <button aria-keyshortcuts="e" onClick=${() => app.ask(Editor, { id, memory })}>${drafts.get(id) ? "Edit draft" : "Edit"}</button>`}
    ${isLive && html`<button onClick=${() => app.ask(Forget, { memory })}>Forget</button>`}
    ${memory?.retired_at && html`<${Action} class="primary" run=${() => app.act("restore", { id }, saidOfRestore)}>Restore<//>`}`;
  return html`
    <aside class="inspector" aria-label="Memory" tabindex="-1" ref=${element}>
      <div class="bar">
        <div class="bar">
          ${memory && html`<${TypeLabel} memory=${memory} />`}
          ${memory && memory.marks.map((word) => html`<${Badge} word=${word} />`)}
        </div>
        ${actions}
        <${IconButton} name="close" label="Close the memory" onClick=${app.close} />
      </div>
      <${Failure} error=${error} />
      ${!LIVE && !memory && html`<${Notice}>${id} was forgotten, so it is not in this file.<//>`}
      ${memory && html`
        <h2 dir="auto">${memory.name}</h2>
        ${memory.description && html`<p class="lead" dir="auto">${memory.description}</p>`}
        ${memory.retired_at && html`<${Notice}>Forgotten <${When} time=${memory.retired_at} />. ${memory.retired_reason}<//>`}
        ${memory.why_marked && html`<${Notice}>${withCode(memory.why_marked)}<//>`}
        ${memory.marks.includes("conflict") && html`
          <${Notice}>Another version contradicts this one. <a href="#conflicts" onClick=${app.close}>See both</a><//>`}
        <${Markdown} text=${memory.body} />
        <div class="tags">${memory.tags.map((tag) => html`<span class="tag">${tag}</span>`)}</div>
        ${memory.evidence && html`<h3>Receipts</h3><${Receipts} memory=${memory} details=${app.checks} />`}
        <h3>Details</h3>
        <${Facts} app=${app} memory=${memory} />`}
      ${LIVE && (memory || error) && html`<${History} app=${app} id=${id} revision=${memory?.revision} />`}
      ${memory && html`<${Related} app=${app} memory=${memory} />`}
    </aside>`;
}
