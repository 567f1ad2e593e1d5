// An agent's proposal in the queue, for a person to accept or reject.

function Proposal({ app, about: proposal, settle, waiting }) {
  const { id, action, author, at, reason, diff, problem, resolves, contradicts, memory_id: memoryId } = proposal;
  const name = proposal.name ?? id;
  const say = ({ accepted, conflict }) => `${accepted ? "Accepted" : "Rejected"} ${quoted(name)}${conflict ? ", as a conflict" : ""}.`;
  const choose = (accept) => () => settle("settle", { id, accept }, say);
  return html`
    <${ItemHead} app=${app} word="proposal" id=${app.data.byId.has(memoryId) && memoryId} name=${name}>
      ${LIVE && !problem && html`<${Action} shortcut="a" waiting=${waiting} run=${choose(true)}>Accept<//>`}
      ${LIVE && html`<${Action} shortcut="x" waiting=${waiting} run=${choose(false)}>Reject<//>`}
    <//>
    <p class="meta">
      <${Badge} word=${action ?? "damaged"} />
      ${author && html`<span>by ${author}</span>`}
      ${!Number.isNaN(Date.parse(at)) && html`<${When} time=${at} />`}
      ${resolves && html`<span>It settles ${counted(resolves.length, "conflict")}.</span>`}
    </p>
    ${reason && html`<p dir="auto">Reason: ${reason}</p>`}
    ${problem && html`<${Notice}>${withCode(problem)}<//>`}
    ${contradicts && html`<${Notice}>This contradicts a later change (${contradicts.join(", ")}). Accepting keeps both, as a conflict.<//>`}
    ${diff && html`<${ChangedLines} diff=${diff} />`}`;
}
