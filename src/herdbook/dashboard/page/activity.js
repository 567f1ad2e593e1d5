// Every agent's changes back to the start, and the undoing of them.

const PERIODS = { "": "Any time", "1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days", between: "Between…" };
const ANY_ACTIVITY = { author: "", profile: "", period: "", from: "", to: "" };

const changeKey = (change) => `${change.commit} ${change.id}`;

function activityArguments({ author, profile, period, from, to }) {
  // The fields hold local time, to the minute.
  const moment = (typed, later = 0) => (Date.parse(typed) ? new Date(Date.parse(typed) + later).toISOString() : null);
  const times = period === "between" ? { since: moment(from), until: moment(to, 59999) } : { since: period || null };
  return { author: author || null, profile: profile || null, ...times };
}

/** A fresh first page, and the older rows that go on from it. After a gap, it is all there is. */
function withOlder(page, old) {
  if (!page.next || !old) return page;
  if (!page.changes.length) return old;
  const at = old.changes.map(changeKey).indexOf(changeKey(page.changes.at(-1)));
  return at < 0 ? page : { changes: [...page.changes, ...old.changes.slice(at + 1)], next: old.next };
}

function useChanges(given, mark) {
  const key = JSON.stringify(given);
  const first = useCall("activity", given, mark);
  const [state, setState] = useState({});
  const asked = useRef();
  useLayoutEffect(() => {
    if (first.result) setState((old) => ({ ...withOlder(first.result, old.key === key && old), key }));
  }, [first.result]);

  async function older() {
    const after = state.next;
    if (asked.current === after) return;
    asked.current = after;
    const extend = (more) => setState((old) => (old.next === after ? { ...old, ...more(old) } : old));
    try {
      const page = await call("activity", { ...given, after });
      extend((old) => ({ changes: [...old.changes, ...page.changes], next: page.next, failure: undefined }));
    } catch (failure) {
      asked.current = undefined;
      extend(() => ({ failure }));
    }
  }
  return { ...(state.key === key && state), error: first.error, older };
}

const ProjectVaultNotice = ({ app }) => app.data.status.project_vault && html`
  <${Notice} tone="">
    Changes in the project vault are not listed or undone here. They are in the code's repository, for <code>git log</code> and
    ${" "}<code>git revert</code>.
  <//>`;

const OUTCOMES = { update: "is changed back", forget: "is forgotten", restore: "comes back" };

/** `given` names one change, or an author and the filters. */
function UndoPreview({ app, given, title, onClose }) {
  const { result: plan, error } = useCall("preview", given);
  const [failure, setFailure] = useState();
  function say({ undone, skipped }) {
    const left = plan.total_skipped + skipped.length;
    return `Undid ${counted(undone.length, "change")}.${left ? ` ${number(left)} could not be undone, as later changes build on ${left > 1 ? "them" : "it"}.` : ""}`;
  }
  const undo = () => app.perform("undo", { plan: plan.plan }, say).then(onClose, setFailure);
  const others = (shown, total) => total > shown.length && html`<p class="muted">And ${number(total - shown.length)} more.</p>`;
  return html`
    <${Dialog} kind="wide" title=${title} onClose=${onClose}>
      <${Failure} error=${error} />
      ${!plan && !error && html`<p class="muted" role="status">Working out what that would do…</p>`}
      ${plan && html`
        <p>${plan.changes ? "Nothing has been done yet. What others changed since stays." : "Undoing this would change nothing."}</p>
        ${!plan.changes && app.data.conflicts.some((conflict) => conflict.id === given.id)
          && html`<${Notice} tone="">Its memory has an open conflict. A side that was set aside is dropped by settling that.<//>`}
        ${plan.shared > 0 && html`<${Notice}>Left alone: ${counted(plan.shared, "change")} to what has moved to the project vault.<//>`}
        ${given.author && html`<${ProjectVaultNotice} app=${app} />`}
        <div class="outcomes" tabindex="0" role="group" aria-label="What would happen">
          ${plan.memories.map(({ name, action, diff }) => html`
            <h3 dir="auto">${name} <small>${OUTCOMES[action]}</small></h3>
            ${diff && html`<${ChangedLines} diff=${diff} />`}`)}
          ${others(plan.memories, plan.total)}
          ${plan.reopens > 0 && html`<h3>${counted(plan.reopens, "conflict or proposal", "conflicts or proposals")} <small>open again</small></h3>`}
          ${plan.skipped.map(({ name, action }) => html`
            <h3 dir="auto">${name} <small>keeps its “${action}”, since later changes build on that</small></h3>`)}
          ${others(plan.skipped, plan.total_skipped)}
        </div>`}
      <${Refusal} error=${failure} />
      <footer>
        ${plan?.changes > 0 && html`<${Action} class="danger" run=${undo}>Undo ${counted(plan.changes, "change")}<//>`}
        <button autofocus onClick=${onClose}>Cancel</button>
      </footer>
    <//>`;
}

