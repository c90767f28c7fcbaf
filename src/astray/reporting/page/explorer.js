// The explorer. Text from a run only ever becomes text nodes, never markup.
"use strict";

const byId = (id) => document.getElementById(id);
const { outcomes, preambles, cases } = JSON.parse(byId("data").textContent);
const BOX = { width: 116, height: 36 };

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const percent = (chance) => (chance > 0 && chance < 0.001 ? "<0.1%" : `${(chance * 100).toFixed(1)}%`);
/** A pruned premise has only a bound, PRUNED_PROBABILITY. */
const chanceOf = (trial, index) => (trial.bounded.includes(index) ? "<1%" : percent(trial.chances[index]));
const distanceName = (distance) => (distance ? `distance ${distance}` : "whole solution");
/** The numbers of a premise's steps. They count from 0, as in `grade --json`. */
const stepsAt = (trial, index) => trial.taken.flatMap((premise, step) => (premise === index ? [step] : []));

// The graph

/** Each premise's depth and lane in its tree. The right path keeps to the first lane. */
function layout(nodes) {
  const places = new Map();
  const order = [...nodes.keys()].sort((a, b) => (nodes[b].role === "solution") - (nodes[a].role === "solution"));
  let lanes = 0;
  function place(index, depth) {
    if (places.has(index)) return;
    const lane = lanes;
    places.set(index, { depth, lane });
    for (const child of order) if (nodes[child].parent === index) place(child, depth + 1);
    if (lanes === lane) lanes += 1;
  }
  for (const index of order) if (nodes[index].parent === null) place(index, 0);
  for (const index of order) place(index, 0); // Premises that refer to each other in a circle.
  return { places, lanes, depths: 1 + Math.max(...[...places.values()].map((one) => one.depth)) };
}

function graph(trial, nodes) {
  const { places, lanes, depths } = layout(nodes);
  const down = lanes <= depths;
  const cell = down ? { x: BOX.width + 16, y: BOX.height + 24 } : { x: BOX.width + 44, y: BOX.height + 12 };
  const centre = (index) => {
    const { depth, lane } = places.get(index);
    return { x: ((down ? lane : depth) + 0.5) * cell.x, y: ((down ? depth : lane) + 0.5) * cell.y };
  };
  const edges = (kind, isOne) =>
    nodes.map(({ parent }, index) => {
      if (parent === null || !isOne(index)) return null;
      const [from, to] = [centre(parent), centre(index)];
      const bend = down ? `V${from.y + cell.y / 2}H${to.x}V${to.y}` : `H${from.x + cell.x / 2}V${to.y}H${to.x}`;
      return svg("path", { class: `edge ${kind}`, d: `M${from.x} ${from.y}${bend}` });
    });
  const size = { width: (down ? lanes : depths) * cell.x, height: (down ? depths : lanes) * cell.y };
  return svg(
    "svg",
    { id: "graph", ...size, role: "img", "aria-label": "The premises as a tree. The table has the same in words." },
    edges("", () => true),
    edges("solution", (index) => nodes[index].role === "solution"),
    edges("forced", (index) => trial.forced.includes(index)),
    edges("taken", (index) => trial.taken.includes(index)),
    nodes.map((_, index) => box(trial, nodes, index, centre(index))),
  );
}

function box(trial, nodes, index, { x, y }) {
  const { text, role, subject } = nodes[index];
  const isGoal = role === "solution" && !nodes.some((one) => one.parent === index && one.role === "solution");
  const chance = trial.chances.length ? chanceOf(trial, index) : "";
  const note = [isGoal ? "★ goal" : role === "distractor" && "distractor", chance].filter(Boolean).join(" ");
  const [step] = stepsAt(trial, index);
  const corner = { x: -BOX.width / 2, y: -BOX.height / 2 };
  const squeezed = subject.length > 16 ? { textLength: BOX.width - 10, lengthAdjust: "spacingAndGlyphs" } : {};
  return svg(
    "g",
    { class: `node ${role}`, transform: `translate(${x} ${y})` },
    svg("title", {}, text),
    svg("rect", { ...corner, ...BOX, rx: 5 }),
    svg("text", { y: note ? -3 : 4, ...squeezed }, subject),
    svg("text", { class: "note", y: 12 }, note),
    step !== undefined && svg("circle", { cx: corner.x + 3, cy: corner.y + 4, r: 9 }),
    step !== undefined && svg("text", { class: "step", x: corner.x + 3, y: corner.y + 8 }, String(step)),
  );
}

function key(trial) {
  const kinds = { solution: "right path", taken: "model's steps, numbered from 0" };
  if (trial.forced.length) kinds.forced = "steps it was given";
  const line = (kind) => svg("svg", { width: 30, height: 10 }, svg("path", { class: `edge ${kind}`, d: "M0 5H30" }));
  return html("p", { class: "key" }, Object.entries(kinds).map(([kind, name]) => html("span", {}, line(kind), name)));
}

// The words

