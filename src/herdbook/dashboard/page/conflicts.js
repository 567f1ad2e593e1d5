// Open conflicts, and the three ways to settle one.

/** A dispute over the whole file, or over forgetting it, names no field. */
function disputedFields({ fields, current, other }) {
  const named = fields.filter((field) => field !== "retired_at" && (field in (other ?? {}) || field in (current ?? {})));
  return named.length ? named : ["name", "body"].filter((field) => field in (other ?? {}));
}

function Dispute({ app, conflict, waiting }) {
  const { id, current, other, mine } = conflict;
  const [error, setError] = useState();
  const refusal = useRef();
  useEffect(() => {
    refusal.current?.scrollIntoView({ block: "nearest" });
  }, [error]);

  async function settle(keep) {
    setError(undefined);
    try {
      const result = await call("resolve", { id, keep, revisions: [conflict.revision] });
      app.tell(["Settled.", ...(result.warnings ?? [])].join(" "));
    } catch (failure) {
      // After any other failure, the panel may be gone.
      if (failure.code === "conflict") setError(failure);
      else app.tell(failure.message, "bad");
    }
    await app.refresh();
  }

  // The author made the incoming side. That is the one set aside, unless the other was a forgetting.
  const author = conflict.fields.includes("forgotten") ? null : conflict.author;
  const changes = useCall(LIVE && !mine && current?.revision && "history", { id }, current?.revision).result?.changes ?? [];
  const rival = changes.findLast((change) => conflict.base && change.previous_revision === conflict.base);
  const by = (name) => (name ? `by ${name}` : "");
  // Only the clone that wrote the side that was set aside can tell whose each is.
  const names = mine
    ? [["other", "Mine", `set aside ${by(author)}`, "Keep mine"], ["current", "Theirs", "in the vault now", "Keep theirs"]]
    : [["current", "In the vault now", by(rival?.author), "Keep this"], ["other", "Set aside", by(author), "Take this instead"]];
  const sides = names.map(([keep, title, note, label]) => ({
    title,
    note,
    values: conflict[keep],
    action: LIVE && html`<${Action} waiting=${waiting} run=${() => settle(keep)}>${label}<//>`,
  }));
  const editable = LIVE && current?.revision && !current.retired_at;
  return html`
    <article class="panel">
      <div class="bar">
        <h2 dir="auto">${current?.name ?? other?.name ?? id}</h2>
        <span class="gap" />
        ${editable && html`<${Action} waiting=${waiting} run=${() => app.ask(Editor, { memory: current, settles: conflict })}>Edit and settle<//>`}
      </div>
      <${Compare} fields=${disputedFields(conflict)} sides=${sides} />
      ${error && html`<div ref=${refusal}><${Failure} error=${error} /></div>`}
    </article>`;
}

function Conflicts({ app }) {
  const [page, more] = usePaged(app.data.conflicts);
  const waiting = useShifting(app.data.conflicts.map((conflict) => conflict.path).join());
  return html`
    <${Heading} title="Conflicts" about="Changes that contradict each other. Both stay until someone chooses." />
    ${!page.length && html`<${Empty} icon="conflicts" title="No open conflicts"><p>Changes that do not contradict each other merge by themselves.</p><//>`}
    ${page.map((conflict) => html`<${Dispute} key=${conflict.path} app=${app} conflict=${conflict} waiting=${waiting} />`)}
    ${more}`;
}
