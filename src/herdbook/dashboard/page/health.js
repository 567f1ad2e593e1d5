// Receipts with their verdicts, and files that need a person.

const VERDICTS = {
  dead: "A receipt fails",
  rotting: "A pattern no longer matches",
  unverified: "No receipt, or not checked here yet",
  ok: "All receipts hold",
};

function Health({ app }) {
  const { memories, status, verdicts, last_doctor: checkedAt } = app.data;
  const order = Object.keys(VERDICTS);
  const claims = useMemo(() => memories.filter((memory) => memory.health).sort((a, b) => (
    order.indexOf(a.health.verdict) - order.indexOf(b.health.verdict) || a.health.freshness - b.health.freshness
  )), [memories]);
  const [page, more] = usePaged(claims);
  const others = memories.filter((memory) => memory.evidence && !memory.health).length;

  async function check() {
    const result = await app.act("doctor", {}, (found) => `Checked ${countedMemories(found.memories.length)}.`);
    const checks = result?.memories.flatMap((finding) => finding.checks) ?? [];
    app.setChecks(new Map(checks.map((each) => [each.receipt, each])));
  }
  return html`
    <${Heading} title="Health" about=${html`Memories about ${status.profile ?? "this checkout"}, and whether the code still agrees.${" "}
        ${checkedAt && html`Checked <${When} time=${checkedAt} />.`}`}>
      ${LIVE && claims.length > 0 && html`<${Action} run=${check}>Check receipts<//>`}
    <//>
    ${[...status.problems.map((problem) => problem.message), ...(status.warnings ?? []), ...app.data.warnings]
      .map((message) => html`<${Notice}>${withCode(message)}<//>`)}
    ${status.hand_edits.length > 0 && html`<${Notice} tone="">${counted(status.hand_edits.length, "file")} edited by hand will be committed at the next sync.<//>`}
    ${claims.length ? html`
      <div class="tiles">
        ${Object.entries(VERDICTS).map(([verdict, meaning]) => html`
          <div class="tile">
            <${Badge} word=${verdict} />
            <b>${number(verdicts[verdict])}</b>
            <small>${meaning}</small>
          </div>`)}
      </div>` : html`
      <${Empty} icon="health" title="No receipts here">
        <p>Give a memory a receipt such as <code>path:src/app.py</code>, and herdbook tells you when it stops being true.</p>
      <//>`}
    ${page.map((memory) => html`
      <article class="panel" key=${memory.id}>
        <div class="bar">
          <${Badge} word=${memory.health.verdict} /><${MemoryLink} app=${app} id=${memory.id} />
          <span class="gap" />
          <small>${Math.round(100 * memory.health.freshness)}% fresh</small>
        </div>
        <${Receipts} memory=${memory} details=${app.checks} />
      </article>`)}
    ${more}
    ${others > 0 && html`
      <p class="muted">Left out: the receipts of ${countedMemories(others)} that are superseded, or belong to another checkout or branch.</p>`}`;
}
