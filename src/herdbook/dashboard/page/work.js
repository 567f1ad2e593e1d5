// Who is doing what: the live claims, and the hand-offs that wait.

const secondsUntil = (time) => (new Date(time) - Date.now()) / 1000;
const liveClaims = (data) => data.claims.filter((claim) => !LIVE || secondsUntil(claim.expires_at) > 0);

function TimeLeft({ until }) {
  const seconds = secondsUntil(until);
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, each]) => seconds >= 2 * each) ?? ["second", 1];
  return html`
    <time datetime=${until} title=${MOMENT.format(new Date(until))}>
      ${seconds > 0 ? `${counted(Math.floor(seconds / size), unit)} left` : "ended"}
    </time>`;
}

const fileList = (files) => files.length > 0 && files.map((file) => html`<div><code>${file}</code></div>`);

function Release({ app, claim, onClose }) {
  const { vault, profile, name, fence, holder } = claim;
  const [error, setError] = useState();
  const say = ({ released }) => (released ? `Released ${quoted(name)}, which ${holder} had.` : "");
  const release = () => app.perform("release", { vault, profile, name, fence }, say).then(onClose, setError);
  return html`
    <${Dialog} title="Release this claim?" onClose=${onClose}>
      <p>
        ${holder} may still be working on ${quoted(name)}. Another agent can then take it, and what ${holder} writes
        ${" "}under the claim is refused. This cannot be taken back.
      </p>
      <${Refusal} error=${error} />
      <footer><${Action} class="danger" run=${release}>Release it<//><button autofocus onClick=${onClose}>Cancel</button></footer>
    <//>`;
}

const ClaimPanel = ({ app, claim }) => html`
  <article class="panel item" tabindex="-1">
    <${ItemHead} word="claim" name=${claim.name}>
      ${LIVE && html`<${Action} shortcut="x" run=${() => app.ask(Release, { claim })}>Release<//>`}
    <//>
    <${FactList} facts=${[
      ["Holder", claim.holder],
      ["Project", profileOf(claim)],
      ["Doing", claim.note],
      ["Files", fileList(claim.files)],
      ["Time", html`<${TimeLeft} until=${claim.expires_at} />`],
    ]} />
  </article>`;

const HandoffPanel = ({ app, handoff }) => html`
  <article class="panel item" tabindex="-1">
    <${ItemHead} app=${app} word="hand-off" id=${handoff.id} name=${app.data.byId.get(handoff.id)?.name ?? handoff.id} />
    <${FactList} facts=${[
      ["Left by", html`${authorOf(handoff)} <small><${When} time=${handoff.at} /></small>`],
      ["Project", profileOf(handoff)],
      ["Says", handoff.text],
      ["Open", handoff.open_items.map((item) => html`<div dir="auto">${item}</div>`)],
      ["Files", fileList(handoff.files)],
      ["Time", handoff.expires_at ? html`<${TimeLeft} until=${handoff.expires_at} />` : "until its items are done"],
    ]} />
  </article>`;

function Work({ app }) {
  useClock(1000);
  const claims = liveClaims(app.data);
  const [page, more] = usePaged([
    ...claims.map((claim) => html`<${ClaimPanel} key="${claim.vault} ${claim.fence} ${claim.name}" app=${app} claim=${claim} />`),
    ...app.data.handoffs.map((handoff) => html`<${HandoffPanel} key=${handoff.id} app=${app} handoff=${handoff} />`),
  ]);
  const about = `${counted(claims.length, "claim")} and ${counted(app.data.handoffs.length, "hand-off")}, as of this machine's last sync.`;
  return html`
    <${Heading} title="Who is doing what" about=${about} />
    ${!page.length && html`
      <${Empty} icon="work" title="Nobody has claimed any work">
        <p>Agents take work with <code>memory_claim</code>, and leave it to others with <code>session_note</code>.</p>
      <//>`}
    ${page}
    ${more}`;
}
