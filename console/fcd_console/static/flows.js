// Draws the answer on the page of concept flows, and anew whenever the question changes.
import { lay } from "./flows_layout.js";
import { draw } from "./graph.js";

const MOST_FOR_DAGRE = 120; // elements; its time grows much faster than their number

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
    "edge.long": { "curve-style": "unbundled-bezier", "control-point-distances": "data(bend)", "control-point-weights": 0.5 },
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
  lay(graph, isLarge);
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
