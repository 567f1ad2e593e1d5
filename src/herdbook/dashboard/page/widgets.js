// Small parts that several views show.

const ICONS = {
  memories: "M6 3h12v18l-6-4.5L6 21z",
  activity: "M3 12h4l3-8 4 16 3-8h4",
  decisions: "M6 21V4m0 0h12l-3 4.5 3 4.5H6",
  needs: "M3 13h5l2 3h4l2-3h5M3 13l3-8h12l3 8v6H3z",
  work: "M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7zM2 20c0-7.5 14-7.5 14 0M16 4.5c4 1 4 5 0 6M19 15c2 1 3 3 3 5",
  drafts: "M4 20l1-5L16 4l4 4L9 19z",
  health: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4",
  analytics: "M5 20v-8M12 20V4M19 20v-11",
  search: "M11 18a7 7 0 1 0 0-14 7 7 0 0 0 0 14zM20 20l-4-4",
  settings: "M4 7h9m4 0h3M4 17h3m4 0h9M15 4v6M9 14v6",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
};

const Icon = ({ name }) => html`
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

const IconButton = ({ name, label, onClick }) => html`
  <button type="button" class="bare" aria-label=${label} title=${label} onClick=${onClick}>
    <${Icon} name=${name} />
  </button>`;

const TONES = new Map(Object.entries({
  good: "ok pass remember restore standing",
  warn: "recheck rotting conflict expired reversed draft",
  bad: "dead fail forget delete forgotten",
}).flatMap(([tone, words]) => words.split(" ").map((word) => [word, tone])));

const Badge = ({ word }) => html`<span class="badge ${TONES.get(word) ?? ""}">${word}</span>`;

const TypeLabel = ({ memory }) => html`
  <span class="type type-${memory.type}">${memory.type}${memory.kind && ` · ${memory.kind}`}</span>`;

const When = ({ time }) => time
  && html`<time datetime=${time} title=${MOMENT.format(new Date(time))}>${ago(time)}</time>`;

const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));

const Notice = ({ tone = "warn", children }) => html`
  <div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>${children}</div>`;

const Failure = ({ error }) => error && html`<${Notice} tone="bad">${withCode(error.message)}<//>`;

/** The failure of what the person just did, brought to where they can see it. */
function Refusal({ error }) {
  const element = useRef();
  useLayoutEffect(() => {
    element.current?.scrollIntoView({ block: "nearest" });
  }, [error]);
  return error && html`<div class="refusal" ref=${element}><${Failure} error=${error} /></div>`;
}

const Empty = ({ icon, title, children }) => html`
  <div class="empty"><${Icon} name=${icon} /><h2>${title}</h2>${children}</div>`;

const Heading = ({ title, about, children }) => html`
  <div class="heading"><div><h1>${title}</h1><p>${about}</p></div>${children}</div>`;

/** Pairs of a label and a value. Those without a value are left out. */
const FactList = ({ facts }) => html`
  <dl class="facts">
    ${facts.filter(([, value]) => value).map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}
  </dl>`;

function Markdown({ text }) {
  const element = useRef();
  useLayoutEffect(() => element.current.replaceChildren(sanitised(text)), [text]);
  return html`<div class="markdown" dir="auto" ref=${element} />`;
}

/** A button that does one slow thing at a time. It stays focusable meanwhile. */
function Action({ run, waiting = false, shortcut, children, ...rest }) {
  const [busy, setBusy] = useState(false);
  async function onClick() {
    if (busy || waiting) return;
    setBusy(true);
    try {
      await run();
    } finally {
      setBusy(false);
    }
  }
  return html`
    <button type="button" aria-disabled=${busy || waiting} aria-keyshortcuts=${shortcut} onClick=${onClick} ...${rest}>
      ${children}${shortcut && html`<kbd aria-hidden="true">${shortcut}</kbd>`}
    </button>`;
}

/** `value`, once it has stayed the same for so long. */
function useSettled(value, milliseconds) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [JSON.stringify(value)]);
  return settled;
}

// What has just moved or changed rests for so long: a second click must not hit it.
const DOUBLE_CLICK_MS = 600;

/** Draws again every so often, so that times move on. */
function useClock(milliseconds) {
  const [, setNow] = useState();
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), milliseconds);
    return () => clearInterval(timer);
  }, []);
}

/** The browser keeps the focus inside, closes it on Escape, and gives the focus back. */
function Dialog({ title, onClose, kind = "", children }) {
  const element = useRef();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog.showModal();
    return () => dialog.close();
  }, []);
  return html`
    <dialog ref=${element} class=${kind} aria-label=${title} onClose=${onClose}>
      <h2>${title}</h2>
      ${children}
      <${IconButton} name="close" label="Close" onClick=${onClose} />
    </dialog>`;
}

const PAGE = 60;

/** A button that also presses itself when it is in view, once for each `place` in a list. */
function More({ place, run, children }) {
  const button = useRef();
  useEffect(() => {
    const watcher = new IntersectionObserver(([entry]) => entry.isIntersecting && button.current?.click());
    watcher.observe(button.current);
    return () => watcher.disconnect();
  }, [place]);
  return html`<button class="more" ref=${button} onClick=${run}>${children}</button>`;
}

/** The first items, and a button for more. */
function usePaged(items, resetBy, size = PAGE) {
  const [count, setCount] = useState(size);
  useEffect(() => setCount(size), [resetBy]);
  const more = items.length > count && html`
    <${More} place=${count} run=${() => setCount(count + size)}>Show more of ${number(items.length)}<//>`;
  return [items.slice(0, count), more];
}

function Receipts({ memory, details }) {
  const { health } = memory;
  const statusOf = (receipt) => {
    if (health?.failing.includes(receipt)) return "fail";
    if (health?.verdict === "ok") return "pass";
    // The ledger knows only what fails: another receipt may have passed, or been skipped.
    return details?.get(receipt)?.status ?? (health?.failing.length ? "no failure" : "unchecked");
  };
  return html`
    <ul class="receipts">
      ${memory.evidence.map((receipt) => html`
        <li>
          <${Badge} word=${statusOf(receipt)} />
          <div><code>${receipt}</code><small>${details?.get(receipt)?.detail}</small></div>
        </li>`)}
    </ul>`;
}
