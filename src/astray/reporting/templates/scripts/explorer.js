// The explorer's controls. The address holds their state, as in #explorer?outcome=other&trial=…

const FILTERS = {
  results: { value: (one) => one.results, name: (one) => one.results, order: (one) => one.place },
  condition: { value: (one) => one.condition, name: (one) => one.condition, order: (one) => +(one.condition !== "base") },
  distance: { value: (one) => one.distance, name: (one) => distanceName(one.distance), order: (one) => -one.distance },
  outcome: { value: (one) => one.outcome, name: (one) => one.outcome, order: (one) => outcomes.indexOf(one.outcome) },
};
const CONTROLS = [...Object.keys(FILTERS), "search"];
const ADDRESS = "#explorer?";
const chooser = byId("trial");
let matching = [];

const keyOf = (one) => [one.results, one.id, one.condition, one.distance, one.repeat].join("/");
const current = () => matching[chooser.selectedIndex];
const twinsOf = (trial) =>
  cases
    .filter((one) => one.place === trial.place && one.twins === trial.twins)
    .sort((a, b) => FILTERS.condition.order(a) - FILTERS.condition.order(b) || a.condition.localeCompare(b.condition));

function show() {
  const trial = current();
  byId("count").textContent = trial
    ? `Trial ${chooser.selectedIndex + 1} of the ${matching.length} here that match.`
    : "No trial on this page matches.";
  byId("twin").disabled = !trial || twinsOf(trial).length < 2;
  byId("case").replaceChildren(...(trial ? view(trial) : []));
  watchWidths(byId("case"));
  const mark = byId("case").querySelector("mark");
  if (mark) mark.parentElement.scrollTop = mark.offsetTop - mark.parentElement.clientHeight / 2;
}

/** List the trials that match, and show the one with this key, or else the first. */
function list(wanted) {
  const chosen = Object.entries(FILTERS).filter(([id]) => byId(id).value);
  const sought = byId("search").value.trim().toLowerCase();
  matching = cases.filter(
    (one) => one.id.toLowerCase().includes(sought) && chosen.every(([id, { value }]) => String(value(one)) === byId(id).value),
  );
  const label = (one) => [one.results, one.id, one.condition, distanceName(one.distance), one.outcome].join(" · ");
  chooser.replaceChildren(...matching.map((one) => new Option(label(one))));
  chooser.selectedIndex = Math.max(0, matching.findIndex((one) => keyOf(one) === wanted));
  show();
}

function stateNow() {
  const state = new URLSearchParams(CONTROLS.map((id) => [id, byId(id).value]).filter(([, value]) => value));
  if (current()) state.set("trial", keyOf(current()));
  return state;
}

function remember(how = "pushState") {
  const state = stateNow();
  if (location.hash !== ADDRESS + state) history[how](null, "", ADDRESS + state);
}

function restore() {
  const linked = location.hash.startsWith(ADDRESS);
  // A link to a section leaves the explorer as it is, and its entry in the history remembers how that was.
  if (!linked && history.state === null) history.replaceState(matching.length ? String(stateNow()) : "", "");
  const state = new URLSearchParams(linked ? location.hash.slice(ADDRESS.length) : history.state);
  for (const id of CONTROLS) {
    byId(id).value = state.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).value = "";
  }
  list(state.get("trial"));
  if (state.has("trial") && (!current() || keyOf(current()) !== state.get("trial"))) {
    byId("count").textContent = "The trial of this link is not on this page. Choose another.";
    byId("case").replaceChildren();
  }
  if (linked) byId("explorer").scrollIntoView();
}

function move(by) {
  if (!matching.length) return;
  chooser.selectedIndex = (chooser.selectedIndex + by + matching.length) % matching.length;
  show();
  remember();
}

/** To the same question under the next condition. A filter that would hide it is cleared. */
function flip() {
  if (byId("twin").disabled) return;
  const twins = twinsOf(current());
  const twin = twins[(twins.indexOf(current()) + 1) % twins.length];
  for (const [id, { value }] of Object.entries(FILTERS)) if (String(value(twin)) !== byId(id).value) byId(id).value = "";
  if (!twin.id.toLowerCase().includes(byId("search").value.trim().toLowerCase())) byId("search").value = "";
  list(keyOf(twin));
  remember();
}

for (const [id, { value, name, order }] of Object.entries(FILTERS)) {
  const names = new Map([...cases].sort((a, b) => order(a) - order(b)).map((one) => [value(one), name(one)]));
  byId(id).append(new Option("any", ""), ...[...names].map(([one, label]) => new Option(label, one)));
  byId(id).addEventListener("change", () => {
    list();
    remember();
  });
}
byId("search").addEventListener("input", () => {
  list();
  // One step back undoes a whole search, and not one letter.
  remember(location.hash.includes("search=") ? "replaceState" : "pushState");
});
chooser.addEventListener("change", () => move(0));
byId("previous").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
byId("twin").addEventListener("click", flip);
document.addEventListener("keydown", (event) => {
  const { top, bottom } = byId("explorer").getBoundingClientRect();
  const typing = event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey;
  if (event.key.toLowerCase() !== "t" || typing || top > innerHeight || bottom < 0) return;
  event.preventDefault(); // Or a list that has the focus would jump to `truncated`.
  flip();
});
addEventListener("hashchange", restore);
restore();
