// Where the systems of concept flows stand in a drawing.
import { arrange, fit } from "./graph.js";

const CELL = { width: 120, height: 74 };
const LEGIBLE_ZOOM = 0.5;
const GAP = 40;
const BENDS = [70, -70, 140, -140];
const ENOUGH_ROOM = 45;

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
function arrangeInBlocks(graph) {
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

// Dagre stacks the parts that no flow joins. This sets them in rows of the frame's shape.
function packParts(graph) {
  const parts = graph.elements().components().map((part) => ({ nodes: part.nodes(), box: part.boundingBox() }));
  const area = parts.reduce((sum, { box }) => sum + (box.w + GAP) * (box.h + GAP), 0);
  const width = 1.15 * Math.sqrt((area * graph.width()) / graph.height());
  let [left, top, bottom] = [0, 0, 0];
  for (const { nodes, box } of parts.sort((a, b) => b.box.h - a.box.h)) {
    if (left && left + box.w > width) [left, top] = [0, bottom + GAP];
    nodes.shift({ x: left - box.x1, y: top - box.y1 });
    left += box.w + GAP;
    bottom = Math.max(bottom, top + box.h);
  }
  fit(graph);
}

// The gentlest bend that passes the systems between its ends; else the one that leaves most room.
function bendFor(edge, places) {
  const [from, to] = [edge.source().position(), edge.target().position()];
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  const roomAt = (bend, { x, y }) => {
    const along = ((x - from.x) * dx + (y - from.y) * dy) / length ** 2;
    const aside = ((y - from.y) * dx - (x - from.x) * dy) / length;
    return along > 0.1 && along < 0.9 ? Math.abs(aside - 2 * along * (1 - along) * bend) : Infinity;
  };
  const rooms = BENDS.map((bend) => Math.min(ENOUGH_ROOM, ...places.map((place) => roomAt(bend, place))));
  return BENDS[rooms.indexOf(Math.max(...rooms))];
}

export function lay(graph, isLarge) {
  if (isLarge) return arrangeInBlocks(graph);
  arrange(graph, { nodeSep: 52, rankSep: 70, nodeDimensionsIncludeLabels: true });
  if (graph.zoom() < LEGIBLE_ZOOM) packParts(graph);
  const { w, h } = graph.elements().boundingBox();
  if (graph.zoom() < LEGIBLE_ZOOM && h > 2 * w) return arrangeInBlocks(graph);
  // A flow that skips a rank bends round the systems between.
  const span = (edge) => Math.abs(edge.target().position("x") - edge.source().position("x"));
  const places = graph.nodes().map((node) => node.position());
  for (const edge of graph.edges().filter((each) => span(each) > 2 * CELL.width)) {
    edge.data("bend", bendFor(edge, places)).addClass("long");
  }
}
