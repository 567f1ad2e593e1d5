// The analytics report: headlines, insights and charts.

const LEVELS = {
  good: ["good", "✓ good"], fair: ["warn", "△ fair"], poor: ["bad", "✕ poor"], none: ["", "no data"],
  praise: ["good", "✓ Going well"], warning: ["warn", "△ Look into"], note: ["", "Note"],
};
const CHARTED_SESSIONS = 40;
const CHARTED_STEPS = 60;
const CHARTED_NAMES = 8;

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const SHORT_DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const compact = (value) => COMPACT.format(value);
const asPercent = (value) => `${number(value)}%`;
const shortDay = (date) => (Date.parse(date) ? SHORT_DAY.format(Date.parse(date)) : "Undated");
const clipped = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

function dollars(cost) {
  if (cost === null) return "no price";
  const maximumFractionDigits = cost < 0.1 ? 4 : 2;
  return cost.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits });
}

function lasting(seconds) {
  if (seconds === null) return "–";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= 1.5 * each) ?? [1, "s"];
  return `${number(Math.round((10 * seconds) / size) / 10)} ${unit}`;
}

// An object puts keys such as "2026" first, whatever order the report gave.
const mostFirst = (counts) => Object.entries(counts).sort((a, b) => b[1] - a[1]);

/** Counts by date as even steps of time, so that quiet days show as gaps. */
function overTime(noun, counts) {
  const days = Object.entries(counts).map(([date, count]) => [Date.parse(date) / 864e5, count]).filter(([day]) => day);
  const last = days.at(-1)?.[0];
  const length = days.length && Math.max(last - days[0][0] + 1, 14);
  const step = length <= CHARTED_STEPS ? 1 : 7 * Math.ceil(length / 7 / CHARTED_STEPS);
  const values = Array(Math.ceil(length / step)).fill(0);
  for (const [day, count] of days) values[values.length - 1 - Math.floor((last - day) / step)] += count;
  const names = values.map((_, at) => new Date((last + 1 - (values.length - at) * step) * 864e5).toISOString().slice(0, 10));
  return {
    about: step === 1 ? "Each day" : `Each bar is ${counted(step / 7, "week")}`,
    head: step === 1 ? "Date" : "From",
    names,
    ticks: length > 365 ? names.map((name) => name.slice(0, 7)) : names.map(shortDay),
    series: [{ label: noun, values }],
  };
}

const namedCounts = (label, counts) => ({ names: Object.keys(counts), series: [{ label, values: Object.values(counts) }] });

