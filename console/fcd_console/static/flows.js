// Draws the answer on the page of concept flows, and anew whenever the question changes.
import { arrange, draw, fit } from "./graph.js";

const MOST_FOR_DAGRE = 120; // elements; its time grows much faster than their number
const CELL = { width: 120, height: 74 };

const question = document.getElementById("question");
let graph = null;

function iconOf(type, colour) {
  const strokes = document.querySelector(`.legend [data-type="${type}"]`).innerHTML;
  const pen = `fill="none" stroke="${colour}" stroke-width="1.4" stroke-linecap="round" stroke-linejoin="round"`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="80" height="80" viewBox="-6 -6 32 32" ${pen}>${strokes}</svg>`;
  return `data:image/svg+xml,${encodeURIComponent(svg)}`;
}

function styleOf(palette, isLarge) {
  const text = { "font-family": palette.font, "min-zoomed-font-size": 5, "text-wrap": "wrap" };
  const plate = { "text-background-color": palette.card, "text-background-opacity": 0.9, "text-background-padding": 1 };
  const line = (colour) => ({ "line-color": colour, "target-arrow-color": colour });
  const tone = (name) => ({ "border-color": palette[name], "background-color": palette[`${name}Wash`], "border-width": 2 });
  const types = [...document.querySelectorAll(".legend [data-type]")].map((icon) => icon.dataset.type);
  const rules = {
    node: {
      ...text, ...plate, label: "data(name)", color: palette.ink, "font-size": 14, "text-valign": "bottom", "text-margin-y": 5,
      "text-max-width": 110, shape: "round-rectangle", width: 42, height: 42, "background-color": palette.wash,
      "background-fit": "contain", "border-width": 1, "border-color": palette.edge,
    },
    ...Object.fromEntries(types.map((type) => [`node[type="${type}"]`, { "background-image": iconOf(type, palette.ink) }])),
    edge: {
      ...text, ...plate, ...line(palette.edge), label: isLarge ? "" : "data(label)", color: palette.quiet, "font-size": 12, width: 1.5,
      "curve-style": "bezier", "target-arrow-shape": "triangle", "line-opacity": isLarge ? 0.45 : 1,
    },
    "edge:loop": { "loop-direction": "0deg", "loop-sweep": "-60deg", "control-point-step-size": 36, "text-margin-y": -8 },
    "edge.confirmed": { ...line(palette.good), width: 2.5 },
    "edge.stale": line(palette.warn),
    "edge.undeclared": { ...line(palette.info), "line-style": "dashed", width: 2 },
    "node.undeclared": { "border-style": "dashed", "border-color": palette.info },
    "edge.traced": { ...line(palette.info), width: 2.5 },
    "node.traced": tone("info"),
    "edge.redundant": { ...line(palette.warn), width: 2.5 },
    "node.redundant": tone("warn"),
    "edge.failed": { ...line(palette.bad), width: 2.5 },
    "node.failed": tone("bad"),
    "node.start": { "border-width": 4, "font-weight": 700 },
    ".faded": { opacity: 0.3 },
    "edge.near": { "line-opacity": 1, label: "data(label)", width: 3, "z-index": 1 },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}

// Each system's distance from the nearest one that nothing feeds.
function ranksOf(nodes) {
  const ranks = new Map();
  const spread = (starts) => {
    const queue = starts.filter((node) => !ranks.has(node));
    queue.forEach((node) => ranks.set(node, 0));
    for (const node of queue) {
      for (const next of node.outgoers("node").filter((each) => !ranks.has(each))) {
        ranks.set(next, ranks.get(node) + 1);
        queue.push(next);
      }
    }
  };
  spread(nodes.filter((node) => node.incomers("edge:simple").empty()));
  nodes.forEach((node) => spread([node])); // cycles that nothing feeds
  return ranks;
}

// Ranks from left to right, each a block of columns, in the time of one walk through the graph.
function arrangeInBlocks() {
  const nodes = graph.nodes().toArray();
  const ranks = ranksOf(nodes);
  const rows = Math.ceil(Math.sqrt(nodes.length * 1.6));
  const places = new Map();
  let left = 0;
  for (const block of Map.groupBy(nodes.toSorted((a, b) => ranks.get(a) - ranks.get(b)), (node) => ranks.get(node)).values()) {
    const columns = Math.ceil(block.length / rows);
    const height = Math.ceil(block.length / columns);
    const level = new Map(block.map((node) => [node, node.incomers("node").map((each) => places.get(each)?.y).find(Boolean) ?? 0]));
    block.sort((a, b) => level.get(a) - level.get(b));
    block.forEach((node, index) => {
      const row = Math.floor(index / columns) + 0.5;
      places.set(node, { x: left + (index % columns) * CELL.width, y: (row * rows * CELL.height) / height });
    });
    left += (columns + 1.5) * CELL.width;
  }
  graph.nodes().positions((node) => places.get(node));
  fit(graph);
}

function ask(changes = {}) {
  for (const [name, value] of Object.entries(changes)) question.elements[name].value = value;
  question.requestSubmit();
}

function listen(frame) {
  graph.on("tap", "node[name]", ({ target }) => target.hasClass("undeclared") || ask({ system: target.data("name") }));
  graph.on("tap", "edge", ({ target }) => {
    const ends = { producer: target.source().data("name"), consumer: target.target().data("name") };
    location.assign(`${frame.dataset.flow}?${new URLSearchParams(ends)}`);
  });
  graph.on("mouseover mouseout", "node, edge", ({ target, type }) => {
    (target.isNode() ? target.connectedEdges() : target).toggleClass("near", type === "mouseover");
    frame.style.cursor = type === "mouseover" ? "pointer" : "";
  });
}

function show() {
  const { view, system, steps } = question.elements;
  steps.closest(".field").hidden = view.value !== "network" || !system.value;
  const frame = document.querySelector(".graph");
  if (frame?.graph) return;
  graph?.destroy();
  graph = null;
  if (!frame) return;
  const elements = JSON.parse(frame.dataset.elements);
  const isLarge = frame.toggleAttribute("data-large", elements.length > MOST_FOR_DAGRE);
  graph = draw(frame, elements, (palette) => styleOf(palette, isLarge));
  if (isLarge) arrangeInBlocks();
  else arrange(graph, { nodeSep: 52, edgeSep: 56, rankSep: 70, nodeDimensionsIncludeLabels: true });
  listen(frame);
}

if (question) {
  question.querySelector("[data-clear]").addEventListener("click", () => {
    for (const box of question.querySelectorAll("[name=where]")) box.checked = false;
    ask();
  });
  document.addEventListener("htmx:after:swap", show);
  show();
}
