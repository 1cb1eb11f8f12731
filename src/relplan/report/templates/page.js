// Steps through the episode. Names from users' files enter the page only as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const values = new Map(data.values);
const sorts = new Map(data.sorts);
const byId = (id) => document.getElementById(id);
const featureRows = [...document.querySelectorAll("#features tbody tr")];

const UNIT = 100;
const RADIUS = 40;
const FILLS = ["#9cc2ff", "#c3c9d4", "#9fe0bd", "#d5b8f7", "#ffb3b3", "#8fdde8", "#e6d3a3"];
const STROKES = ["#9aa5b5", "#2563eb", "#16a36a", "#9b51e0", "#e5484d", "#0e9bb0", "#b08420"];
const GLYPHS = ["★", "◆", "▲", "■", "●", "✚"];

let step = 0;
let chosen = null;
let timer = null;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("scene").namespaceURI, tag), attributes, children);
const cycled = (list, index) => list[index % list.length];
const now = (frames) => frames[Math.min(step, frames.length - 1)];

// Each element of a feature's sort, with its value at this step and the nodes that stand for it.
function elementsOf(name) {
  const feature = values.get(name);
  const sort = sorts.get(feature.sort);
  return now(feature.frames).map((value, at) => ({ value, name: sort.names[at], nodes: sort.nodes[at] }));
}
const membersOf = (name) => new Set(elementsOf(name).flatMap((each) => (each.value ? each.nodes : [])));

const everHolds = (mark) => values.get(mark.name).frames.some((frame) => frame.some(Boolean));
const fills = data.marks.filter((mark) => !mark.fixed && everHolds(mark));
const glyphs = data.marks.filter((mark) => mark.fixed && everHolds(mark));

function shape(node, grow, attributes) {
  const half = (node.cell ? 43 : RADIUS) + grow;
  const corner = node.cell ? 8 + grow : half;
  return svg("rect", { x: -half, y: -half, width: 2 * half, height: 2 * half, rx: corner, ...attributes });
}

// Several marks share a node as stripes.
function paint(definitions, marks) {
  if (marks.length < 2) return marks.length ? cycled(FILLS, marks[0]) : "white";
  const id = `stripes-${marks.join("-")}`;
  const stops = marks.flatMap((mark, at) =>
    [at, at + 1].map((edge) => svg("stop", { offset: edge / marks.length, "stop-color": cycled(FILLS, mark) })),
  );
  if (!definitions.querySelector(`#${id}`)) definitions.append(svg("linearGradient", { id }, ...stops));
  return `url(#${id})`;
}

function drawLinks(definitions) {
  return data.links.flatMap((link, index) => {
    const colour = cycled(STROKES, index);
    const head = { id: `head-${index}`, viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 6, markerHeight: 6, orient: "auto" };
    definitions.append(svg("marker", head, svg("path", { d: "M0 1 10 5 0 9z", fill: colour })));
    return now(link.frames).map(([source, target]) => {
      const [from, to] = [data.nodes[source], data.nodes[target]];
      const [dx, dy] = [(to.x - from.x) * UNIT, (to.y - from.y) * UNIT];
      const length = Math.hypot(dx, dy);
      const [ux, uy] = length ? [dx / length, dy / length] : [0, 0];
      const gap = RADIUS + 4;
      const bend = 0.06 * length + 7 * index;
      const d = length
        ? `M${gap * ux} ${gap * uy} Q${dx / 2 - bend * uy} ${dy / 2 + bend * ux} ${dx - gap * ux} ${dy - gap * uy}`
        : "M-20 -36 C-40 -85 40 -85 20 -38";
      return svg("path", {
        d, transform: `translate(${from.x * UNIT} ${from.y * UNIT})`, class: "link", fill: "none",
        stroke: colour, "stroke-width": 2.6, "marker-end": `url(#head-${index})`,
      });
    });
  });
}

// For each node that the chosen feature lights up: how brightly, and its number if it has one.
function lights() {
  const found = new Map();
  if (!values.has(chosen)) return found;
  const elements = elementsOf(chosen);
  const top = elements.reduce((most, { value }) => Math.max(most, Math.abs(value) || 0), 0);
  for (const { value, name, nodes } of elements) {
    for (const node of nodes) {
      const badge = !values.get(chosen).bit && name === data.nodes[node].name ? String(value) : null;
      const strength = Math.abs(value) / top || 0;
      if ((strength || badge) && strength >= (found.get(node)?.strength ?? 0)) found.set(node, { strength, badge });
    }
  }
  return found;
}

