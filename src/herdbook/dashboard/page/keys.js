// What the keys do.

const KEYS = [
  ["Ctrl+K", "Jump to a memory or a command"],
  ["/", "Search"],
  ["1 to 7", "Change the view"],
  ["↓ ↑ or J K", "Next or previous memory or item"],
  ["Enter or O", "Open its memory"],
  ["A B X", "An item's choices, as its buttons show"],
  ["U", "Take back your last action"],
  ["N or Ctrl+N", "New memory"],
  ["E", "Edit"],
  ["Esc", "Close"],
  ["?", "These settings"],
];
const STOPS = ".card, .item";

function stepThrough(step, opened) {
  const stops = [...document.querySelectorAll(STOPS)];
  const focused = stops.indexOf(document.activeElement.closest(STOPS));
  const from = focused >= 0 ? focused : stops.findIndex((stop) => opened && stop.dataset.id === opened);
  stops[Math.max(0, from + step)]?.focus();
}

/** What a key does, if anything. */
function shortcut(event, app) {
  const { key, target } = event;
  const create = LIVE && (() => app.ask(Editor));
  const search = document.getElementById("search");
  if (event.altKey || event.isComposing || document.querySelector("dialog[open]")) return null;
  if (event.ctrlKey || event.metaKey) return { k: () => app.ask(Palette), n: create }[key];
  if (key === "Escape") return app.opened && app.close;
  if (target === search && ["ArrowDown", "Enter"].includes(key)) return () => stepThrough(1);
  if (target.matches("input, textarea, select")) return null;

  const [next, previous] = [1, -1].map((step) => () => stepThrough(step, app.opened));
  const moves = { j: next, k: previous, ...(target.matches(STOPS) && { ArrowDown: next, ArrowUp: previous }) };
  // A key that is held down must not work its way through the queue.
  if (moves[key] || event.repeat) return moves[key];
  const view = MAIN_VIEWS[key - 1];
  if (view) return () => (location.hash = view);

  const wanted = key === "Enter" && target.matches(".item") ? "o" : key;
  const buttons = (target.closest(".item") ?? document.querySelector(".inspector"))?.querySelectorAll("[aria-keyshortcuts]");
  const button = [...buttons ?? []].find((one) => one.getAttribute("aria-keyshortcuts") === wanted);
  return button ? () => button.click() : {
    "/": () => search.select(),
    "?": () => app.ask(Settings),
    n: create,
    u: LIVE && app.takeBackLast,
  }[key];
}