function premiseTable(trial, nodes) {
  const scored = trial.chances.length > 0;
  const rows = nodes.map(({ text, role, subject }, index) => {
    const steps = stepsAt(trial, index);
    const marks = [
      { solution: subject && "right path", distractor: "distractor" }[role],
      trial.forced.includes(index) && "given",
      steps.length && (trial.distance ? "picked" : `model's step ${steps.slice(0, 9).join(", ")}`),
    ];
    const cells = [text, marks.filter(Boolean).join(", "), ...(scored ? [chanceOf(trial, index)] : [])];
    return html("tr", steps.length ? { class: "taken" } : {}, cells.map((cell) => html("td", {}, cell)));
  });
  const header = ["premise", "role", ...(scored ? ["probability"] : [])];
  const head = html("thead", {}, html("tr", {}, header.map((name) => html("th", { scope: "col" }, name))));
  return html("div", { class: "scroll", tabindex: 0 }, html("table", {}, head, html("tbody", {}, rows)));
}

const block = (id, words) => html("pre", { id, tabindex: 0 }, words);
const titled = (title, id, words) => [html("h4", {}, title), block(id, words)];

function exchange(trial) {
  const preamble = preambles[trial.preamble];
  const opening = html("summary", {}, "It opens with the instruction and worked examples");
  const outside = Math.max(0, 1 - trial.chances.reduce((sum, chance) => sum + chance, 0));
  const scored =
    "The model wrote no step. Each premise's subject and verb were scored as the next words, " +
    `and the most probable is its pick. ${percent(outside)} of the probability is on no premise` +
    (trial.bounded.length ? ", or up to one point more." : ".");
  return html(
    "div",
    {},
    html("h4", {}, preamble ? "Prompt, before any chat template" : "Problem, as the file gives it"),
    preamble && html("details", {}, opening, block("preamble", preamble)),
    block("user", trial.user),
    trial.prefill && titled("Forced start of the reply", "prefill", trial.prefill),
    ...Object.entries(trial.texts).map(([name, words]) => titled(name, name.toLowerCase(), words)),
    trial.chances.length && html("p", { class: "quiet" }, scored),
  );
}

function view(trial) {
  const nodes = trial.nodes.map(([text, role, subject, parent]) => ({ text, role, subject, parent }));
  const invented = stepsAt(trial, null);
  const facts = [trial.results, trial.id, trial.condition, distanceName(trial.distance)];
  facts.push(...trial.facts.map((fact) => fact.join(": ")), invented.length && `invented a premise in step ${invented.slice(0, 9).join(", ")}`);
  const drawn = nodes.some((one) => one.subject)
    ? html("div", {}, key(trial), html("div", { class: "scroll", tabindex: 0 }, graph(trial, nodes)))
    : html("p", { class: "quiet" }, "This word problem has no known graph.");
  return [
    html("h3", {}, html("span", { class: "verdict" }, trial.outcome), " ", trial.question),
    html("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    trial.distance ? "" : html("p", { class: "quiet" }, "The outcome is about the premises used, not the answer."),
    html("div", { class: "sides" }, drawn, exchange(trial)),
    nodes.length ? premiseTable(trial, nodes) : "",
  ];
}

// The controls

const FILTERS = {
  results: { value: (one) => one.place, name: (one) => one.results, order: (one) => one.place },
  condition: { value: (one) => one.condition, name: (one) => one.condition, order: (one) => +(one.condition !== "base") },
  distance: { value: (one) => one.distance, name: (one) => distanceName(one.distance), order: (one) => -one.distance },
  outcome: { value: (one) => one.outcome, name: (one) => one.outcome, order: (one) => outcomes.indexOf(one.outcome) },
};
const chooser = byId("trial");
let matching = [];

function show() {
  const at = chooser.selectedIndex;
  byId("count").textContent = matching.length
    ? `Trial ${at + 1} of the ${matching.length} here that match.`
    : "No trial on this page matches.";
  byId("case").replaceChildren(...(matching.length ? view(matching[at]) : []));
}

function filter() {
  const chosen = Object.entries(FILTERS).filter(([id]) => byId(id).value);
  matching = cases.filter((one) => chosen.every(([id, { value }]) => String(value(one)) === byId(id).value));
  const label = (one) => [one.id, one.condition, distanceName(one.distance), one.outcome].join(" · ");
  chooser.replaceChildren(...matching.map((one) => new Option(label(one))));
  show();
}

function move(by) {
  if (!matching.length) return;
  chooser.selectedIndex = (chooser.selectedIndex + by + matching.length) % matching.length;
  show();
}

for (const [id, { value, name, order }] of Object.entries(FILTERS)) {
  const names = new Map([...cases].sort((a, b) => order(a) - order(b)).map((one) => [value(one), name(one)]));
  byId(id).append(new Option("any", ""), ...[...names].map(([one, label]) => new Option(label, one)));
  byId(id).addEventListener("change", filter);
}
chooser.addEventListener("change", show);
byId("previous").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
filter();