// A long name such as location12 takes two lines, so that its number stays legible.
function labels(node, signs) {
  const text = (y, size, words) => svg("text", { y, "font-size": size }, words);
  const fitted = (words) => Math.max(13, Math.min(27, 125 / words.length));
  if (node.cell) return signs ? [text(0, 34, signs)] : [];
  const [, stem, number] = node.name.match(/^(.{3,}\D)(\d+)$/) ?? [];
  const lift = signs ? -7 : 0;
  const name = stem
    ? [text(lift - 14, Math.min(17, fitted(stem)), stem), text(lift + 9, 27, number)]
    : [text(lift, fitted(node.name), node.name)];
  return signs ? [...name, text(stem ? 25 : 20, stem ? 18 : 21, signs)] : name;
}

function drawScene() {
  const definitions = svg("defs", {});
  const [filled, signed] = [fills, glyphs].map((marks) => marks.map((mark) => membersOf(mark.name)));
  const acted = new Set(data.steps[step]?.nodes);
  const lit = lights();
  const nodes = data.nodes.map((node, index) => {
    const holding = (sets) => sets.flatMap((members, at) => (members.has(index) ? [at] : []));
    const signs = holding(signed).map((at) => cycled(GLYPHS, at)).join("");
    const marks = [...holding(filled).map((at) => fills[at]), ...holding(signed).map((at) => glyphs[at])];
    const light = lit.get(index);
    const group = svg(
      "g",
      { transform: `translate(${node.x * UNIT} ${node.y * UNIT})`, class: light?.strength ? "node lit" : "node", "data-name": node.name },
      svg("title", {}, [node.name, ...marks.map((mark) => mark.name)].join("\n")),
      shape(node, 0, { class: "body", fill: paint(definitions, holding(filled)) }),
    );
    if (light?.strength) group.append(shape(node, node.cell ? -1 : 6, { class: "halo", opacity: 0.2 + 0.8 * light.strength }));
    if (acted.has(index)) group.append(shape(node, node.cell ? -9 : 0, { class: "ring" }));
    group.append(...labels(node, signs));
    if (light?.badge) {
      const width = 20 + 14 * light.badge.length;
      const [x, y] = node.cell ? [46 - width / 2, -29] : [34, -36];
      group.append(
        svg("rect", { class: "badge", x: x - width / 2, y: y - 17, width, height: 34, rx: 17 }),
        svg("text", { x, y, "font-size": 24, "font-weight": 700 }, light.badge),
      );
    }
    return group;
  });
  const axes = data.axes.flatMap((names, axis) =>
    names.map((name, at) => {
      const place = axis ? { x: -85, y: at * UNIT } : { x: at * UNIT, y: -70 };
      return svg("text", { ...place, class: "axis", "font-size": Math.min(24, 130 / name.length) }, name);
    }),
  );
  byId("scene").replaceChildren(definitions, ...drawLinks(definitions), ...nodes, ...axes);
}

function frameScene() {
  byId("scene").style.display = data.nodes.length ? "" : "none";
  if (!data.nodes.length) return;
  const margin = data.axes.length ? [125, 90] : [75, 65];
  const box = ["x", "y"].map((axis, at) => {
    const places = data.nodes.map((node) => node[axis] * UNIT);
    const [low, high] = [Math.min(...places) - margin[at], Math.max(...places) + 62];
    const size = Math.max(high - low, 420);
    return [(low + high - size) / 2, size];
  });
  byId("scene").setAttribute("viewBox", `${box[0][0]} ${box[1][0]} ${box[0][1]} ${box[1][1]}`);
}

function drawLegend() {
  const entry = (sign, name, attributes = {}) => html("span", attributes, sign, name);
  const choosable = (sign, mark) => entry(sign, mark.name, { "data-feature": mark.name, tabindex: 0 });
  byId("legend").append(
    ...fills.map((mark, at) => choosable(html("i", { class: "swatch", style: `background: ${cycled(FILLS, at)}` }), mark)),
    ...glyphs.map((mark, at) => choosable(html("i", {}, cycled(GLYPHS, at)), mark)),
    ...data.links.map((link, at) => entry(html("i", { style: `color: ${cycled(STROKES, at)}` }, "➝"), link.name)),
    ...(data.steps.some((each) => each.nodes.length) ? [entry(html("i", { class: "swatch acted" }), "acted on")] : []),
    ...data.hidden.map((name) => entry("", `${name} is too dense to draw`)),
  );
}

