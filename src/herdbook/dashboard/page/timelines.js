// What happened over time: every agent's changes, and decisions with their reversals.

function Activity({ app }) {
  const { result, error } = useCall("history", { limit: 200 }, app.data.mark);
  const [page, more] = usePaged(result?.changes ?? []);
  return html`
    <${Heading} title="Activity" about="The latest changes by every agent. Open a forgotten memory to restore it." />
    <${Failure} error=${error} />
    ${result && !page.length && html`<${Empty} icon="activity" title="No changes yet"><p>Each write by any agent is listed here.</p><//>`}
    ${runs(page, (change) => dayOf(change.at)).map(([day, changes]) => html`
      <h2 class="day">${day}</h2>
      <ol class="changes panel">
        ${changes.map((change) => html`
          <li key=${change.commit + change.id}>
            <${Badge} word=${change.action} />
            <${MemoryLink} app=${app} id=${change.id} label=${change.name} />
            <span class="gap" /><small>${change.author} · <${When} time=${change.at} /></small>
          </li>`)}
      </ol>`)}
    ${more}`;
}

const Decided = ({ app, decision }) => html`
  <li class=${decision.reversed ? "reversed" : ""}>
    <div class="meta">
      <${Badge} word=${decision.reversed ? "reversed" : "standing"} />
      <span>${dayOf(decision.date)}</span>
      ${decision.topic && html`<span class="tag">${decision.topic}</span>`}
      ${decision.confidence && html`<span>${decision.confidence} confidence</span>`}
    </div>
    <p dir="auto">${decision.id ? html`<${MemoryLink} app=${app} id=${decision.id} label=${decision.text} />` : decision.text}</p>
  </li>`;

function Decisions({ app }) {
  const threads = app.data.decisions;
  const [page, more] = usePaged(threads);
  const reversed = threads.flat().filter((decision) => decision.reversed).length;
  const about = `${number(threads.flat().length - reversed)} standing and ${number(reversed)} reversed, newest first.`;
  return html`
    <${Heading} title="Decisions" about=${about} />
    ${!page.length && html`<${Empty} icon="decisions" title="No decisions yet"><p>Agents record them with the <code>session_note</code> tool.</p><//>`}
    ${page.map((thread) => html`
      <ol class="thread panel">${thread.map((decision) => html`<${Decided} app=${app} decision=${decision} />`)}</ol>`)}
    ${more}`;
}
