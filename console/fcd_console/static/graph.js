// A drawing in the console's colours. The frame is a `.graph` that holds a `.canvas`.

const COLOURS = ["card", "wash", "ink", "quiet", "line", "edge", "info", "good", "warn", "bad"];
const LARGEST_FIT = 1.15;

// A canvas cannot read CSS variables, so each is resolved here. `good-wash` is `palette.goodWash`.
function palette() {
  const probe = document.body.appendChild(document.createElement("span"));
  const resolved = (name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const colours = Object.fromEntries(COLOURS.map((name) => [name, resolved(name)]));
  for (const tone of ["info", "good", "warn", "bad"]) colours[`${tone}Wash`] = resolved(`${tone}-wash`);
  probe.remove();
  return { ...colours, font: getComputedStyle(document.body).fontFamily };
}

export function fit(graph, elements = graph.elements()) {
  graph.fit(elements, 28);
  if (graph.zoom() > LARGEST_FIT) graph.zoom(LARGEST_FIT).center(elements);
}

export function arrange(graph, options = {}) {
  graph.layout({ name: "dagre", rankDir: "LR", nodeSep: 22, rankSep: 70, fit: false, ...options }).run();
  fit(graph);
}

function addZoomButtons(frame, graph) {
  const middle = () => ({ x: graph.width() / 2, y: graph.height() / 2 });
  const zoomBy = (factor) => graph.zoom({ level: graph.zoom() * factor, renderedPosition: middle() });
  const buttons = Object.assign(document.createElement("div"), { className: "zoom" });
  for (const [text, label, act] of [
    ["−", "Zoom out", () => zoomBy(0.8)],
    ["+", "Zoom in", () => zoomBy(1.25)],
    ["Fit", "Fit to the frame", () => fit(graph)],
  ]) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: text });
    Object.assign(button, { className: "button small", ariaLabel: label, onclick: act });
    buttons.append(button);
  }
  frame.append(buttons);
}

// `styleOf` takes the palette and gives Cytoscape's style. The graph is also `frame.graph`.
export function draw(frame, elements, styleOf) {
  const container = frame.querySelector(".canvas");
  const graph = cytoscape({ container, elements, style: styleOf(palette()), layout: { name: "preset" }, minZoom: 0.05, maxZoom: 2.5 });
  const restyle = () => graph.style(styleOf(palette()));
  const listening = new AbortController();
  document.addEventListener("themechange", restyle, { signal: listening.signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle, { signal: listening.signal });
  graph.on("destroy", () => listening.abort());
  addZoomButtons(frame, graph);
  frame.graph = graph;
  return graph;
}
