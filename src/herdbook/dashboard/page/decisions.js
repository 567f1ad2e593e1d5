// Decisions, each above those that it reversed.

const standingOf = (decision) => (decision.reversed ? "reversed" : decision.forgotten ? "forgotten" : "standing");

function Decided({ app, decision }) {
  const { id, text } = decision;
  // A name may be cut short, or left as it was by an edit.
  const said = app.data.byId.get(id)?.body.trim().split("\n\n")[0];
  return html`
    <li class=${standingOf(decision)}>
      <div class="meta">
        <${Badge} word=${standingOf(decision)} />
        <span>${dayOf(decision.date)}</span>
        ${decision.topic && html`<span class="tag">${decision.topic}</span>`}
        ${decision.confidence && html`<span>${decision.confidence} confidence</span>`}
      </div>
      <p dir="auto">${id ? html`<${MemoryLink} app=${app} id=${id} label=${text} />` : text}</p>
      ${said && said !== text && html`<div class="excerpt" dir="auto">${withCode(said)}</div>`}
    </li>`;
}

function Decisions({ app }) {
  const threads = app.data.decisions;
  const [page, more] = usePaged(threads);
  const count = (word) => `${number(threads.flat().filter((decision) => standingOf(decision) === word).length)} ${word}`;
  return html`
    <${Heading} title="Decisions" about="${count("standing")}, ${count("reversed")} and ${count("forgotten")}, newest first." />
    ${!page.length && html`<${Empty} icon="decisions" title="No decisions yet"><p>Agents record them with the <code>session_note</code> tool.</p><//>`}
    ${page.map((thread) => html`
      <ol class="thread panel">${thread.map((decision) => html`<${Decided} app=${app} decision=${decision} />`)}</ol>`)}
    ${more}`;
}
