// A conflict in the queue, and the three ways to settle it.

/** A dispute over the whole file, or over forgetting it, names no field. */
function disputedFields({ fields, current, other }) {
  const named = fields.filter((field) => field !== "retired_at" && (field in (other ?? {}) || field in (current ?? {})));
  return named.length ? named : ["name", "body"].filter((field) => field in (other ?? {}));
}

// A saved page has the parts with each conflict.
const useDispute = (conflict, mark) => (LIVE
  ? useCall("dispute", { id: conflict.id, revision: conflict.revision }, conflict.seen ?? mark)
  : { result: conflict.dispute, error: !conflict.dispute && { message: "This conflict could not be read." } });

function Dispute({ app, about: conflict, settle, waiting }) {
  const { id, current, other, mine, seen } = conflict;
  const { result, error, isCurrent } = useDispute(conflict, app.data.mark);
  const name = current?.name ?? other?.name ?? id;
  const by = (side) => (result?.by[side] ? `by ${result.by[side]}` : "");
  // Only the clone that wrote the side that was set aside can tell whose each is.
  const names = mine
    ? [["other", "Mine", `set aside ${by("other")}`, "Keep mine"], ["current", "Theirs", `in the vault now ${by("current")}`, "Keep theirs"]]
    : [["current", "In the vault now", by("current"), "Keep this"], ["other", "Set aside", by("other"), "Take this instead"]];

  function content(side) {
    const values = conflict[side];
    if (values?.retired_at) return html`<${Notice}>Forgotten. ${values.retired_reason}<//>`;
    if (!values && !seen) return html`<${Notice}>Deleted.<//>`;
    return result && html`<${SideParts} parts=${result.parts} side=${side} />`;
  }
  function choose(keep) {
    const kept = keep === "other" ? "the side that was set aside" : "the side that stood";
    const say = ({ memory }) => `Settled ${quoted(name)} with ${kept}.${memory?.retired_at ? " It is forgotten." : ""}`;
    return settle("resolve", { id, keep, revisions: [conflict.revision], seen }, say);
  }
  // A choice is for the text that is shown, so none is taken while that is on its way.
  const unready = waiting || !(isCurrent || error);
  const sides = names.map(([side, title, note, label], at) => ({
    title,
    note,
    content: content(side),
    action: LIVE && html`<${Action} shortcut=${"ab"[at]} waiting=${unready} run=${() => choose(side)}>${label}<//>`,
  }));
  const editable = LIVE && current?.revision && !current.retired_at;
  return html`
    <${ItemHead} app=${app} word="conflict" id=${current?.revision && id} name=${name}>
      ${editable && html`
        <${Action} shortcut="e" waiting=${waiting} run=${() => app.ask(Editor, { memory: current, settles: conflict })}>Edit and settle<//>`}
    <//>
    ${result?.overtaken && html`<${Notice}>The disputed part has been edited since. To use the side that was set aside, edit and settle.<//>`}
    ${result?.parts.length === 0 && !other?.retired_at && html`<${Notice} tone="">Both sides say the same by now.<//>`}
    <${Failure} error=${error} />
    <${Compare} sides=${sides} />`;
}
