// The explorer's controls. The address holds their state, as in #explorer?outcome=other&trial=…
// If a twin outside the filters is shown, `twin` names it, and `trial` keeps the place in the filtered list.

const FILTERS = {
  results: { value: (one) => one.results, name: (one) => one.results, order: (one) => one.place },
  condition: { value: (one) => one.condition, name: (one) => one.condition, order: (one) => +(one.condition !== "base") },
  distance: { value: (one) => one.distance, name: (one) => distanceName(one.distance), order: (one) => -one.distance },
  outcome: { value: (one) => one.outcome, name: (one) => one.outcome, order: (one) => outcomes.indexOf(one.outcome) },
};
const CONTROLS = [...Object.keys(FILTERS), "search"];
const ADDRESS = "#explorer?";
const chooser = byId("trial");
const WRONG_THOUGHT = "wrong-thought"; // This is one more choice among the outcomes.
let matching = [];
let place = 0; // Next and Previous go on from this one of the matching trials.
let outsider; // This twin of that trial is shown in its stead, although it does not match.

const keyOf = (one) => [one.results, one.id, one.condition, one.distance, one.repeat].join("/");
const labelOf = (one) => [one.results, one.id, one.condition, distanceName(one.distance), one.outcome].join(" · ");
const current = () => outsider ?? matching[place];
const twinsOf = (trial) =>
  cases
    .filter((one) => one.place === trial.place && one.twins === trial.twins)
    .sort((a, b) => FILTERS.condition.order(a) - FILTERS.condition.order(b) || a.condition.localeCompare(b.condition));

function passes(trial, id) {
  const chosen = byId(id).value;
  if (id === "search") return trial.id.toLowerCase().includes(chosen.trim().toLowerCase());
  if (id === "outcome" && chosen === WRONG_THOUGHT) return trial.first_wrong;
  return !chosen || String(FILTERS[id].value(trial)) === chosen;
}

function position() {
  if (!matching.length) return "No trial on this page matches.";
  const among = `${place + 1} of the ${matching.length} here that match.`;
  if (!outsider) return `Trial ${among}`;
  return `This twin does not match the filters. Next and Previous go on from trial ${among}`;
}

/** Show the matching trial at this place, or else this twin of it. */
function show(at, twin) {
  [place, outsider] = [at, twin];
  chooser.querySelector("option:disabled")?.remove();
  if (twin) chooser.options[at].after(html("option", { disabled: "" }, `${labelOf(twin)} (twin, outside the filters)`));
  chooser.selectedIndex = twin ? at + 1 : at;
  const trial = current();
  byId("count").textContent = position();
  byId("twin").disabled = !trial || twinsOf(trial).length < 2;
  byId("case").replaceChildren(...(trial ? view(trial) : []));
  watchWidths(byId("case"));
  for (const text of byId("case").querySelectorAll("pre")) {
    const mark = text.querySelector("mark");
    if (mark) text.scrollTop = mark.offsetTop - text.clientHeight / 2;
  }
}

/** List the trials that match, and show the one with this key, or else the first. A second key names its twin. */
function list(wanted, wantedTwin) {
  matching = cases.filter((one) => CONTROLS.every((id) => passes(one, id)));
  chooser.replaceChildren(...matching.map((one, at) => new Option(labelOf(one), at)));
  const at = matching.findIndex((one) => keyOf(one) === wanted);
  show(Math.max(0, at), at < 0 ? undefined : twinsOf(matching[at]).find((one) => keyOf(one) === wantedTwin));
}

function stateNow() {
  const state = new URLSearchParams(CONTROLS.map((id) => [id, byId(id).value]).filter(([, value]) => value));
  if (matching.length) state.set("trial", keyOf(matching[place]));
  if (outsider) state.set("twin", keyOf(outsider));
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
  list(state.get("trial"), state.get("twin"));
  const wanted = state.get("twin") ?? state.get("trial");
  if (wanted !== null && (!current() || keyOf(current()) !== wanted)) {
    byId("count").textContent = "The trial of this link is not on this page. Choose another.";
    byId("case").replaceChildren();
  }
  if (linked) byId("explorer").scrollIntoView();
}

function move(by) {
  if (!matching.length) return;
  show((place + by + matching.length) % matching.length);
  remember();
}

/** To the same question under the next condition. The filters stay, even if it does not match them. */
function flip() {
  if (byId("twin").disabled) return;
  const twins = twinsOf(current());
  const twin = twins[(twins.indexOf(current()) + 1) % twins.length];
  if (matching.includes(twin)) show(matching.indexOf(twin));
  else show(place, twin);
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
if (cases.some((one) => one.first_wrong)) byId("outcome").append(new Option("wrong in thinking", WRONG_THOUGHT));
byId("search").addEventListener("input", () => {
  list();
  // One step back undoes a whole search, and not one letter.
  remember(location.hash.includes("search=") ? "replaceState" : "pushState");
});
chooser.addEventListener("change", () => {
  show(Number(chooser.value));
  remember();
});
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
