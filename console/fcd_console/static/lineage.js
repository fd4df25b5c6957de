// Draws the picture that the server has listed. A click on a node follows that node's link in the list.
import { arrange, draw } from "./graph.js";

const SMALLEST_READABLE = 0.64;
const MARGIN = 16;
const LINES = 4;
const LETTERS_A_LINE = { dataset: 16, column: 20, job: 13, holder: 19 };

// A canvas breaks lines only at spaces. A name's end tells most, so its start is what is left out.
function wrapped(text, width) {
  const lines = [""];
  for (const part of text.match(new RegExp(`[^._/ -]{1,${width - 1}}[._/ -]?|[._/ -]`, "gu")) ?? []) {
    if (lines.at(-1).length + part.length > width) lines.push("");
    lines[lines.length - 1] += part;
  }
  return lines.length > LINES ? ["…" + lines.at(-LINES), ...lines.slice(1 - LINES)] : lines;
}

function labelled({ data }) {
  if (data.source) return { data: { ...data, label: data.name.length > 48 ? `${data.name.slice(0, 47)}…` : data.name } };
  const name = data.sign ? `${data.sign} ${data.name}` : data.name;
  const lines = wrapped(name, LETTERS_A_LINE[data.kind] ?? 12);
  const longest = Math.max(...lines.map((line) => line.length));
  return { data: { ...data, label: lines.join("\n"), width: 8.2 * longest + 20, height: 18 * lines.length + 14 } };
}

function styleOf(colours) {
  const rule = (selector, style) => ({ selector, style });
  const text = { label: "data(label)", "font-family": colours.font, "font-size": 15, color: colours.ink, "text-wrap": "wrap" };
  const backed = { "text-background-color": colours.card, "text-background-opacity": 0.9, "text-background-padding": 2 };
  const toned = (tone) => rule(`node[tone="${tone}"]`, { "border-color": colours[tone], "background-color": colours[`${tone}Wash`] });
  return [
    rule("node", { ...text, shape: "round-rectangle", width: "data(width)", height: "data(height)", "text-valign": "center", "background-color": colours.card, "border-width": 1.5, "border-color": colours.edge }),
    rule('node[kind="job"]', { ...backed, shape: "ellipse", width: 20, height: 20, "text-valign": "bottom", "text-margin-y": 5, "font-size": 14, color: colours.quiet, "border-width": 2 }),
    rule('node[kind="holder"]', { "text-valign": "top", "text-margin-y": -4, "font-size": 14, "font-weight": 600, padding: 8, "background-color": colours.wash, "border-color": colours.line }),
    rule('node[kind="fold"]', { height: 26, "font-size": 14, color: colours.info, "border-style": "dashed", "border-color": colours.info }),
    ...["info", "good", "warn", "bad"].map(toned),
    rule('node[tone="bad"]', { "border-width": 3 }),
    rule('node[word="Dropped"]', { "border-style": "dotted", color: colours.quiet }),
    rule("node.start", { "font-weight": 700 }),
    rule("node.chosen", { "outline-width": 2.5, "outline-offset": 3, "outline-color": colours.info }),
    rule("edge", { width: 1.3, "curve-style": "bezier", "line-color": colours.edge, "target-arrow-color": colours.edge, "target-arrow-shape": "triangle", "arrow-scale": 0.9 }),
    rule("edge", { "source-endpoint": "90deg", "target-endpoint": "270deg" }),
    rule("edge.back", { "source-endpoint": "outside-to-node", "target-endpoint": "outside-to-node" }),
    rule("edge.long", { "curve-style": "unbundled-bezier", "control-point-weights": (edge) => edge.scratch("controlPointWeights"), "control-point-distances": (edge) => edge.scratch("controlPointDistances") }),
    rule('edge[kind="indirect"], edge[kind="control_flow"], edge[kind="call"]', { "line-style": "dashed" }),
    rule('edge[kind="same"], edge[kind="fold"]', { "line-style": "dotted", "target-arrow-shape": "none" }),
    rule("edge.near", { width: 2, "line-color": colours.info, "target-arrow-color": colours.info }),
    rule('edge.pointed, edge[kind="same"], edge.told', { ...text, ...backed, "font-size": 12, "text-max-width": 104, color: colours.quiet, "z-index": 2 }),
  ];
}

const frame = document.getElementById("drawing");
const graph = draw(frame, [], styleOf).autounselectify(true);
let drawn = null;

function layOut() {
  const hasColumns = graph.nodes(":parent").nonempty();
  const gaps = hasColumns ? { rankSep: 66, nodeSep: 30 } : { rankSep: 26, nodeSep: 14 };
  arrange(graph, { ...gaps, nodeDimensionsIncludeLabels: true, useDagreEdgeControlPoints: true });
  // An edge that skips a rank takes the way that was kept free for it, and not one behind a box.
  graph.edges().filter((edge) => edge.scratch("controlPointWeights")?.length > 1).addClass("long");
  // One that closes a cycle runs leftwards, and its arrow would lie behind its target.
  graph.edges().filter((edge) => edge.source().position("x") > edge.target().position("x")).addClass("back");
}

// No side of the frame stays empty while the drawing is cut off on the other.
function fillTheFrame() {
  const box = graph.elements().renderedBoundingBox();
  const shift = (low, high, size) => {
    if (high - low < size - 2 * MARGIN) return (size - low - high) / 2;
    return Math.min(MARGIN - low, 0) + Math.max(size - MARGIN - high, 0);
  };
  graph.panBy({ x: shift(box.x1, box.x2, graph.width()), y: shift(box.y1, box.y2, graph.height()) });
}

function show() {
  const picture = document.getElementById("picture");
  if (!picture || picture === drawn) return;
  const { elements, start, chosen } = picture.dataset;
  const before = { zoom: graph.zoom(), place: drawn && graph.$id(chosen).renderedPosition() };
  const isNew = elements !== drawn?.dataset.elements;
  if (isNew) {
    graph.elements().remove();
    graph.add(JSON.parse(elements).map(labelled));
    graph.$id(start).addClass("start");
    layOut();
  }
  const node = graph.$id(chosen);
  if (isNew && graph.zoom() < SMALLEST_READABLE) {
    // Rather a part that can be read than the whole; what was clicked stays where it was.
    graph.zoom(before.place ? before.zoom : SMALLEST_READABLE).center(node);
    const now = node.renderedPosition();
    if (before.place) graph.panBy({ x: before.place.x - now.x, y: before.place.y - now.y });
    fillTheFrame();
  }
  graph.elements().removeClass("chosen near told");
  node.addClass("chosen").connectedEdges().addClass("near");
  node.incomers("edge").addClass("told");
  drawn = picture;
}

graph.on("tap", "node", ({ target }) => {
  const action = target.data("kind") === "fold" ? "open" : "choose";
  document.querySelector(`#${action}-${target.id()}:not(.fold)`)?.click();
});
graph.on("mouseover mouseout", "node:childless", ({ type }) => graph.container().classList.toggle("pointing", type === "mouseover"));
graph.on("mouseover mouseout", "edge", ({ type, target }) => target.toggleClass("pointed", type === "mouseover"));

new MutationObserver(show).observe(frame.parentElement, { childList: true });
show();
