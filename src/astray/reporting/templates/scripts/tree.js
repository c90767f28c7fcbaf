// A trial's premises as a tree.

const BOX = { width: 132, height: 36 };
const MOST_UNFOLDED = 40;

const percent = (chance) => (chance > 0 && chance < 0.001 ? "<0.1%" : `${(chance * 100).toFixed(1)}%`);

const isWasted = (use) => Boolean(use) && use !== "needed";

/** The premises with all that is known of each. A model's steps count from 0, as in `grade --json`. */
function nodesOf(trial) {
  const nodes = trial.nodes.map(([text, role, subject, parent], index) => ({
    text,
    role,
    subject,
    children: [],
    steps: trial.taken.flatMap((premise, step) => (premise === index ? [step] : [])),
    forced: trial.forced.includes(index),
    stood: trial.forced.at(-1) === index,
    next: trial.right.includes(index),
    // A pruned premise has only a bound, PRUNED_PROBABILITY.
    chance: !trial.chances.length ? "" : trial.bounded.includes(index) ? "<1%" : percent(trial.chances[index]),
    parent,
  }));
  for (const node of nodes) {
    node.wasted = node.steps.length > 0 && node.steps.every((step) => isWasted(trial.calls[step]?.[3]));
    node.parent = nodes[node.parent] ?? null;
    node.parent?.children.push(node);
  }
  for (const node of nodes) {
    node.goal = node.role === "solution" && !node.children.some((child) => child.role === "solution");
    const likely = node.chance && node.chance !== "<1%";
    node.notable = Boolean(node.goal || node.stood || node.next || node.role === "distractor" || node.steps.length || likely);
  }
  return nodes;
}

/** In a large tree, each long run of premises at which nothing happens becomes one box. */
function folded(nodes) {
  if (nodes.length <= MOST_UNFOLDED) return nodes;
  const plain = (node) => node?.parent && !node.notable && node.children.length <= 1 && !node.children[0]?.goal;
  const standsFor = new Map();
  for (const start of nodes.filter((node) => plain(node) && !plain(node.parent))) {
    const run = [start];
    while (plain(run.at(-1).children[0])) run.push(run.at(-1).children[0]);
    const text = `${run.length} premises, from ${start.subject} to ${run.at(-1).subject}`;
    const box = { ...start, text, subject: `⋮ ${run.length} premises`, chance: "", run: true };
    if (run.length > 2) for (const node of run) standsFor.set(node, box);
  }
  const shown = [...new Set(nodes.map((node) => standsFor.get(node) ?? node))];
  const copies = new Map(shown.map((node) => [node, { ...node }]));
  for (const copy of copies.values()) copy.parent = copies.get(standsFor.get(copy.parent) ?? copy.parent) ?? null;
  return [...copies.values()];
}

/** Each premise's depth and lane. The right path keeps to the first lane. */
function layout(nodes) {
  const places = new Map();
  const order = [...nodes].sort((a, b) => (b.role === "solution") - (a.role === "solution"));
  let lanes = 0;
  function place(node, depth) {
    if (places.has(node)) return;
    const lane = lanes;
    places.set(node, { depth, lane });
    for (const child of order) if (child.parent === node) place(child, depth + 1);
    if (lanes === lane) lanes += 1;
  }
  for (const node of order) if (!node.parent) place(node, 0);
  for (const node of order) place(node, 0); // Premises that refer to each other in a circle.
  return { places, lanes, depths: 1 + Math.max(...[...places.values()].map((one) => one.depth)) };
}

function tree(premises) {
  const nodes = folded(premises);
  const { places, lanes, depths } = layout(nodes);
  const down = lanes <= depths;
  const cell = down ? { x: BOX.width + 16, y: BOX.height + 24 } : { x: BOX.width + 44, y: BOX.height + 12 };
  const centre = (node) => {
    const { depth, lane } = places.get(node);
    return { x: ((down ? lane : depth) + 0.5) * cell.x, y: ((down ? depth : lane) + 0.5) * cell.y };
  };
  const edges = (kind, isOne) =>
    nodes.filter((node) => node.parent && isOne(node)).map((node) => {
      const [from, to] = [centre(node.parent), centre(node)];
      const bend = down ? `V${from.y + cell.y / 2}H${to.x}V${to.y}` : `H${from.x + cell.x / 2}V${to.y}H${to.x}`;
      return svg("path", { class: `edge ${kind}`, d: `M${from.x} ${from.y}${bend}` });
    });
  const [width, height] = [(down ? lanes : depths) * cell.x, (down ? depths : lanes) * cell.y];
  const label = "The premises as a tree. The table has the same in words.";
  return svg(
    "svg",
    { id: "graph", width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    edges("", () => true),
    edges("solution", (node) => node.role === "solution"),
    edges("forced", (node) => node.forced),
    // A pick away from the fork follows no edge from where the model stood.
    edges("taken", (node) => node.steps.length && (node.parent.stood || !nodes.some((one) => one.stood))),
    nodes.map((node) => box(node, centre(node))),
  );
}

function box(node, { x, y }) {
  const { text, role, subject, chance, steps } = node;
  const marks = { "★ goal": node.goal, "stood here": node.stood, "right step": node.next, "✗ wasted": node.wasted, distractor: role === "distractor" };
  const note = [Object.keys(marks).find((name) => marks[name]), chance].filter(Boolean).join(" ");
  const kinds = ["stood", "next", "run", "wasted"].filter((kind) => node[kind]);
  const corner = { x: -BOX.width / 2, y: -BOX.height / 2 };
  const squeezed = subject.length > 18 ? { textLength: BOX.width - 10, lengthAdjust: "spacingAndGlyphs" } : {};
  return svg(
    "g",
    { class: ["node", role, ...kinds].join(" "), transform: `translate(${x} ${y})` },
    svg("title", {}, text),
    svg("rect", { ...corner, ...BOX, rx: 5 }),
    svg("text", { y: note ? -3 : 4, ...squeezed }, subject),
    svg("text", { class: "note", y: 12 }, note),
    steps.length && svg("circle", { cx: corner.x + 3, cy: corner.y + 4, r: 9 }),
    steps.length && svg("text", { class: "step", x: corner.x + 3, y: corner.y + 8 }, String(steps[0])),
  );
}

function key(trial) {
  const kinds = { solution: "right path", taken: "model's steps, numbered from 0" };
  if (trial.forced.length) kinds.forced = "steps it was given";
  const line = (kind) => svg("svg", { width: 30, height: 10 }, svg("path", { class: `edge ${kind}`, d: "M0 5H30" }));
  return html("p", { class: "key" }, Object.entries(kinds).map(([kind, name]) => html("span", {}, line(kind), name)));
}
