// Which memories the list shows: the search, the filters and the order.

/** A function that gives names which differ only in case one spelling, the first that it met. */
function speller() {
  const spellings = new Map();
  return (name) => {
    const key = name.normalize("NFC").toLowerCase();
    if (!spellings.has(key)) spellings.set(key, name);
    return spellings.get(key);
  };
}
const [oneProfile, oneAuthor, oneBareTag] = [speller(), speller(), speller()];
// `#Deploy` and `deploy` are one tag.
const oneTag = (tag) => oneBareTag(tag.replace(/^[#\uff03]+/, "").trim() || tag);

const FACETS = {
  Type: (memory) => [memory.type],
  Profile: (memory) => [oneProfile(profileOf(memory))],
  Mark: (memory) => memory.marks,
  Use: (memory) => [memory.reads ? "reached an agent" : reached(0)],
  ...(LIVE && { State: (memory) => [memory.retired_at ? "forgotten" : "live"] }),
  Author: (memory) => [oneAuthor(authorOf(memory))],
  Tag: (memory) => [...new Set(memory.tags.map(oneTag))],
};
const TYPING_MS = 120;

const byRecency = (a, b) => (changedAt(a) < changedAt(b)) - (changedAt(a) > changedAt(b));
const SORTS = {
  Newest: byRecency,
  "Most used": (a, b) => b.reads - a.reads || byRecency(a, b),
  "Least used": (a, b) => a.reads - b.reads || byRecency(b, a),
  "Most important": (a, b) => b.importance - a.importance || byRecency(a, b),
};

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

/** The memories that hold every typed word, even half of one; those with it in the name first. */
function holding(memories, query) {
  const words = folded(query).split(/\s+/).filter(Boolean).map((word) => word.replace(/^#+(?=[^#])/, ""));
  const found = memories.filter((memory) => {
    memory.text ??= folded([memory.id, memory.name, memory.description, ...memory.tags, memory.body].join("\n"));
    return words.every((word) => memory.text.includes(word));
  });
  const inName = new Map(found.map((memory) => [memory, words.some((word) => folded(memory.name).includes(word))]));
  return found.sort((a, b) => inName.get(b) - inName.get(a) || byRecency(a, b));
}

/** Without the index: for a saved page, and for what is forgotten. */
const mentions = (memory, file) => [...memory.files ?? [], ...memory.evidence ?? [], memory.body].some((text) => text.includes(file));

/** The search's best, then all else that has the words, then what holds the typed letters. */
function foundBy(data, asked, result) {
  const snippets = new Map(result?.results.map((hit) => [hit.id, hit.snippet]));
  const ids = new Set([...snippets.keys(), ...result?.matching ?? [], ...holding(data.memories, asked).map(({ id }) => id)]);
  const shown = (id) => (snippets.has(id) ? { ...data.byId.get(id), snippet: snippets.get(id) } : data.byId.get(id));
  return [...ids].filter((id) => data.byId.has(id)).map(shown);
}

/** Those that pass, and how many each other choice would leave. */
function sifted(memories, chosen) {
  const counts = new Map(Object.keys(FACETS).map((facet) => [facet, new Map()]));
  const wanted = Object.entries(chosen);
  const shown = memories.filter((memory) => {
    const failed = wanted.filter(([facet, value]) => !FACETS[facet](memory).includes(value));
    // A facet's own choice does not lower its counts, so that one can switch to another value.
    for (const [facet, tally] of counts) {
      if (failed.some(([other]) => other !== facet)) continue;
      for (const value of FACETS[facet](memory)) tally.set(value, (tally.get(value) ?? 0) + 1);
    }
    return !failed.length;
  });
  return { shown, counts };
}

/** `typed` has the `query`, a `file` and the start of a `key`. `filters` has a value for some facets. */
function useListing(data, typed, filters, sort) {
  const [asked, file, key] = useSettled([typed.query, typed.file, typed.key].map((text) => text.trim()), TYPING_MS);
  const { Type: type, Profile: profile, Tag: tag } = filters;
  const narrowed = { type, profile, tags: tag && [tag], key_prefix: key || null, files: file || null };
  const search = useCall(LIVE && asked && "search", { query: asked, whole: true, ...narrowed }, data?.mark);
  const about = useCall(LIVE && file && "about", { files: file }, data?.mark);
  // Their files have to be read, so that waits until they may be wanted.
  const wantsGone = LIVE && data?.forgotten > 0 && Boolean(asked || file || key || Object.keys(filters).length);
  const gone = useCall(wantsGone && "forgotten", {}, filters.State ? data?.mark : data?.forgotten);

  const found = useMemo(() => {
    if (!data) return [];
    const forgotten = (gone.result ?? []).filter(({ id }) => !data.byId.has(id))
      .map((memory) => ({ ...memory, marks: [], reads: data.reads.get(memory.id) ?? 0 }));
    const all = asked ? [...foundBy(data, asked, search.result), ...holding(forgotten, asked)] : [...data.memories, ...forgotten];
    const ids = new Set(about.result?.ids);
    const isAbout = (memory) => (LIVE && !memory.retired_at ? ids.has(memory.id) : mentions(memory, file));
    return all.filter((memory) => (!file || isAbout(memory)) && (!key || memory.key?.startsWith(key)));
  }, [data, asked, file, key, search.result, about.result, gone.result]);

  const chosen = useMemo(() => ({ ...(LIVE && { State: "live" }), ...filters }), [filters]);
  const ranked = asked && sort === "Newest";
  const { shown, counts } = useMemo(() => {
    const passed = sifted(found, chosen);
    if (!ranked) passed.shown.sort(SORTS[sort]);
    return passed;
  }, [found, chosen, sort]);
  if (LIVE && data && !wantsGone) counts.get("State").set("forgotten", data.forgotten);

  const due = LIVE ? [asked && search, file && about, wantsGone && gone].filter(Boolean) : [];
  return {
    shown, counts, chosen, asked, ranked,
    place: JSON.stringify([asked, file, key, filters, sort]),
    waiting: due.some(({ result, error }) => !result && !error),
    error: due.find(({ error }) => error)?.error,
    warnings: [...new Set(due.flatMap(({ result }) => result?.warnings ?? []))],
  };
}
