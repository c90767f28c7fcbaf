// One trial in words: its outcome, prompt, reply and premises.

const { outcomes, preambles, cases } = JSON.parse(byId("data").textContent);

const distanceName = (distance) => (distance ? `distance ${distance}` : "whole solution");
const block = (id, ...words) => html("pre", { id, tabindex: 0 }, words);
const titled = (title, id, ...words) => [html("h4", {}, title), block(id, ...words)];

function roleOf(node, trial) {
  if (node.forced) return node.stood ? "given; the model stood here" : "given";
  if (node.next) return "right next step";
  if (node.role === "solution" && node.subject) return trial.distance ? "later on the path" : "right path";
  return node.role === "distractor" ? "distractor" : "";
}

/** What a pick did that was neither right nor a distractor. */
function elsewhere(trial, nodes) {
  if (trial.outcome !== "other" || !trial.distance) return "";
  if (trial.first_call) return trial.first_call.replace("were", "was");
  const pick = nodes.find((node) => node.steps.length);
  if (!pick) return "no premise of the problem";
  return pick.forced ? "repeats a given step" : pick.role === "solution" ? "skips ahead" : "away from the fork";
}

function premiseTable(trial, nodes) {
  const scored = trial.chances.length > 0;
  const rows = nodes.map((node) => {
    const taken = trial.distance ? "picked" : `model's step ${node.steps.slice(0, 9).join(", ")}`;
    const marks = [roleOf(node, trial), node.steps.length && taken].filter(Boolean).join(", ");
    const cells = [node.text, marks, ...(scored ? [node.chance] : [])];
    return html("tr", node.steps.length ? { class: "taken" } : {}, cells.map((cell) => html("td", {}, cell)));
  });
  const header = ["premise", "role", ...(scored ? ["probability"] : [])];
  const head = html("thead", {}, html("tr", {}, header.map((name) => html("th", { scope: "col" }, name))));
  return html("div", { class: "scroll", tabindex: 0 }, html("table", {}, head, html("tbody", {}, rows)));
}

function premiseTables(trial, nodes) {
  const stated = nodes.filter((node) => node.text);
  if (stated.length <= MOST_UNFOLDED) return stated.length ? [premiseTable(trial, stated)] : [];
  const all = html("details", {}, html("summary", {}, `All ${stated.length} premises`), premiseTable(trial, stated));
  return [premiseTable(trial, stated.filter((node) => node.notable)), all];
}

/** Where a line starts and ends, with its line break. */
function spanOfLine(words, line) {
  const lines = words.split(/(?<=\n)/);
  const start = lines.slice(0, line).join("").length;
  return [start, start + (lines[line] ?? "").length];
}

/** One text that the model wrote, with its wrong turns marked. The two kinds of mark may overlap in a reply. */
function written(trial, name, words) {
  const thoughts = trial.wrong_thought.filter(([heading]) => heading === name).map(([, ...span]) => span);
  const lines = name === "Reply" && trial.wrong_line !== null ? [spanOfLine(words, trial.wrong_line)] : [];
  const places = [...new Set([0, words.length, ...thoughts.flat(), ...lines.flat()])].sort((a, b) => a - b);
  const pieces = places.slice(0, -1).map((at, index) => {
    const piece = words.slice(at, places[index + 1]);
    const holds = ([start, end]) => start <= at && at < end;
    if (thoughts.some(holds)) return html("mark", { class: "thought" }, html("u", {}, piece));
    return lines.some(holds) ? html("mark", {}, piece) : piece;
  });
  const title = lines.length ? "Reply, with the line of the wrong turn marked" : name;
  const meaning =
    "The underlined words are a wrong turn in the thinking: the first branch that it works on is a distractor's. " +
    "The statistics count this trial that way, whatever the model picks in the end.";
  const note = thoughts.length && html("p", { class: "quiet thought-note" }, meaning);
  return [...titled(title, name.toLowerCase(), ...pieces), note];
}

/** The calls of a model with tools, numbered as in the tree. */
function callTable(trial) {
  const isEpisode = !trial.distance;
  const rows = trial.calls.map(([turn, words, result, use], step) => {
    const mark = isWasted(use) ? html("mark", {}, `wasted: ${use}`) : use;
    const cells = [String(step), String(turn), words, ...(isEpisode ? [result, mark] : [])];
    return html("tr", isWasted(use) ? { class: "wasted" } : {}, cells.map((cell) => html("td", {}, cell)));
  });
  const header = ["step", "turn", "call", ...(isEpisode ? ["result", "use"] : [])];
  const head = html("thead", {}, html("tr", {}, header.map((name) => html("th", { scope: "col" }, name))));
  const table = html("table", { id: "calls" }, head, html("tbody", {}, rows));
  return [html("h4", {}, "Calls, in their order"), html("div", { class: "scroll", tabindex: 0 }, table)];
}

function exchange(trial) {
  const preamble = preambles[trial.preamble];
  const opening = html("summary", {}, "It opens with the instruction, and any worked examples");
  const outside = Math.max(0, 1 - trial.chances.reduce((sum, chance) => sum + chance, 0));
  const scored =
    "The model wrote no step. The start of each premise, or a call of each tool, was scored as the next words, " +
    `and the most probable is its pick. ${percent(outside)} of the probability is on no premise` +
    (trial.bounded.length ? ", or up to one point more." : ".");
  return html(
    "div",
    {},
    html("h4", {}, preamble ? "Prompt, before any chat template" : "Problem, as the file gives it"),
    preamble && html("details", {}, opening, block("preamble", preamble)),
    block("user", trial.user),
    trial.prefill && titled("Forced start of the reply", "prefill", trial.prefill),
    trial.calls.length && callTable(trial),
    ...Object.entries(trial.texts).map(([name, words]) => written(trial, name, words)),
    trial.chances.length && html("p", { class: "quiet" }, scored),
  );
}

function view(trial) {
  const nodes = nodesOf(trial);
  const invented = trial.taken.flatMap((premise, step) => (premise === null ? [step] : [])).slice(0, 9);
  const facts = [trial.results, trial.id, trial.condition, distanceName(trial.distance)];
  facts.push(...trial.facts.map((fact) => fact.join(": ")), invented.length && `invented a premise in step ${invented.join(", ")}`);
  const drawn = nodes.some((one) => one.subject)
    ? html("div", {}, key(trial), html("div", { class: "scroll", tabindex: 0 }, tree(nodes)))
    : html("p", { class: "quiet" }, "This word problem has no known graph.");
  const outcome = [trial.outcome, elsewhere(trial, nodes)].filter(Boolean).join(": ");
  return [
    html("h3", {}, html("span", { class: "verdict" }, outcome), " ", trial.question),
    html("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    trial.distance ? "" : html("p", { class: "quiet" }, "The outcome is about the premises used, not the answer."),
    html("div", { class: "sides" }, drawn, exchange(trial)),
    ...premiseTables(trial, nodes),
  ];
}
