// Open conflicts, and the three ways to settle one.

/** A dispute over the whole file, or over forgetting it, names no field. */
function disputedFields({ fields, current, other }) {
  const named = fields.filter((field) => field !== "retired_at" && (field in (other ?? {}) || field in (current ?? {})));
  return named.length ? named : ["name", "body"].filter((field) => field in (other ?? {}));
}

function Dispute({ app, conflict }) {
  const { id, current, other } = conflict;
  // The author made the incoming side. That is the one set aside, unless the other was a forgetting.
  const author = conflict.fields.includes("forgotten") ? null : conflict.author;
  const mine = author && author === app.data.me ? "other" : "current";
  const sides = [mine, mine === "other" ? "current" : "other"].map((keep, at) => {
    const settle = () => app.act("resolve", { id, keep, revisions: [conflict.revision] }, "Settled.");
    return {
      title: at ? "Theirs" : "Mine",
      note: keep === "current" ? "in the vault now" : `set aside${author ? `, by ${author}` : ""}`,
      values: conflict[keep],
      action: LIVE && html`<${Action} run=${settle}>Keep ${at ? "theirs" : "mine"}<//>`,
    };
  });
  const editable = LIVE && current?.revision && !current.retired_at;
  return html`
    <article class="panel">
      <div class="bar">
        <h2 dir="auto">${current?.name ?? other?.name ?? id}</h2>
        <span class="gap" />
        ${editable && html`<button onClick=${() => app.ask(Editor, { memory: current, settles: conflict })}>Edit and settle</button>`}
      </div>
      <${Compare} fields=${disputedFields(conflict)} sides=${sides} />
    </article>`;
}

function Conflicts({ app }) {
  const [page, more] = usePaged(app.data.conflicts);
  return html`
    <${Heading} title="Conflicts" about="Changes that contradict each other. Both stay until someone chooses." />
    ${!page.length && html`<${Empty} icon="conflicts" title="No open conflicts"><p>Changes that do not contradict each other merge by themselves.</p><//>`}
    ${page.map((conflict) => html`<${Dispute} key=${conflict.path} app=${app} conflict=${conflict} />`)}
    ${more}`;
}
