// The frame around the views, and the state that they share.

function Analytics({ app }) {
  const { result, error } = useCall("analytics", {});
  return html`
    <${Heading} title="Analytics" about="How sessions go, what they cost, and how the memory is used." />
    <${Failure} error=${error} />
    ${result ? html`<${AnalyticsView} report=${result} theme=${app.looks.colours} />`
      : !error && html`<p class="muted" role="status">Reading the sessions…</p>`}`;
}

const queueOf = ({ title, items }, isPart) => ({ title, isPart, View: Queue, count: (data) => items(data).length, tone: isPart ? "" : "warn" });
const VIEWS = {
  memories: { title: "Memories", View: Memories },
  activity: { title: "Activity", View: Activity },
  decisions: { title: "Decisions", View: Decisions },
  needs: queueOf(ALL_KINDS, false),
  ...Object.fromEntries(Object.entries(KINDS).map(([name, kind]) => [name, queueOf(kind, true)])),
  health: { title: "Health", View: Health, tone: "warn", count: ({ verdicts, status }) => verdicts.dead + verdicts.rotting + status.problems.length },
  analytics: { title: "Analytics", View: Analytics },
  work: { title: "Who is doing what", View: Work, tone: "", count: (data) => liveClaims(data).length + data.handoffs.length },
};
const MAIN_VIEWS = Object.keys(VIEWS).filter((name) => !VIEWS[name].isPart);
const CLOCK_MS = 15000;

function useView() {
  const read = () => Object.keys(VIEWS).find((view) => `#${view}` === location.hash) ?? "memories";
  const [view, setView] = useState(read);
  useLayoutEffect(() => addEventListener("hashchange", () => setView(read())), []);
  return view;
}

/** What the person has asked of the list. It outlasts a visit to another view. */
function useBrowsing(data) {
  const [typed, setTyped] = useState({ query: "", file: "", key: "" });
  const [filters, setFilters] = useState({});
  const [sort, setSort] = useState("Newest");
  function onPick(facet, value) {
    const { [facet]: chosen, ...others } = filters;
    const isDefault = facet === "State" && value === "live";
    setFilters(chosen === value || isDefault ? others : { ...others, [facet]: value });
  }
  const onType = (name, text) => setTyped((old) => ({ ...old, [name]: text }));
  return { typed, onType, filters, onPick, sort, setSort, listing: useListing(data, typed, filters, sort) };
}

function Header({ app, browsing }) {
  function onInput(event) {
    browsing.onType("query", event.target.value);
    location.hash = "memories";
  }
  return html`
    <header>
      <div class="brand"><${Icon} name="memories" /><b>herdbook</b></div>
      <label class="search">
        <${Icon} name="search" />
        <input id="search" type="search" aria-label="Search memories" maxlength="1000" autocomplete="off"
          placeholder="Search ${countedMemories(app.data.memories.length)}" value=${browsing.typed.query} onInput=${onInput} />
        <kbd aria-hidden="true">/</kbd>
      </label>
      <${SyncButton} app=${app} />
      ${LIVE && html`<button class="primary" aria-label="New memory" onClick=${() => app.ask(Editor)}><${Icon} name="plus" /><span>New memory</span></button>`}
      <${IconButton} name="settings" label="Settings and keys" onClick=${() => app.ask(Settings)} />
    </header>`;
}

function Views({ app, view }) {
  const badge = (count, tone) => count > 0 && html`<span class="badge ${tone}">${number(count)}</span>`;
  const unsaved = drafts.all().length;
  return html`
    <nav aria-label="Views">
      ${Object.entries(VIEWS).map(([name, { title, count, tone, isPart }]) => html`
        <a href="#${name}" class=${isPart ? "part" : null} aria-current=${name === view ? "page" : null} onClick=${app.close}>
          ${!isPart && html`<${Icon} name=${name} />`}${title}${badge(count?.(app.data), tone)}
        </a>`)}
      ${unsaved > 0 && html`<button onClick=${() => app.ask(Drafts)}><${Icon} name="drafts" />Drafts${badge(unsaved, "warn")}</button>`}
    </nav>`;
}

function App() {
  const { data, error, refresh } = useOverview();
  const [view, looks, browsing] = [useView(), useLooks(), useBrowsing(data)];
  const activity = useState(ANY_ACTIVITY);
  const [opened, setOpened] = useState();
  const [dialog, setDialog] = useState();
  const [checks, setChecks] = useState();
  const [main, opener, latest] = [useRef(), useRef(), useRef()];
  useClock(CLOCK_MS);

  const app = latest.current = {
    data, error, looks, opened, checks, setChecks,
    ...useActions(refresh),
    ask: (Component, props) => setDialog({ Component, props, key: {} }),
    open(id) {
      if (main.current.contains(document.activeElement)) opener.current = document.activeElement;
      setOpened(id);
    },
    close: () => setOpened(undefined),
  };

  useLayoutEffect(() => {
    addEventListener("keydown", (event) => {
      const act = latest.current.data && shortcut(event, latest.current);
      if (!act) return;
      event.preventDefault();
      act();
    });
    addEventListener("beforeunload", (event) => drafts.all().length && event.preventDefault());
  }, []);
  useLayoutEffect(() => {
    if (!opened && opener.current) (opener.current.isConnected ? opener.current : main.current).focus();
  }, [opened]);
  useLayoutEffect(() => {
    document.title = `${VIEWS[view].title} · herdbook`;
    main.current?.scrollTo(0, 0);
  }, [view, browsing.listing.place]);

  if (!data) return html`<main class="empty">${error ? html`<${Failure} error=${error} />` : "Opening the vault…"}</main>`;
  const { View } = VIEWS[view];
  const closeDialog = () => setDialog((now) => (now === dialog ? undefined : now));
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <${Header} app=${app} browsing=${browsing} />
    <div class="side">
      <${Views} app=${app} view=${view} />
      ${view === "memories" && html`<${Facets} listing=${browsing.listing} onPick=${browsing.onPick} />`}
    </div>
    <main key="views" ref=${main} tabindex="-1">
      <div class="view view-${view}"><${View} key=${view} app=${app} view=${view} browsing=${browsing} activity=${activity} /></div>
    </main>
    ${opened && html`<${Inspector} key=${opened} app=${app} id=${opened} />`}
    ${dialog && html`<${dialog.Component} key=${dialog.key} app=${app} ...${dialog.props} onClose=${closeDialog} />`}
    <${Toasts} app=${app} error=${error} />`;
}

render(html`<${App} />`, document.getElementById("app"));
