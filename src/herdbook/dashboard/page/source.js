// Where the data comes from: the server, or the file itself.

const SAVED = JSON.parse(document.getElementById("saved").textContent);
const LIVE = SAVED === null;
const POLL_MS = 1000;

/** Resolves to the result, or rejects with an object that has `code` and `message`. */
async function call(name, given = {}) {
  if (!LIVE) return SAVED[name];
  const token = new URLSearchParams(location.search).get("token");
  let reply;
  try {
    reply = await fetch(`/api/${name}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(given),
    });
  } catch {
    throw { code: "gone", message: "The dashboard has stopped. Run `herdbook dashboard` again." };
  }
  if (!reply.headers.get("Content-Type")?.includes("json")) {
    throw { code: "gone", message: await reply.text() };
  }
  const result = await reply.json();
  if (!reply.ok) throw result.error;
  return result;
}

function prepared(overview) {
  const [bodies, reads, health] = [overview.bodies, overview.reads, overview.health].map(lookup);
  for (const memory of overview.memories) {
    memory.marks ??= [];
    memory.body = bodies.get(memory.id);
    memory.reads = reads.get(memory.id) ?? 0;
    memory.health = health.get(memory.id);
  }
  return { ...overview, byId: new Map(overview.memories.map((memory) => [memory.id, memory])) };
}

/** The vault, kept current. `arrived` has the ids that the last change brought. */
function useOverview() {
  const [state, setState] = useState({ data: SAVED && prepared(SAVED.overview) });
  const latest = useRef({ data: null, turn: Promise.resolve() }).current;

  async function load() {
    try {
      const overview = await call("overview", { mark: latest.data?.mark });
      if (overview) {
        const [before, data] = [latest.data, prepared(overview)];
        const isNew = (memory) => before && before.byId.get(memory.id)?.revision !== memory.revision;
        data.arrived = new Set(data.memories.filter(isNew).map((memory) => memory.id));
        latest.data = data;
      }
      setState((old) => (old.data === latest.data && !old.error ? old : { data: latest.data }));
    } catch (error) {
      setState({ data: latest.data, error });
    }
  }
  // In turn, so that an older answer never replaces a newer one.
  const refresh = () => (latest.turn = latest.turn.then(load));

  useEffect(() => {
    async function poll() {
      const start = performance.now();
      if (!document.hidden || !latest.data) await refresh();
      // A large vault that changes all the time must not keep the server busy.
      setTimeout(poll, Math.max(POLL_MS, 3 * (performance.now() - start)));
    }
    if (LIVE) poll();
  }, []);
  return { ...state, refresh };
}

/** The answer to one call, asked again when its arguments or `version` change. */
function useCall(name, given, version) {
  const key = JSON.stringify([name, given]);
  const [state, setState] = useState({});
  useEffect(() => {
    let wanted = Boolean(name);
    if (wanted) {
      call(name, given).then(
        (result) => wanted && setState({ key, result }),
        (error) => wanted && setState({ key, error }),
      );
    }
    return () => (wanted = false);
  }, [key, version]);
  return state.key === key ? state : {};
}
