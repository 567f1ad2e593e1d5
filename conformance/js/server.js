// MCP over standard input and output: node server.js VAULT
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { releaseAll } from "./claiming.js";
import { briefing } from "./reading.js";
import { currentProject } from "./scope.js";
import { Seen } from "./seen.js";
import { callTool, toolList } from "./tools.js";
import { Vault } from "./vault.js";

const CONTEXT = { uri: "herdbook://context", name: "context", mimeType: "text/plain" };

if (process.argv.length !== 3) {
  console.error("Usage: node server.js VAULT");
  process.exit(2);
}
const connection = {
  vault: new Vault(resolve(process.argv[2])),
  project: await currentProject(process.cwd()),
  seen: new Seen(),
  tokens: new Map(), // Of the claims that it holds, by name (CLAIM-12).
  agent: "agent",
};
// What ends the wait of each call under way, by its id.
const stops = new Map();

const METHODS = new Map(Object.entries({
  initialize(call, { clientInfo }) {
    connection.agent = String(clientInfo?.name ?? "").trim() || "agent";
    return {
      protocolVersion: "2025-11-25",
      capabilities: { tools: {}, resources: {} },
      serverInfo: { name: "herdbook-js", version: "1" },
      instructions: briefing(call),
    };
  },
  ping: () => ({}),
  "tools/list": () => ({ tools: toolList }),
  "tools/call": (call, params) => callTool(call, params.name, params.arguments ?? {}),
  "resources/list": () => ({ resources: [CONTEXT] }),
  "resources/read"(call, { uri }) {
    if (uri !== CONTEXT.uri) throw Object.assign(new Error(`There is no resource ${uri}.`), { rpc: -32002 });
    return { contents: [{ ...CONTEXT, text: briefing(call) }] };
  },
}));

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

async function serve(line) {
  let request;
  try {
    request = JSON.parse(line);
  } catch {
    return send({ id: null, error: { code: -32700, message: "That line is not JSON." } });
  }
  const { id, method, params } = request ?? {};
  if (method === "notifications/cancelled") stops.get(params?.requestId)?.abort();
  if (id === undefined || !method) return;
  if (!METHODS.has(method)) return send({ id, error: { code: -32601, message: `There is no method ${method}.` } });
  const shown = [];
  const show = (version, how) => (shown.push([version, how]), version.memory);
  const { signal } = stops.set(id, new AbortController()).get(id);
  try {
    const call = { ...connection, bases: connection.seen.bases(), latest: connection.seen.latest(), show, shown, signal };
    const result = await METHODS.get(method)(call, params ?? {});
    send({ id, result });
    for (const [version, how] of shown) connection.seen.note(version, !result.isError && how);
  } catch (error) {
    send({ id, error: { code: error.rpc ?? -32603, message: error.message } });
  }
  stops.delete(id);
}

process.setMaxListeners(0);
const pending = new Set();
// Lines that arrive together all begin before any of them is answered (UPDATE-8).
const input = createInterface({ input: process.stdin }).on("line", (line) => {
  const work = serve(line).finally(() => pending.delete(work));
  pending.add(work);
});
await once(input, "close");
// Calls under way get a moment to finish; LOCK-7 repairs one that does not.
setTimeout(() => process.exit(), 8000);
stops.forEach((stop) => stop.abort());
await Promise.all(pending);
await releaseAll(connection);
process.stdout.write("", () => process.exit());