function chartSettings({ names, ticks = names, series, line, sideways, stacked, format = number, tick = format, max }, style) {
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const font = { family: style.fontFamily, size: 11 };
  const shared = { stacked, border: { display: false } };
  const ofNames = {
    ...shared,
    grid: { display: false },
    ticks: {
      color: colour("muted"), font, maxRotation: 0, autoSkip: !sideways, autoSkipPadding: names.length > 7 ? 18 : 2,
      callback: (at) => clipped(ticks[at], 16),
    },
  };
  const whole = format === number;
  const ofValues = {
    ...shared,
    beginAtZero: true,
    suggestedMax: max,
    grid: { color: colour("line"), drawTicks: false },
    ticks: { color: colour("muted"), font, padding: 6, maxTicksLimit: 5, precision: whole ? 0 : undefined, callback: (value) => tick(value) },
  };
  return {
    type: line ? "line" : "bar",
    data: {
      labels: names,
      datasets: series.map(({ label, values, tone = "accent", dashed }) => ({
        label,
        data: [...values],
        backgroundColor: Array.isArray(tone) ? tone.map(colour) : colour(tone),
        ...(line
          ? { borderColor: colour(tone), borderWidth: 2, borderDash: dashed ? [4, 3] : [], pointRadius: 2, pointStyle: dashed ? "triangle" : "circle", clip: false }
          : { borderRadius: stacked ? 1 : 3, maxBarThickness: sideways ? 16 : 34 }),
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: sideways ? "y" : "x",
      interaction: { mode: "index", intersect: false, axis: sideways ? "y" : "x" },
      scales: sideways ? { x: ofValues, y: ofNames } : { x: ofNames, y: ofValues },
      plugins: {
        legend: {
          display: series.length > 1,
          position: "bottom",
          labels: { color: colour("muted"), font, usePointStyle: true, boxWidth: 7, boxHeight: 7 },
        },
        tooltip: { callbacks: { label: ({ dataset, raw }) => ` ${dataset.label}: ${raw === null ? "–" : format(raw)}` } },
      },
    },
  };
}

const FigureTable = ({ heads, rows }) => html`
  <table class="figure-table">
    <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
    <tbody>
      ${rows.map(([name, ...cells]) => html`
        <tr><th scope="row" dir="auto">${name}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}
    </tbody>
  </table>`;

const FigurePanel = ({ title, about, wide, empty, children }) => html`
  <article class="panel ${wide ? "figure-wide" : ""}">
    <h3>${title}</h3>
    ${about && !empty && html`<small>${about}</small>`}
    ${empty ? html`<p class="figure-empty">${empty}</p>` : children}
  </article>`;

/** A chart, with the same numbers in a table beneath it. */
function Plot({ title, about, wide, none, theme, head = "Name", ...plot }) {
  const { names, series, format = number } = plot;
  const canvas = useRef();
  const drawn = series.some(({ values }) => values.some((value) => value > 0));
  useEffect(() => {
    if (!drawn) return undefined;
    const chart = new Chart(canvas.current, chartSettings(plot, getComputedStyle(canvas.current)));
    return () => chart.destroy();
  }, [theme, JSON.stringify([names, series])]);
  const peaks = series.map(({ label, values }) => {
    const most = Math.max(...values);
    return most > 0 ? `${label}: at most ${format(most)}, for ${names[values.indexOf(most)]}.` : `${label}: none.`;
  });
  const rows = names.map((name, at) => [name, ...series.map(({ values }) => (values[at] === null ? "–" : format(values[at])))]);
  return html`
    <${FigurePanel} title=${title} about=${about} wide=${wide} empty=${!drawn && none}>
      <div class="figure-plot"><canvas ref=${canvas} role="img" aria-label="${title}. ${peaks.join(" ")}" /></div>
      <details>
        <summary aria-label="${title}, as a table">Table</summary>
        <${FigureTable} heads=${[head, ...series.map(({ label }) => label)]} rows=${rows} />
      </details>
    <//>`;
}

function Ranking({ title, about, none, pairs }) {
  const most = Math.max(...pairs.slice(0, CHARTED_NAMES).map(([, count]) => count), 0);
  return html`
    <${FigurePanel} title=${title} about=${about} empty=${!most && none}>
      <ol class="figure-ranks">
        ${pairs.slice(0, CHARTED_NAMES).map(([name, count]) => html`
          <li>
            <span dir="auto" title=${name}>${name}</span><b>${number(count)}</b>
            <div><i style=${{ width: count && `max(4px, ${(100 * count) / most}%)` }} /></div>
          </li>`)}
      </ol>
    <//>`;
}

const FigureList = ({ rows }) => html`
  <dl class="figure-list">${rows.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;

const FigureSection = ({ title, figures = [], children }) => html`
  <section class="figure-section">
    <h2>${title}</h2>
    ${figures.length > 0 && html`
      <dl class="figure-strip">
        ${figures.map(([name, value, more]) => html`<div><dt>${name}</dt><dd><b>${value}</b><small>${more}</small></dd></div>`)}
      </dl>`}
    <div class="figure-grid">${children}</div>
  </section>`;

const NoFigures = ({ title, children }) => html`
  <${FigureSection} title=${title}><p class="panel figure-empty figure-whole">${children}</p><//>`;

const LevelBadge = ({ level }) => html`<span class="badge ${LEVELS[level][0]}">${LEVELS[level][1]}</span>`;

function SessionFigures({ report, theme }) {
  const { summary, planning, clarity, efficiency, patterns, trends } = report;
  if (!summary.sessions && !trends.prompts.length && !mostFirst(planning.decisions_by_topic).length) {
    return html`<${NoFigures} title="Sessions">No session is recorded in ${report.project} yet. The Claude Code plugin records them as you work.<//>`;
  }
  const topics = mostFirst(planning.decisions_by_topic).slice(0, CHARTED_NAMES);
  const reversed = topics.map(([topic]) => lookup(planning.reversals_by_topic).get(topic) ?? 0);
  const weekdays = namedCounts("Sessions", patterns.sessions_by_day);
  const [confidence, friction] = [planning.confidence_distribution, clarity.friction_types];
  const figures = [
    ["Sessions", number(summary.sessions), `${number(summary.active)} active`],
    ["Decisions", number(summary.decisions), counted(summary.reversals, "reversal")],
    ["Friction", number(summary.friction), `${number(friction.redirected)} redirected\n${number(friction.abandoned)} abandoned`],
    ["Open items", number(efficiency.open_items_pending), `${asPercent(efficiency.open_items_completion)} of all are done`],
    ["Focused", asPercent(efficiency.session_focus_rate), "have at most 3 tags"],
    ["Mean length", lasting(60 * efficiency.avg_session_duration_min), counted(clarity.avg_prompts_per_session, "prompt")],
  ];
  return html`
    <${FigureSection} title="Sessions" figures=${figures}>
      <${Plot} theme=${theme} title="Sessions over time" wide none="No session has a date." ...${overTime("Sessions", trends.sessions_by_date)} />
      <${Plot} theme=${theme} title="Weekdays" about="When sessions start" head="Day" none="No session has a date."
        ...${weekdays} ticks=${weekdays.names.map((day) => day.slice(0, 3))} />
      <${Plot} theme=${theme} title="Decisions by topic" about="The busiest topics of decisions.md" head="Topic" none="No decision is recorded."
        wide sideways stacked names=${topics.map(([topic]) => topic)} series=${[
          { label: "Standing", values: topics.map(([, count], at) => count - reversed[at]) },
          { label: "Reversed", values: reversed, tone: "feedback" },
        ]} />
      <${Plot} theme=${theme} title="Confidence" about="Of standing decisions" head="Confidence" none="No decision stands."
        names=${Object.keys(confidence)} series=${[{ label: "Decisions", values: Object.values(confidence), tone: ["accent", "project", "feedback", "muted"] }]} />
      <${Ranking} title="Tags" about="Sessions with each" none="No session has a tag." pairs=${mostFirst(patterns.top_topics)} />
      <${Ranking} title="Tools" about="Calls of each" none="No tool call is logged." pairs=${mostFirst(patterns.top_tools)} />
      <${Ranking} title="Recurring errors" about="Times noted" none="No error was noted twice." pairs=${mostFirst(patterns.recurring_errors)} />
    <//>`;
}

function UsageFigures({ usage, theme }) {
  const title = "Tokens, cost and context";
  if (!usage) return html`<${NoFigures} title=${title}>Claude Code has no transcript of this project's sessions on this machine.<//>`;
  const sessions = usage.sessions.slice(-CHARTED_SESSIONS);
  const each = { theme, head: "Session", names: sessions.map((one) => one.name), ticks: sessions.map((one) => shortDay(one.date)) };
  const which = sessions.length < usage.sessions.length ? `Each of the latest ${sessions.length} sessions` : "Each session";
  const line = (label, pick, more) => ({ label, values: sessions.map(pick), ...more });
  const unpriced = usage.unpriced_models.length;
  const figures = [
    ["Cost", dollars(usage.cost_usd), unpriced ? `${counted(unpriced, "model")} without a price` : `${dollars(usage.mean_cost_usd)} a session`],
    ["Tokens", compact(usage.tokens.total), `${compact(usage.subagent_tokens)} by subagents`],
    ["Cache hits", asPercent(Math.round(100 * usage.mean_cache_hit_rate)), "mean of sessions"],
    ["Peak context", asPercent(usage.highest_pressure), `${asPercent(usage.mean_pressure)} on average\n${counted(usage.compactions, "compaction")}`],
    ["Median gap", lasting(usage.mean_median_gap_s), `${number(usage.idle_gaps)} over a minute`],
    ["Transcripts", number(usage.sessions.length), `${number(usage.without_transcript)} missing`],
  ];
  const prices = `API list prices of ${usage.prices_date}${usage.own_prices.length ? ", and your own" : ""}`;
  return html`
    <${FigureSection} title=${title} figures=${figures}>
      <${Plot} ...${each} title="Tokens" about=${which} wide stacked tick=${compact} none="No tokens were used." series=${[
        line("Cache read", (one) => one.tokens.cache_read),
        line("Cache write", (one) => one.tokens.cache_creation, { tone: "user" }),
        line("Input", (one) => one.tokens.input, { tone: "project" }),
        line("Output", (one) => one.tokens.output, { tone: "feedback" }),
      ]} />
      <${Plot} ...${each} title="Cache hit rate" about="Cache reads, of those and fresh input" line max=${100} format=${asPercent}
        none="Nothing was read from the cache." series=${[line("Hit rate", (one) => Math.round(100 * one.tokens.cache_hit_rate))]} />
      <${Plot} ...${each} title="Cost" about=${which} format=${dollars} series=${[line("Cost", (one) => one.cost_usd)]}
        none="No session has a price for all its models. Add them to ~/.herdbook/prices.json." />
      <${Plot} ...${each} title="Context pressure" about="The fullest request, as a share of its window" max=${100} format=${asPercent}
        none="No request was made." series=${[line("Peak", (one) => one.pressure.peak)]} />
      <${Plot} ...${each} title="Delay to a tool call" about="From the prompt or result before it" line format=${lasting} tick=${(value) => `${number(value)} s`}
        none="No tool was called." series=${[
          line("Median", (one) => one.pacing.median_tool_delay_s),
          line("95th percentile", (one) => one.pacing.p95_tool_delay_s, { tone: "feedback", dashed: true }),
        ]} />
      <article class="panel figure-whole">
        <h3>Models</h3><small>${prices}: an estimate, not a bill</small>
        <${FigureTable} heads=${["Model", "Requests", "Tokens", "Cost"]} rows=${Object.entries(usage.models)
          .map(([name, use]) => [name, number(use.requests), compact(use.tokens), dollars(use.cost_usd)])} />
      </article>
    <//>`;
}

function VaultFigures({ vault, theme }) {
  if (!vault) return html`<${NoFigures} title="Memory">There is no vault to measure. The first memory makes one.<//>`;
  const { recall, rot, history, merges, conflicts, sync } = vault;
  const lag = (delay) => (delay.commits ? `${lasting(delay.median_s)}, p95 ${lasting(delay.p95_s)}` : "not measured yet");
  const figures = [
    ["Memories", number(vault.memories), "in all profiles"],
    ["Commits", number(history.commits), history.truncated ? "only the newest are read" : `by ${counted(vault.authors.filter((one) => one.commits).length, "author")}`],
    ["Recalled", asPercent(recall.recall_rate), `${number(recall.never_recalled)} never read here`],
    ["Failing receipts", number(rot.verdicts.dead + rot.verdicts.rotting), `${number(rot.verdicts.ok)} hold, ${number(rot.verdicts.unverified)} unchecked`],
    ["Expired", number(rot.expired), `${number(rot.superseded)} superseded`],
    ["Open conflicts", number(conflicts.open), `${number(conflicts.settled)} settled`],
  ];
  return html`
    <${FigureSection} title="Memory" figures=${figures}>
      <${Plot} theme=${theme} title="Commits over time" wide none="Nothing is committed yet." ...${overTime("Commits", history.commits_by_date)} />
      <${FigurePanel} title="Who remembers" about="Reads are of the author's memories" empty=${!vault.authors.length && "Nobody has yet."}>
        <${FigureTable} heads=${["Author", "Memories", "Reads", "Commits"]} rows=${vault.authors.slice(0, CHARTED_NAMES)
          .map((one) => [one.name, ...[one.memories, one.reads, one.commits].map(number)])} />
      <//>
      <${Ranking} title="What is recalled" about="${counted(recall.reads, "read")} on this machine" none="No memory was read on this machine yet."
        pairs=${recall.top.map((one) => [one.name, one.reads])} />
      <${FigurePanel} title="What rots" about="The most read come first" empty=${!rot.worst.length && "Nothing has expired, and no receipt is known to fail."}>
        <${FigureTable} heads=${["Memory", "State", "Reads"]} rows=${rot.worst.slice(0, CHARTED_NAMES)
          .map((one) => [one.name, one.marks.map((word) => html`<${Badge} word=${word} />`), number(one.reads)])} />
      <//>
      <${Ranking} title="Age" about="Since a memory's last change" none="No memory has a date." pairs=${Object.entries(rot.by_age)} />
      <${Ranking} title="Changes" about="In those commits, by kind" none="Nothing is committed yet." pairs=${mostFirst(history.changes)} />
      <${FigurePanel} title="Merges and conflicts" about="Merges are counted on this machine">
        <${FigureList} rows=${[
          ["Stale changes merged", number(merges.stale_merged)],
          ["Stale changes refused", number(merges.stale_refused)],
          ["Files merged by a sync", number(merges.in_sync)],
          ["Conflicts that arose", number(conflicts.opened)],
          ["Median time to settle", lasting(conflicts.median_settle_s)],
        ]} />
      <//>
      <${FigurePanel} title="Sync lag" about="Medians, from the time of the commit" empty=${!sync.has_remote && "The vault has no remote."}>
        <${FigureList} rows=${[
          ["Until pushed", lag(sync.push)],
          ["Until it arrives here", lag(sync.pull)],
          ["Unpushed commits", number(sync.unpushed)],
          ["The oldest has waited", lasting(sync.oldest_unpushed_s)],
          ["Last sync", sync.last_sync ? html`<${When} time=${sync.last_sync} />` : "never"],
        ]} />
      <//>
    <//>`;
}

function AnalyticsView({ report, theme }) {
  return html`
    ${report.warnings.map((warning) => html`<${Notice}>${warning}<//>`)}
    ${report.headlines.some(({ level }) => level !== "none") && html`
      <div class="tiles figure-headlines">
        ${report.headlines.map(({ label, value, unit, level, target }) => html`
          <div class="tile ${LEVELS[level][0]}">
            <span class="muted">${label}</span>
            <b>${level === "none" ? "–" : number(value) + unit}</b>
            <${LevelBadge} level=${level} />
            <small>Aim: ${target}</small>
          </div>`)}
      </div>`}
    <ul class="panel figure-insights" aria-label="Insights">
      ${report.insights.map(({ level, text }) => html`<li><${LevelBadge} level=${level} /><span>${text}</span></li>`)}
    </ul>
    <${SessionFigures} report=${report} theme=${theme} />
    ${(report.usage || report.summary.sessions > 0) && html`<${UsageFigures} usage=${report.usage} theme=${theme} />`}
    <${VaultFigures} vault=${report.vault} theme=${theme} />`;
}
