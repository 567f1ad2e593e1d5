// How the vaults stand with their remotes: in the header, and in full.

const WORST_FIRST = ["bad", "warn", "good", ""];

/** A tone and a few words. The first vault is the user's own, which needs no remote. */
function syncState({ remote, failure, unpushed, last_sync: at }, place) {
  if (failure) return ["bad", `Sync failed: ${failure.code}`];
  if (!remote) return place ? ["warn", "No remote"] : ["", "Local only"];
  if (unpushed) return ["warn", `${counted(unpushed, "commit")} to push`];
  return at ? ["good", `Synced ${ago(at)}`] : ["warn", "Never synced"];
}

/** The worst of all. Among equals, that of the vault that was synced longest ago. */
function worstState({ vaults, at }, error) {
  if (!LIVE) return ["", `Saved ${MOMENT.format(new Date(at))}`];
  if (error) return ["bad", error.code === "gone" ? "Not connected" : "Cannot be read"];
  const each = vaults.map((vault, place) => [...syncState(vault, place), vault.last_sync ?? ""]);
  return each.sort((a, b) => WORST_FIRST.indexOf(a[0]) - WORST_FIRST.indexOf(b[0]) || a[2].localeCompare(b[2]))[0];
}

function SyncButton({ app }) {
  const { status } = app.data;
  const [tone, words] = worstState(app.data, app.error);
  return html`
    <button class="bare sync ${tone}" title="Vaults and sync" onClick=${() => app.ask(Sync)}>
      <span>${words}</span>
      ${status.head && html`<code>${status.head.slice(0, 7)}${status.hand_edits.length ? " + edits" : ""}</code>`}
    </button>`;
}

function VaultState({ vault, place, status }) {
  const [tone, words] = syncState(vault, place);
  const edits = status.hand_edits.length;
  return html`
    <li>
      <${FactList} facts=${[
        [place ? "Mapped vault" : "Vault", vault.path],
        ["Remote", vault.remote ?? (!vault.failure && html`None. <code>herdbook init URL</code> adds one.`)],
        ["State", html`<span class="badge ${tone}">${words}</span>`],
        ["Waiting", vault.failure && vault.unpushed > 0 && counted(vault.unpushed, "commit")],
        ["Commit", vault.head && `${vault.head.slice(0, 12)}${place ? "" : ` on ${status.branch}`}`],
        ["Files", !place && edits > 0 && `${number(edits)} edited by hand`],
      ]} />
      ${vault.failure && html`<${Notice}>${withCode(vault.failure.message)}<//>`}
    </li>`;
}

function Sync({ app, onClose }) {
  const { status, vaults, at } = app.data;
  const [error, setError] = useState();
  const hasRemote = vaults.some((vault) => vault.remote);
  const say = ({ pulled, pushed }) => (hasRemote ? `Synced: ${counted(pulled, "commit")} pulled, and ${number(pushed)} pushed.` : "Done.");
  const sync = () => app.perform("sync", {}, say).then(onClose, setError);
  return html`
    <${Dialog} title="Vaults and sync" onClose=${onClose}>
      <${Failure} error=${app.error} />
      <ul class="vaults">
        ${vaults.map((vault, place) => html`<${VaultState} vault=${vault} place=${place} status=${status} />`)}
      </ul>
      <${FactList} facts=${[["Project vault", status.project_vault], ["As of", !LIVE && MOMENT.format(new Date(at))]]} />
      <${Refusal} error=${error} />
      ${LIVE && (hasRemote || status.hand_edits.length > 0) && html`
        <footer><${Action} class="primary" run=${sync}>${hasRemote ? "Sync now" : "Commit the edits"}<//></footer>`}
    <//>`;
}