function ActivityFilters({ app, wanted, onChange, changes }) {
  const authors = useCall("authors", {}, app.data.mark).result ?? [];
  const known = useMemo(() => new Set(app.data.memories.map(profileOf)), [app.data.memories]);
  // A project whose memories are all forgotten is known by its changes.
  const profiles = [...known, ...changes.map((change) => change.profile)].filter(Boolean).map(oneProfile).sort();
  const bind = (name) => ({ value: wanted[name], onInput: (event) => onChange({ ...wanted, [name]: event.target.value }) });
  const select = (name, label, any, values) => html`
    <select aria-label=${label} ...${bind(name)}>
      ${[...new Set(["", ...values, wanted[name]])].map((value) => html`<option key=${value} value=${value}>${value || any}</option>`)}
    </select>`;
  return html`
    <div class="bar filters">
      ${select("author", "Author", "Any author", authors)}
      ${select("profile", "Project", "Any project", profiles)}
      <select aria-label="Time" ...${bind("period")}>
        ${Object.entries(PERIODS).map(([value, label]) => html`<option value=${value}>${label}</option>`)}
      </select>
      ${wanted.period === "between" && html`
        <input type="datetime-local" aria-label="From" ...${bind("from")} />
        <input type="datetime-local" aria-label="Until" ...${bind("to")} />`}
    </div>`;
}

function ChangeRow({ app, change }) {
  const { action, id, name, commit } = change;
  const preview = () => app.ask(UndoPreview, { given: { commit, id }, title: "Undo this change?" });
  return html`
    <li class="item" tabindex="-1">
      <${Badge} word=${action} />
      <button class="link" aria-keyshortcuts="o" onClick=${() => app.open(id)}>${name}</button>
      <span class="gap" />
      <small>${change.profile} · ${change.author} · <${When} time=${change.at} /></small>
      ${LIVE && html`<button class="link undo" aria-keyshortcuts="x" aria-label="Undo: ${action} ${name}" onClick=${preview}>Undo</button>`}
    </li>`;
}

function Activity({ app, activity: [wanted, setWanted] }) {
  const given = activityArguments(wanted);
  const { changes, next, error, failure, older } = useChanges(given, app.data.mark);
  const previewAll = () => app.ask(UndoPreview, { given, title: `Undo these changes by ${wanted.author}?` });
  const about = LIVE ? "Every agent's changes, newest first. Choose an author to undo all of theirs." : "Every agent's changes, newest first.";
  return html`
    <${Heading} title="Activity" about=${about}>
      ${wanted.author && changes?.length > 0 && html`<button onClick=${previewAll}>Undo all of these</button>`}
    <//>
    ${LIVE && html`<${ActivityFilters} app=${app} wanted=${wanted} onChange=${setWanted} changes=${changes ?? []} />`}
    <${ProjectVaultNotice} app=${app} />
    <${Failure} error=${error} />
    ${changes?.length === 0 && !next && html`<${Empty} icon="activity" title="No changes"><p>Each write by any agent is listed here, if it passes the filters.</p><//>`}
    ${runs(changes ?? [], (change) => dayOf(change.at)).map(([day, own]) => html`
      <h2 class="day">${day}</h2>
      <ol class="changes panel">${own.map((change) => html`<${ChangeRow} key=${changeKey(change)} app=${app} change=${change} />`)}</ol>`)}
    <${Failure} error=${failure} />
    ${next && (LIVE ? html`<${More} place=${next} run=${older}>Show earlier changes<//>`
      : html`<p class="muted">A saved page has only these, the latest ${number(changes.length)}.</p>`)}
    ${changes?.length > 0 && !next && html`<p class="muted">That is all: ${counted(changes.length, "change")}.</p>`}`;
}
