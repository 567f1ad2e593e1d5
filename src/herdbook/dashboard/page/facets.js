// The filters beside the list, each with its counts.

const FEW_VALUES = 6;
const MOST_VALUES = 100;

function Facet({ name, counts, chosen, onPick }) {
  const [all, setAll] = useState(false);
  const [sought, setSought] = useState("");
  const known = chosen === undefined || counts.has(chosen) ? [...counts] : [...counts, [chosen, 0]];
  const values = known.sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0]));
  const fitting = all && sought ? values.filter(([value]) => folded(value).includes(folded(sought))) : values;
  const shown = fitting.filter(([value], at) => at < (all ? MOST_VALUES : FEW_VALUES) || value === chosen);
  return values.length > 0 && html`
    <div role="group" aria-label=${name}>
      <h2>${name}</h2>
      ${name === "Type" && html`
        <div class="shares" aria-hidden="true">
          ${values.map(([type, count]) => html`<span class="type-${type}" style=${{ flexGrow: count }} />`)}
        </div>`}
      ${all && html`
        <input type="search" aria-label="Find a value" placeholder="Find" value=${sought} onInput=${(event) => setSought(event.target.value)} />`}
      ${shown.map(([value, count]) => html`
        <button key=${value} aria-pressed=${value === chosen} onClick=${() => onPick(name, value)}>
          <span class=${name === "Type" ? `type type-${value}` : ""}>${value}</span>
          <span class="count">${number(count)}</span>
        </button>`)}
      ${all && fitting.length > shown.length && html`<small>${number(fitting.length - shown.length)} more. Type to find one.</small>`}
      ${values.length > FEW_VALUES && html`<button class="link" onClick=${() => setAll(!all)}>${all ? "Fewer" : "More"}</button>`}
    </div>`;
}

const Facets = ({ listing, onPick }) => html`
  <div class="facets">
    ${[...listing.counts].map(([name, counts]) => html`
      <${Facet} key=${name} name=${name} counts=${counts} chosen=${listing.chosen[name]} onPick=${onPick} />`)}
  </div>`;
