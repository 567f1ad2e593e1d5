// A memory in the queue whose code has changed: is it still true?

function Recheck({ app, about: listed, settle, waiting, refusals }) {
  const { id, name, revision, why_marked: why } = listed;
  const { result, error } = useCall(LIVE && "recheck", { id }, [revision, why, app.data.code_mark, refusals].join());
  const memory = result?.memory ?? listed;
  const isDead = listed.marks.includes("dead");
  const unready = waiting || result?.memory.revision !== revision;

  function say(_, data) {
    const left = data.rechecks.find((other) => other.id === id);
    return left ? `${quoted(name)} is still marked. ${left.why_marked ?? ""}` : `Confirmed ${quoted(name)}.`;
  }
  const confirm = () => settle("confirm", { id, seen: memory.revision, code: result.digest }, say);
  return html`
    <${ItemHead} app=${app} word=${isDead ? "dead" : "recheck"} id=${id} name=${name}>
      ${LIVE && html`
        ${!isDead && html`<${Action} shortcut="a" waiting=${unready} run=${confirm}>Still true<//>`}
        <${Action} shortcut="e" waiting=${unready} run=${() => app.ask(Editor, { memory })}>Edit<//>
        <${Action} shortcut="x" waiting=${unready} run=${() => settle(...forgetting(memory, "No longer true of the code."))}>Forget<//>`}
    <//>
    <p class="meta"><span>by ${authorOf(listed)}</span><${When} time=${changedAt(listed)} /></p>
    <div class="claimed" tabindex="0" role="group" aria-label="What it says"><${Markdown} text=${memory.body} /></div>
    ${why && html`<${Notice}>${withCode(why)}<//>`}
    <${Failure} error=${error} />
    ${result?.code.map(({ path, lines, total }) => html`
      <h3><code>${path}</code> <small>${total > lines.length ? `the first ${lines.length} of ${number(total)} changed lines` : "since it was written"}</small></h3>
      <${DiffLines} lines=${lines} />`)}`;
}
