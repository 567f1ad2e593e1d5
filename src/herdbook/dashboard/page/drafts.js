// What was typed and is not saved yet.

// No id has a slash.
const NEW_DRAFT = "/new";

// For this tab alone, so that they outlive a reload and are left for no later server on this port.
const drafts = (() => {
  const PREFIX = "draft:";
  const stored = LIVE ? Object.keys(sessionStorage).filter((name) => name.startsWith(PREFIX)) : [];
  const kept = new Map(stored.map((name) => [name.slice(PREFIX.length), JSON.parse(sessionStorage.getItem(name))]));
  return {
    all: () => [...kept],
    get: (key) => kept.get(key),
    set(key, draft) {
      kept.set(key, draft);
      try {
        sessionStorage.setItem(PREFIX + key, JSON.stringify(draft));
      } catch {
        // The storage is full. The draft is still here, and a reload asks first.
      }
    },
    drop(key) {
      kept.delete(key);
      sessionStorage.removeItem(PREFIX + key);
    },
  };
})();

const draftName = ({ form }) => form.name.trim() || "Untitled";

function reviveDraft(key, draft) {
  if (drafts.get(key)) throw { message: "You have begun another draft in its place. Save that first." };
  drafts.set(key, draft);
}

function discardDraft(app, key) {
  const draft = drafts.get(key);
  if (!draft) return;
  drafts.drop(key);
  app.tell(`Discarded the draft of ${quoted(draftName(draft))}.`, { undo: () => reviveDraft(key, draft) });
}

function Drafts({ app, onClose }) {
  const all = drafts.all();
  const waiting = useSettled(all.length, DOUBLE_CLICK_MS) !== all.length;
  const stateOf = (key) => (key === NEW_DRAFT ? "new" : !app.data.byId.has(key) && "forgotten");
  return html`
    <${Dialog} title="Drafts" onClose=${onClose}>
      <p class="muted">${all.length ? "These are in this browser tab alone." : "Nothing is unsaved."}</p>
      <ul class="rows">
        ${all.map(([key, draft]) => html`
          <li key=${key}>
            <span dir="auto">${draftName(draft)} ${stateOf(key) && html`<${Badge} word=${stateOf(key)} />`}</span>
            <${Action} waiting=${waiting} run=${() => app.ask(Editor, key === NEW_DRAFT ? {} : { id: key })}>Open<//>
            <${Action} waiting=${waiting} run=${() => discardDraft(app, key)}>Discard<//>
          </li>`)}
      </ul>
    <//>`;
}
