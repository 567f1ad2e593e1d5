// Making a change, telling what came of it, and taking it back.

const TOAST_MS = 8000;
const MOST_ACTIONS = 50;
const UNKNOWN = "The dashboard did not answer, so this may or may not have been done.";

/** `done` has the actions that can be taken back, the latest first. */
function useActions(refresh) {
  const [toast, setToast] = useState();
  const [done, setDone] = useState([]);
  // For each thing that the person set out to do, a promise of its action; of null if it has none.
  const tried = useRef([]).current;
  useEffect(() => {
    const timer = toast && !toast.tone && setTimeout(() => setToast(undefined), TOAST_MS);
    return () => clearTimeout(timer);
  }, [toast]);

  /** With a `tone` it stays until it is dismissed. `undo` resolves once it is taken back. */
  function show(text, { tone = "", undo, more = [] } = {}) {
    const action = undo && { text, undo, at: new Date().toISOString() };
    if (action) setDone((old) => [action, ...old].slice(0, MOST_ACTIONS));
    setToast({ text: [text, ...more].join(" "), tone, action });
    return action;
  }

  function tell(text, options) {
    const action = show(text, options);
    if (action) tried.push(action);
  }

  /** Resolves to the result and the vault after it, so that no word runs ahead of the page. */
  async function change(name, given) {
    let result;
    try {
      result = await call(name, given);
    } catch (failure) {
      const data = await refresh();
      throw { ...failure, data, ...(failure.code === "gone" && { message: `${UNKNOWN} ${failure.message}` }) };
    }
    return [result, await refresh()];
  }

  /** Make one change, and tell what `say` makes of the result. A failure is the caller's to show. */
  async function perform(name, given, say, onceTakenBack) {
    const told = change(name, given).then(([result, data]) => {
      async function undo() {
        const [reversed] = await change("take_back", { action: result.action });
        onceTakenBack?.();
        return reversed;
      }
      const more = result.warnings ?? [];
      // An edit that removes lines always warns, and that is no news to the person who made it.
      const tone = more.length > Math.sign(result.removed_lines ?? 0) ? "warn" : "";
      return [result, show(say(result, data), { tone, undo: result.action && undo, more: tone ? more : [] })];
    });
    tried.push(told.then(([, action]) => action, () => null));
    return (await told)[0];
  }

  const complain = (failure) => show(failure.message, { tone: "bad" });

  /** A failure is the caller's to show. */
  async function takeBack(action) {
    if (action.state) return;
    action.state = "going";
    try {
      const more = (await action.undo())?.warnings ?? [];
      action.state = "gone";
      setDone((old) => old.filter((other) => other !== action));
      show(`Taken back: ${action.text}`, { tone: more.length ? "warn" : "", more });
    } catch (failure) {
      action.state = undefined;
      throw failure;
    }
  }

  /** It waits for an action that is under way, and never passes over one to take back an earlier. */
  async function takeBackLast() {
    for (const each of tried.toReversed()) {
      const action = await each;
      if (!action) return show("The last thing you did cannot be taken back. Ctrl+K leads to your recent actions.", { tone: "warn" });
      if (action.state !== "gone") return takeBack(action).catch(complain);
    }
    show("There is nothing to take back.");
  }

  return {
    toast, done, tell, perform, complain, takeBack, takeBackLast,
    dismiss: () => setToast(undefined),
    act: (...what) => perform(...what).catch(complain),
  };
}

/** `error` says that the page cannot follow the vault, and stays for as long as that lasts. */
function Toasts({ app, error }) {
  const { toast } = app;
  return html`
    <div class="toasts">
      <div role="status">
        ${toast && html`
          <div class="toast ${toast.tone}">
            <span tabindex=${toast.tone ? 0 : null}>${withCode(toast.text)}</span>
            ${toast.action && html`<${Action} shortcut="u" run=${() => app.takeBack(toast.action).catch(app.complain)}>Take back<//>`}
            <${IconButton} name="close" label="Dismiss" onClick=${app.dismiss} />
          </div>`}
      </div>
      ${error && html`
        <div class="offline notice bad" role="alert">
          ${withCode(error.message)}
          ${error.code === "gone" && drafts.all().length > 0 && html`${" "}Your drafts stay in this tab. To save them, add
            ${" "}<code>--port ${location.port}</code>, and open the new address here.`}
        </div>`}
    </div>`;
}

function RecentActions({ app, onClose }) {
  // Those that are taken back keep their rows, so that no other button moves under the pointer.
  const [actions] = useState(app.done);
  const [failed, setFailed] = useState();
  const takeBack = (action) => app.takeBack(action).then(() => setFailed(), (error) => setFailed({ action, error }));
  return html`
    <${Dialog} title="Recent actions" onClose=${onClose}>
      <p class="muted">${actions.length ? "What you did since this page was loaded." : "Nothing that you did since this page was loaded is left to take back."}</p>
      <ul class="rows">
        ${actions.map((action) => html`
          <li>
            <span dir="auto">${action.text} <small><${When} time=${action.at} /></small></span>
            <${Action} waiting=${!app.done.includes(action)} run=${() => takeBack(action)}>
              ${app.done.includes(action) ? "Take back" : "Taken back"}
            <//>
            <${Refusal} error=${failed?.action === action && failed.error} />
          </li>`)}
      </ul>
    <//>`;
}
