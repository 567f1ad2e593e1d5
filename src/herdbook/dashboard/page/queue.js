// All that waits for a person, in one list that can be worked through by keyboard.

// An item's `version` changes whenever the choice about it does.
const KINDS = {
  conflicts: {
    title: "Conflicts",
    about: "Changes that contradict each other. Both stay until someone chooses.",
    none: ["No open conflicts", "Changes that do not contradict each other merge by themselves."],
    items: (data) => data.conflicts.map((about) => ({ about, Panel: Dispute, key: about.path, version: about.seen })),
  },
  review: {
    title: "Review",
    about: "Changes by agents. No other agent sees one until you accept it.",
    none: ["Nothing waits", "Changes wait here if the vault's config has `review: agents`."],
    items: (data) => data.proposals.map((about) => ({ about, Panel: Proposal, key: `/${about.id}`, version: about.contradicts })),
  },
  recheck: {
    title: "Recheck",
    about: "Memories whose code has changed since they were written.",
    none: ["Nothing to recheck", "A memory with a receipt comes here when the code that it cites changes."],
    items: (data) => data.rechecks.map((about) => ({ about, Panel: Recheck, key: `//${about.id}`, version: about.revision })),
  },
};
const ALL_KINDS = {
  title: "Needs me",
  about: "Conflicts, proposals and memories to recheck.",
  none: ["Nothing needs you", "Conflicts, proposals and memories whose code has changed gather here."],
  items: (data) => Object.values(KINDS).flatMap((kind) => kind.items(data)),
};
// Each asks the server for its details.
const QUEUE_PAGE = 20;

/** With an `id`, the name opens that memory. */
const ItemHead = ({ app, word, id, name, children }) => html`
  <div class="bar">
    <${Badge} word=${word} />
    <h2 dir="auto">
      ${id ? html`<button class="link" aria-keyshortcuts="o" onClick=${() => app.open(id)}>${name}</button>` : name}
    </h2>
    <span class="gap" />
    ${children}
  </div>`;

function Item({ app, item, kind, waiting }) {
  const [error, setError] = useState();
  const [busy, setBusy] = useState(false);
  const [refusals, setRefusals] = useState(0);
  async function settle(...what) {
    setError(undefined);
    setBusy(true);
    try {
      await app.perform(...what);
    } catch (failure) {
      setRefusals(refusals + 1);
      // If someone else has dealt with it, no panel is left to say so in.
      if (kind.items(failure.data).some(({ key }) => key === item.key)) setError(failure);
      else app.complain(failure);
    }
    setBusy(false);
  }
  return html`
    <article class="panel item" tabindex="-1">
      <${item.Panel} app=${app} about=${item.about} settle=${settle} refusals=${refusals} waiting=${waiting || busy} />
      <${Refusal} error=${error} />
    </article>`;
}

/** When the item with the focus goes, the one that takes its place gets it. */
function useKeptFocus() {
  const [list, last] = [useRef(), useRef()];
  useLayoutEffect(() => {
    if (!last.current || last.current.element.isConnected || document.activeElement !== document.body) return;
    const items = list.current.children;
    const next = items[Math.min(last.current.at, items.length - 1)] ?? list.current.closest("main");
    last.current = undefined;
    next.focus();
  });
  function onFocusIn({ target }) {
    const element = target.closest(".item");
    last.current = { element, at: [...list.current.children].indexOf(element) };
  }
  return { ref: list, onFocusIn };
}

function Queue({ app, view }) {
  const kind = KINDS[view] ?? ALL_KINDS;
  const items = kind.items(app.data);
  const [page, more] = usePaged(items, view, QUEUE_PAGE);
  // From the first that has moved or changed on, they rest.
  const layout = page.map(({ key, version }) => `${key} ${version}`);
  const steady = useSettled(layout, DOUBLE_CLICK_MS);
  const moved = layout.findIndex((place, at) => place !== steady[at]);
  const [title, advice] = kind.none;
  return html`
    <${Heading} title=${kind.title} about=${html`${kind.about}${items.length > 0 && html`${" "}<kbd>j</kbd> and <kbd>k</kbd> move.`}`}>
      ${LIVE && html`<button onClick=${() => app.ask(RecentActions)}>Recent actions</button>`}
    <//>
    ${!items.length && html`<${Empty} icon="needs" title=${title}><p>${withCode(advice)}</p><//>`}
    <div ...${useKeptFocus()}>
      ${page.map((item, at) => html`<${Item} key=${item.key} app=${app} item=${item} kind=${kind} waiting=${moved >= 0 && at >= moved} />`)}
    </div>
    ${more}`;
}
