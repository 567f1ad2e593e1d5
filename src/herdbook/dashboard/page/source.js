// Where the data comes from: the server, or the file itself.

const SAVED = JSON.parse(document.getElementById("saved").textContent);
const LIVE = SAVED === null;
const POLL_MS = 1000;
const SILENCE_MS = 10000;
const STOPPED = {
  code: "gone",
  message: "The dashboard has stopped, so this page is out of date. Run `herdbook dashboard` again.",
};
const SILENT = { code: "gone", message: "The dashboard does not answer, so this page may be out of date." };

/** Resolves to the result, or rejects with an object that has `code` and `message`. */
async function call(name, given = {}) {
  if (!LIVE) return SAVED[name];
  const token = new URLSearchParams(location.search).get("token");
  let reply, text;
  try {
    reply = await fetch(`/api/${name}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(given),
    });
    text = await reply.text();
  } catch {
    throw STOPPED;
  }
  if (!reply.headers.get("Content-Type")?.includes("json")) throw { code: "gone", message: text };
  if (!reply.ok) throw JSON.parse(text).error;
  return JSON.parse(text);
}

const needsRecheck = ({ marks }) => marks.some((mark) => ["recheck", "dead"].includes(mark))
  && !marks.some((mark) => ["superseded", "expired"].includes(mark));

function withReads(data, counts) {
  const reads = lookup(counts);
  for (const memory of data.memories) memory.reads = reads.get(memory.id) ?? 0;
  return { ...data, reads };
}

/** `arrived` has the ids that are new since `before`. */
function prepared(overview, before) {
  const { memories } = overview;
  const [bodies, health] = [overview.bodies, overview.health].map(lookup);
  for (const memory of memories) {
    memory.marks ??= [];
    memory.body = bodies.get(memory.id);
    memory.health = health.get(memory.id);
  }
  const isNew = (memory) => before && before.byId.get(memory.id)?.revision !== memory.revision;
  return withReads({
    ...overview,
    byId: new Map(memories.map((memory) => [memory.id, memory])),
    arrived: new Set(memories.filter(isNew).map((memory) => memory.id)),
    rechecks: memories.filter(needsRecheck).sort((a, b) => a.name.localeCompare(b.name) || a.id.localeCompare(b.id)),
  }, overview.reads);
}

/** The vault, kept current. `refresh` resolves to it. */
function useOverview() {
  const [state, setState] = useState(() => ({ data: SAVED && prepared(SAVED.overview) }));
  const latest = useRef({ data: null, turn: Promise.resolve() }).current;

  async function load() {
    const silence = latest.data && setTimeout(() => setState({ data: latest.data, error: SILENT }), SILENCE_MS);
    try {
      const overview = await call("overview", { mark: latest.data?.mark });
      if (overview) latest.data = prepared(overview, latest.data);
      const counts = !overview && await call("reads", { mark: latest.reads });
      if (counts) [latest.reads, latest.data] = [counts.mark, withReads(latest.data, counts.reads)];
      setState((old) => (old.data === latest.data && !old.error ? old : { data: latest.data }));
    } catch (error) {
      setState({ data: latest.data, error });
    }
    clearTimeout(silence);
    return latest.data;
  }
  // In turn, so that an older answer never replaces a newer one.
  const refresh = () => (latest.turn = latest.turn.then(load));

  useEffect(() => {
    async function poll() {
      const start = performance.now();
      if (!document.hidden || !latest.data) await refresh();
      // A large vault that changes all the time must not keep the server busy.
      setTimeout(poll, Math.min(SILENCE_MS, Math.max(POLL_MS, 3 * (performance.now() - start))));
    }
    if (LIVE) poll();
  }, []);
  return { ...state, refresh };
}

/** The answer to one call, asked again when its arguments or `version` change. */
function useCall(name, given, version) {
  const key = JSON.stringify([name, given]);
  const [state, setState] = useState({});
  const turns = useRef(0);
  useEffect(() => {
    if (!name) return;
    const turn = (turns.current += 1);
    // One for an earlier version still shows, or a busy vault would never let any through.
    const take = (answer) => setState((old) => (old.turn > turn ? old : {
      ...(old.key === key && { result: old.result }), key, turn, version, ...answer,
    }));
    call(name, given).then((result) => take({ result }), (error) => take({ error }));
  }, [key, version]);
  return state.key === key ? { ...state, isCurrent: state.version === version && !state.error } : {};
}
