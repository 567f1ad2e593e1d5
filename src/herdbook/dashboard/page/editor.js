// The form for a new or changed memory. What is typed stays until it is saved or discarded.

const IN_FORM = Object.fromEntries(FIELDS.filter((field) => field.inForm).map((field) => [field.name, field]));
const BELOW_BODY = Object.values(IN_FORM).filter(({ name }) => !["name", "description", "body"].includes(name));
const SEPARATORS = { words: ", ", ids: ", ", lines: "\n" };

function formOf(memory) {
  const typed = ({ name, form, empty }) => [name, [memory[name] ?? empty ?? ""].flat().join(SEPARATORS[form])];
  return { ...Object.fromEntries(Object.values(IN_FORM).map(typed)), profile: profileOf(memory) };
}

function argumentOf({ form, required }, text) {
  if (form in SEPARATORS) return text.split(SEPARATORS[form][0]).map((item) => item.trim()).filter(Boolean);
  if (form === "number") return text ? Number(text) : null;
  return required ? text : text.trim() || null;
}

function control({ name, label, form, options, required, placeholder }, bound) {
  if (form === "choice") {
    const option = (value) => html`<option value=${value}>${value || "none"}</option>`;
    return html`<label>${label}<select ...${bound}>${(required ? options : ["", ...options]).map(option)}</select></label>`;
  }
  if (form === "lines") return html`<label>${label}, one on each line<textarea ...${bound} rows="2" placeholder=${placeholder} /></label>`;
  if (form in SEPARATORS) return html`<label>${label}, with commas between<input ...${bound} /></label>`;
  if (form === "number") return html`<label>${label}<input ...${bound} type="number" step="any" /></label>`;
  return html`<label>${label}<input ...${bound} required=${required || name === "profile"} /></label>`;
}

const editedFields = ({ form, start }) => Object.keys(form).filter((field) => form[field] !== start[field]);

/** A draft as if it had started from the current version, with one side's disputed parts. */
const startedFrom = (choices, side) => ({ form: formOf(choices[side]), start: formOf(choices.current), base: choices.current.revision });

const MERGED_UNSEEN = { message: "Not saved yet: the memory had changed. The form now has that change too. Look at it, and save again." };

function saidOfSave({ memory, created, changed, merged, similar }, settled) {
  const name = quoted(memory.name);
  if (created === false) return `${name} says the same already, so no second memory was made.`;
  if (changed === false) return settled ? `Settled ${name} as it was.` : `${name} says that already.`;
  const saved = `${settled ? "Settled" : "Saved"} ${name}${merged ? ", merged with a change made meanwhile" : ""}.`;
  return similar?.length ? `${saved} It resembles ${quoted(similar[0].name)}.` : saved;
}

