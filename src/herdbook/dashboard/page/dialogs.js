// The palette, the settings, and the question before forgetting.

function Palette({ app, onClose }) {
  const [query, setQuery] = useState("");
  const [at, setAt] = useState(0);
  const choices = useMemo(() => {
    const commands = [
      ...Object.entries(VIEWS).map(([view, { title }]) => [`Go to ${title}`, () => (location.hash = view)]),
      ...(LIVE ? [["New memory", Editor], ["Drafts", Drafts], ["Recent actions", RecentActions]] : [])
        .map(([label, Component]) => [label, () => app.ask(Component)]),
      ["Settings and keys", () => app.ask(Settings)],
    ].filter(([label]) => folded(label).includes(folded(query.trim())));
    const memories = holding(app.data.memories, query).slice(0, query ? 12 : 4);
    return [...commands, ...memories.map((memory) => [memory.name, () => app.open(memory.id), memory])];
  }, [query, app.data]);

  function choose(choice) {
    onClose();
    choice?.[1]();
  }
  function onKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setAt((at + step + choices.length) % choices.length || 0);
    else if (event.key === "Enter") choose(choices[at]);
    else return;
    event.preventDefault();
  }
  return html`
    <${Dialog} kind="palette" title="Jump to" onClose=${onClose}>
      <input role="combobox" aria-label="A memory or a command" placeholder="A memory or a command" autofocus
        aria-expanded="true" aria-controls="choices" aria-activedescendant=${choices[at] && `choice-${at}`} value=${query}
        onInput=${(event) => { setQuery(event.target.value); setAt(0); }} onKeyDown=${onKeyDown} />
      <ul id="choices" role="listbox" aria-label="Choices">
        ${choices.map((choice, index) => html`
          <li id="choice-${index}" role="option" aria-selected=${index === at} onClick=${() => choose(choice)}>
            <span>${choice[0]}</span>${choice[2] && html`<${TypeLabel} memory=${choice[2]} />`}
          </li>`)}
      </ul>
      ${!choices.length && html`<p class="muted">Nothing matches.</p>`}
    <//>`;
}

// The first of each is the default.
const LOOKS = {
  theme: ["system", "light", "dark"],
  density: ["regular", "compact", "roomy"],
  accent: ["teal", "indigo", "amber"],
  authors: ["shown", "hidden"],
};

/** The chosen looks. A cookie holds for every port, but a file can have none. */
function useLooks() {
  const [looks, setLooks] = useState(() => {
    const stored = LIVE ? document.cookie.match(/\bherdbook-looks=([\w.]*)/)?.[1] : localStorage.getItem("herdbook-looks");
    const chosen = stored?.split(".") ?? [];
    return Object.fromEntries(Object.entries(LOOKS).map(([name, values]) => (
      [name, values.find((value) => chosen.includes(value)) ?? values[0]]
    )));
  });
  const system = useMemo(() => matchMedia("(prefers-color-scheme: dark)"), []);
  const [dark, setDark] = useState(system.matches);
  useEffect(() => system.addEventListener("change", () => setDark(system.matches)), []);
  const theme = looks.theme !== "system" ? looks.theme : dark ? "dark" : "light";
  // Not in an effect: the charts read their colours in theirs, which run first.
  Object.assign(document.documentElement.dataset, looks, { theme });

  function choose(name, value) {
    const next = { ...looks, [name]: value };
    const stored = Object.values(next).join(".");
    if (LIVE) document.cookie = `herdbook-looks=${stored}; max-age=31536000; samesite=strict`;
    else localStorage.setItem("herdbook-looks", stored);
    setLooks(next);
  }
  return { ...looks, colours: `${theme} ${looks.accent}`, choose };
}

const Settings = ({ app, onClose }) => html`
  <${Dialog} title="Settings and keys" onClose=${onClose}>
    ${Object.entries(LOOKS).map(([name, values]) => html`
      <div class="choice" role="radiogroup" aria-label=${name}>
        <span>${name}</span>
        ${values.map((value) => html`
          <label><input type="radio" name=${name} checked=${app.looks[name] === value}
            onChange=${() => app.looks.choose(name, value)} />${value}</label>`)}
      </div>`)}
    <dl class="facts keys">${KEYS.map(([key, what]) => html`<dt><kbd>${key}</kbd></dt><dd>${what}</dd>`)}</dl>
  <//>`;

const forgetting = ({ id, name, revision }, reason) => [
  "delete", { id, base_revision: revision, reason }, ({ action }) => (action ? `Forgotten: ${quoted(name)}.` : ""),
];

function Forget({ app, memory, onClose }) {
  const [reason, setReason] = useState("");
  const [error, setError] = useState();
  const [busy, setBusy] = useState(false);
  async function onSubmit(event) {
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    try {
      await app.perform(...forgetting(memory, reason.trim() || null));
      onClose();
    } catch (failure) {
      setError(failure);
      setBusy(false);
    }
  }
  return html`
    <${Dialog} title="Forget this memory?" onClose=${onClose}>
      <form onSubmit=${onSubmit}>
        <p>“${memory.name}” leaves search and the briefing. It stays in the history.</p>
        <label>Reason, if you like<input autofocus value=${reason} onInput=${(event) => setReason(event.target.value)} /></label>
        <${Refusal} error=${error} />
        <footer><button class="danger" aria-disabled=${busy}>Forget it</button><button type="button" onClick=${onClose}>Cancel</button></footer>
      </form>
    <//>`;
}