function describeChosen() {
  if (chosen === null) return ["Choose a feature in the table, in the rules or in the legend."];
  const formula = html("code", {}, chosen);
  if (!values.has(chosen)) return [formula, " has too many values to fit in this page."];
  const { bit, sort } = values.get(chosen);
  const elements = elementsOf(chosen);
  if (sort === "global") return [formula, " is ", html("b", {}, String(bit ? Boolean(elements[0].value) : elements[0].value))];
  if (!bit) return [formula, ": ", elements.map(({ name, value }) => `${name}\u00a0${value}`).join(", ")];
  const members = elements.filter((each) => each.value).map((each) => each.name);
  return [formula, " holds for ", html("b", {}, `${members.length} of ${elements.length}`), members.length ? `: ${members.join(", ")}` : ""];
}

function describeDecision() {
  const current = data.steps[step];
  if (!current) return [html("p", {}, html("b", {}, "The end: "), data.ending)];
  const reason = ({ expression, values: seen }) =>
    html("div", { "data-feature": expression, tabindex: 0 }, html("code", {}, expression), html("span", { class: "quiet" }, `\u00a0·\u00a0${seen}`));
  const rows = current.rounds.flatMap((options) =>
    options.map((option, at) => {
      const note = at === 0 ? "taken" : option.score.toPrecision(4) === options[0].score.toPrecision(4) ? "tied" : "";
      const why = option.reasons.length ? option.reasons.slice(0, 1).map(reason) : [html("span", { class: "quiet" }, note)];
      return html("tr", { class: at ? "" : "taken" }, html("td", {}, option.action),
        html("td", { class: "number" }, option.score.toPrecision(3)), html("td", {}, ...why));
    }),
  );
  const head = html("tr", {}, html("th", {}, "action"), html("th", { class: "number" }, "score"), html("th", { style: "width: 100%" }, "what most sets it below the best"));
  return [
    html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows)),
    html("p", { class: "quiet" }, `Reward ${current.reward}, return so far ${current.total}. Changes: ${current.changes}`),
  ];
}

function show() {
  byId("step").value = step;
  byId("clock").textContent = step < data.steps.length ? `step ${step + 1} of ${data.steps.length}` : "the end";
  byId("lit").replaceChildren(...describeChosen());
  byId("decision").replaceChildren(...describeDecision());
  for (const each of document.querySelectorAll("[data-feature]")) {
    each.classList.toggle("chosen", each.dataset.feature === chosen && !each.closest("#decision"));
  }
  drawScene();
}

function go(to) {
  step = Math.max(0, Math.min(data.steps.length, to || 0));
  if (step === data.steps.length) pause();
  show();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function play() {
  if (timer !== null) return pause();
  timer = setInterval(() => go(step + 1), 600);
  byId("play").textContent = "Pause";
  if (step === data.steps.length) go(0);
}

function choose(event) {
  const target = event.target.closest("[data-feature]");
  if (!target) return;
  chosen = target.dataset.feature === chosen ? null : target.dataset.feature;
  if (target.closest("#rules")) byId("scene").scrollIntoView({ block: "nearest", behavior: "smooth" });
  show();
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  for (const row of featureRows) {
    const text = row.cells[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  byId("found").textContent = `${featureRows.filter((row) => !row.hidden).length} of ${featureRows.length}`;
}

byId("back").onclick = () => go(step - 1);
byId("next").onclick = () => go(step + 1);
byId("play").onclick = play;
byId("step").oninput = (event) => go(Number(event.target.value));
byId("search").oninput = search;
byId("symbols").onchange = (event) => byId("features").classList.toggle("in-symbols", event.target.checked);
document.addEventListener("click", choose);
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || event.altKey || event.metaKey) return;
  if (event.key === "Enter") choose(event);
  if (event.key === "ArrowLeft") go(step - 1);
  if (event.key === "ArrowRight") go(step + 1);
});

// An address can open the page at a moment: report.html#step=5&feature=running
const wanted = new URLSearchParams(location.hash.slice(1));
const leading = featureRows.map((row) => row.dataset.feature).find((name) => values.has(name) && values.get(name).sort !== "global");
chosen = values.has(wanted.get("feature")) ? wanted.get("feature") : (leading ?? null);
frameScene();
drawLegend();
search();
go(parseInt(wanted.get("step"), 10) - 1);
