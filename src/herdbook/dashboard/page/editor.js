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

// For this tab alone, so that they outlive a reload and are left for no later server on this port.
const drafts = {
  get: (key) => JSON.parse(sessionStorage.getItem(`draft:${key}`)),
  set: (key, draft) => sessionStorage.setItem(`draft:${key}`, JSON.stringify(draft)),
  drop: (key) => sessionStorage.removeItem(`draft:${key}`),
  any: () => Object.keys(sessionStorage).some((key) => key.startsWith("draft:")),
};

/** `settles` is a conflict that saving closes. */
function Editor({ app, memory, settles, onClose }) {
  const key = memory?.id ?? "/new";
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
  const waiting = useShifting(Boolean(rival?.open));
  const saving = useRef(false);
  const element = useRef();
  const { form } = draft;

  function change(next) {
    setDraft(next);
    if (editedFields(next).length) drafts.set(key, next);
    else drafts.drop(key);
  }

  function discard() {
    drafts.drop(key);
    onClose();
  }

  async function save(sent, asNew = !memory) {
    if (saving.current) return;
    saving.current = true;
    const fields = asNew ? Object.keys(sent.form) : editedFields(sent);
    const given = Object.fromEntries(fields.map((field) => [field, argumentOf(IN_FORM[field], sent.form[field])]));
    try {
      let result;
      if (asNew) result = await call("write", given);
      else if (fields.length || settles) {
        const resolve = settles ? [settles.revision] : [];
        result = await call("update", { ...given, id: memory.id, base_revision: sent.base, resolve });
      }
      if (result) await app.refresh();
      discard();
      if (!result) return;
      const alike = result.similar?.length ? `It resembles “${result.similar[0].name}”.` : "";
      const saved = result.merged ? "Saved, and merged with a change made meanwhile." : "Saved.";
      app.tell([saved, alike, ...(result.warnings ?? [])].join(" "));
      if (asNew) app.open(result.memory.id);
    } catch (failure) {
      const isDispute = !asNew && !failure.memory?.retired_at && failure.fields?.some((field) => field in IN_FORM);
      const choices = isDispute
        && await call("choices", { ...given, id: memory.id, base_revision: sent.base }).catch(() => undefined);
      const open = choices?.fields?.length > 0 && choices.fields.every((field) => field in IN_FORM);
      setRival(open ? { ...choices, open } : undefined);
      setError(open ? undefined : failure);
    } finally {
      saving.current = false;
    }
  }

  /** The draft as if it had started from the current version, with one side's disputed parts. */
  function rebased(side) {
    const next = { form: formOf(rival[side]), start: formOf(rival.current), base: rival.current.revision };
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
    onInput: (event) => change({ ...draft, form: { ...form, [field]: event.target.value } }),
  });
  const controls = (...forms) => ofForm(BELOW_BODY, ...forms).map((field) => control(field, bind(field.name)));
  const edited = editedFields(draft);
  const moved = memory && !rival && !error && app.data.byId.get(memory.id)?.revision !== draft.base;
  const beside = rival ? { fields: rival.fields, values: formOf(rival.theirs) }
    : settles && { fields: disputedFields(settles), values: settles.other };

  const dispute = rival?.open && html`
    <${Notice}>Someone changed the same text while you were typing. Choose for that text; both sides' other changes are kept.<//>
    <${Compare} fields=${rival.fields} sides=${[
      { title: "Mine", note: "not saved yet", values: formOf(rival.mine),
        action: html`<${Action} waiting=${waiting} run=${() => save(rebased("mine"))}>Keep mine<//>` },
      { title: "Theirs", note: html`saved <${When} time=${changedAt(rival.current)} />`, values: beside.values,
        action: html`<${Action} waiting=${waiting} run=${() => save(rebased("theirs"))}>Keep theirs<//>` },
    ]} />
    <footer><${Action} waiting=${waiting} run=${() => rebased("mine")}>Edit, with theirs beside it<//></footer>`;

  const fields = html`
    ${restored && html`<${Notice} tone="">This is the draft that you left unsaved.<//>`}
    ${moved && html`<${Notice}>This memory has changed since you began. Saving merges both changes, or shows where they differ.<//>`}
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
    <${Failure} error=${error} />
    <footer>
      <button class="primary" disabled=${waiting}>Save</button>
      ${memory && ["conflict", "not_found"].includes(error?.code)
        && html`<${Action} run=${() => save(draft, true)}>Save as a new memory<//>`}
      <button type="button" disabled=${waiting} onClick=${discard}>${edited.length ? "Discard" : "Cancel"}</button>
      <small>Ctrl+Enter saves. Esc keeps a draft.</small>
    </footer>`;

  function onSubmit(event) {
    event.preventDefault();
    if (!rival?.open) save(draft);
  }
  function onKeyDown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.current.requestSubmit();
  }
  return html`
    <${Dialog} kind="wide" title=${settles ? "Settle the conflict" : memory ? "Edit memory" : "New memory"} onClose=${onClose}>
      <form ref=${element} onSubmit=${onSubmit} onKeyDown=${onKeyDown}>
        <${Fragment} key=${dispute ? "dispute" : "fields"}>${dispute || fields}<//>
      </form>
    <//>`;
}