/** A draft is opened by its `id` alone. `settles` is a conflict that saving closes. */
function Editor({ app, memory, id = memory?.id, settles, onClose }) {
  const key = id ?? NEW_DRAFT;
  const [restored] = useState(() => drafts.get(key));
  const [draft, setDraft] = useState(() => {
    const start = formOf(memory ?? { type: "project", profile: app.data.status.profile });
    return restored ?? { form: start, start, base: memory?.revision };
  });
  const [error, setError] = useState();
  // What stood in the way of a save: the `current` version, the `fields` in dispute, and what
  // keeping `mine` or `theirs` would give.
  const [rival, setRival] = useState();
  const [previewing, setPreviewing] = useState(false);
  const [saving, setSaving] = useState(false);
  const waiting = useSettled(Boolean(rival?.open), DOUBLE_CLICK_MS) !== Boolean(rival?.open);
  const element = useRef();
  const { form } = draft;
  const listed = id && app.data.byId.get(id);
  const isOpen = settles && app.data.conflicts.some((conflict) => conflict.path === settles.path);

  function change(next) {
    setDraft(next);
    if (editedFields(next).length) drafts.set(key, next);
    else drafts.drop(key);
  }

  function discard() {
    discardDraft(app, key);
    onClose();
  }

  /** `givenUp` is a draft that this one replaces, and that comes back if the save is taken back. */
  async function save(sent, { asNew = !id, givenUp } = {}) {
    if (saving) return;
    const fields = asNew ? Object.keys(sent.form) : editedFields(sent);
    const given = Object.fromEntries(fields.map((field) => [field, argumentOf(IN_FORM[field], sent.form[field])]));
    const resolve = isOpen && !asNew ? [settles.revision] : [];
    const say = (result) => saidOfSave(result, resolve.length);
    const revive = givenUp && (() => drafts.get(key) || drafts.set(key, givenUp));
    setSaving(true);
    try {
      let result;
      if (asNew) result = await app.perform("write", given, say);
      else if (fields.length || isOpen) {
        // Settling accepts all that stands, so nothing may be merged in that the form did not show.
        const strict = resolve.length > 0;
        result = await app.perform("update", { ...given, id, base_revision: sent.base, resolve, strict }, say, revive);
      } else if (givenUp) app.tell(`Dropped your edit of ${quoted(draftName(givenUp))}.`, { undo: () => reviveDraft(key, givenUp) });
      // The form may have been closed meanwhile, and opened again to type more.
      if (drafts.get(key) === sent) drafts.drop(key);
      onClose();
      if (asNew) app.open(result.memory.id);
    } catch (failure) {
      const isStale = !asNew && failure.code === "conflict" && !failure.memory?.retired_at;
      const choices = isStale && await call("choices", { ...given, id, base_revision: sent.base }).catch(() => undefined);
      if (element.current) afterRefusal(failure, choices);
      else app.complain({ message: `Not saved, and kept as a draft. ${failure.message}` });
    } finally {
      setSaving(false);
    }
  }

  function afterRefusal(failure, choices) {
    const open = choices?.fields?.length > 0 && choices.fields.every((field) => field in IN_FORM);
    const merges = isOpen && choices?.fields?.length === 0;
    if (merges) change(startedFrom(choices, "mine"));
    setRival(open ? { ...choices, open } : undefined);
    setError(open ? undefined : merges ? MERGED_UNSEEN : failure);
  }

  function rebased(side) {
    const next = startedFrom(rival, side);
    change(next);
    setRival({ ...rival, open: false });
    return next;
  }

  useEffect(() => {
    if (rival) element.current.querySelector(rival.open ? ".compare button" : "textarea")?.focus();
  }, [rival]);

  const bind = (field) => ({
    name: field,
    value: form[field],
    // What is typed while it is being saved would be in neither the vault nor the draft.
    [IN_FORM[field].form === "choice" ? "disabled" : "readOnly"]: saving,
    onInput: (event) => change({ ...draft, form: { ...form, [field]: event.target.value } }),
  });
  const controls = (...forms) => ofForm(BELOW_BODY, ...forms).map((field) => control(field, bind(field.name)));
  const edited = editedFields(draft);
  const isGone = id && !listed && !saving;
  const moved = listed && !rival && !error && !saving && listed.revision !== draft.base;
  const beside = rival ? { fields: rival.fields, values: formOf(rival.theirs) }
    : isOpen && { fields: disputedFields(settles), values: settles.other };
  const against = (own, other) => rival.fields.map((name) => html`
    <${SideField} name=${name} value=${formOf(own)[name]} against=${formOf(other)[name]} />`);

  const dispute = rival?.open && html`
    <${Notice}>Someone changed the same text while you were typing. Choose for that text; both sides' other changes are kept.<//>
    <${Compare} sides=${[
      { title: "Mine", note: "not saved yet", content: against(rival.mine, rival.theirs),
        action: html`<${Action} waiting=${waiting} run=${() => save(rebased("mine"))}>Keep mine<//>` },
      { title: "Theirs", note: html`saved <${When} time=${changedAt(rival.current)} />`, content: against(rival.theirs, rival.mine),
        action: html`<${Action} waiting=${waiting} run=${() => save(rebased("theirs"), { givenUp: draft })}>Keep theirs<//>` },
    ]} />
    <footer><${Action} waiting=${waiting} run=${() => rebased("mine")}>Edit, with theirs beside it<//></footer>`;

  const fields = html`
    ${restored && html`<${Notice} tone="">This is the draft that you left unsaved.<//>`}
    ${moved && html`<${Notice}>This memory has changed since you began. Saving merges both changes, or shows where they differ.<//>`}
    ${isGone && html`<${Notice}>This memory has been forgotten or removed. Save your text as a new memory, or restore the old one first.<//>`}
    ${settles && !isOpen && !saving && html`<${Notice}>Someone has settled this conflict. Saving changes the memory as it is now.<//>`}
    <label>Name<input ...${bind("name")} required autofocus dir="auto" /></label>
    <label>Description<input ...${bind("description")} dir="auto" /></label>
    <div class="body-field ${beside ? "split" : ""}">
      <div>
        ${previewing
          ? html`<span>Body</span><div class="preview"><${Markdown} text=${form.body} /></div>`
          : html`<label>Body<textarea ...${bind("body")} rows="9" required dir="auto" /></label>`}
        <button type="button" class="link" onClick=${() => setPreviewing(!previewing)}>${previewing ? "Write" : "Preview"}</button>
      </div>
      ${beside && html`
        <section class="beside" aria-label="The other side">
          <span>The other side</span>
          ${beside.fields.map((name) => html`<${SideField} name=${name} value=${beside.values[name]} against=${form[name]} />`)}
        </section>`}
    </div>
    <div class="fields">${controls("choice", "text", "number", "time")}</div>
    ${controls("words", "ids", "lines")}
    <${Refusal} error=${error} />
    <footer>
      <button class="primary" disabled=${waiting} aria-disabled=${saving}>Save</button>
      ${id && (isGone || ["conflict", "not_found"].includes(error?.code))
        && html`<${Action} run=${() => save(draft, { asNew: true })}>Save as a new memory<//>`}
      <button type="button" disabled=${waiting || saving} onClick=${discard}>${edited.length ? "Discard" : "Cancel"}</button>
      <small>Ctrl+Enter saves. Esc keeps a draft.</small>
    </footer>`;

  function onSubmit(event) {
    event.preventDefault();
    if (!rival?.open) save(draft);
  }
  function onKeyDown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault(); // In a field of one line, Enter would submit a second time.
    element.current.requestSubmit();
  }
  return html`
    <${Dialog} kind="wide" title=${settles ? "Settle the conflict" : id ? "Edit memory" : "New memory"} onClose=${onClose}>
      <form ref=${element} onSubmit=${onSubmit} onKeyDown=${onKeyDown}>
        <${Fragment} key=${dispute ? "dispute" : "fields"}>${dispute || fields}<//>
      </form>
    <//>`;
}
