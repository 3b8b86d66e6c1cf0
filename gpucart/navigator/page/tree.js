// The drawing of the tree: where its nodes fall at this zoom, and which are in sight.

const MAX_COLUMN = 190; // pixels, at the closest zoom
const MAX_LEVEL = 96;
const LEGIBLE_LEVEL = 27; // the least that holds a line of text
const MARGIN = { x: 46, y: 33 };
const MAX_ELEMENTS = 400; // with more nodes in sight, those with no label are drawn together
const MAX_LEGEND = 24;
const canvas = byId("tree");
// `left` and `top` are how far the drawing is scrolled.
const view = { zoom: 1, left: 0, top: 0 };

// The size of a column and a level at this zoom, and of the whole drawing.
function measure() {
  const { width, height } = canvas.getBoundingClientRect();
  const [columns, levels] = [state.span, state.levels.length - 1];
  const margin = Math.max(MARGIN.x, Math.min(width / (columns + 1), MAX_COLUMN) / 2);
  const fit = {
    column: (width - 2 * margin) / (columns || 1e-9),
    level: (height - 2 * MARGIN.y) / (levels || 1e-9),
  };
  view.closest = Math.max(1, columns && MAX_COLUMN / fit.column, MAX_LEVEL / fit.level);
  view.zoom = clamp(view.zoom, 1, view.closest);
  view.legible = Math.max(1, LEGIBLE_LEVEL / fit.level);
  const column = clamp(fit.column * view.zoom, 0, MAX_COLUMN);
  const level = Math.min(fit.level * view.zoom, MAX_LEVEL);
  const across = column * columns + 2 * Math.max(margin, column / 2);
  const down = level * levels + 2 * MARGIN.y;
  Object.assign(view, { width, height, column, level, across: Math.max(across, width) });
  view.start = (view.across - column * columns) / 2;
  view.left = clamp(view.left, 0, view.across - width);
  view.top = clamp(view.top, 0, down - height);
}

function placeOf(node, { start, column, level, left, top } = view) {
  return { x: start + node.x * column - left, y: MARGIN.y + node.path.length * level - top };
}

function drawTree() {
  measure();
  if (!view.column) return; // a hidden frame has no width
  refill(canvas, treeMarks(view, state.selected));
  canvas.setAttribute("aria-activedescendant", `node-${state.selected.index}`);
  byId("unfold").hidden = state.shown.length === state.present.length;
}

// What is in sight through `frame`, which is the view or has its fields.
function treeMarks(frame, selected) {
  const { width, height, left, across, column, level } = frame;
  const at = (node) => placeOf(node, frame);
  const cards = new Map();
  const cardOf = (node) => {
    if (!cards.has(node)) {
      const place = at(node);
      const toEdge = Math.min(place.x + left, across - place.x - left);
      const room = Math.min(node.gap * column, 2 * toEdge - 8) - 3;
      cards.set(node, { ...place, ...fitCard(node, room, level) });
    }
    return cards.get(node);
  };
  const inSight = (a, b = a) =>
    Math.max(a.x, b.x) > -MAX_CARD / 2 &&
    Math.min(a.x, b.x) < width + MAX_CARD / 2 &&
    Math.max(a.y, b.y) > -MARGIN.y &&
    Math.min(a.y, b.y) < height + MARGIN.y;
  const way = new Set(wayTo(selected));
  const children = state.shown.slice(1).filter((node) => inSight(at(node), at(node.parent)));
  const branch = (node) => branchShape(node, cardOf(node.parent), cardOf(node));
  const marked = state.shown.filter((node) => node === selected || inSight(at(node)));
  const isPlain = (node) =>
    marked.length > MAX_ELEMENTS && node !== selected && !cardOf(node).lines.length;
  return [
    svg(
      "g",
      { "aria-hidden": true },
      merged("branch", children.filter((node) => !way.has(node)).map(branch)),
      merged("branch on-way", children.filter((node) => way.has(node)).map(branch)),
      merged(
        "dots",
        marked.filter(isPlain).map((node) => dotShape(node, cardOf(node))),
      ),
      nodes[0].open && answerMarks(cardOf(nodes[0])),
    ),
    marked
      .filter((node) => !isPlain(node))
      .map((node) => nodeMark(node, cardOf(node), node === selected)),
  ];
}

// Do something to a node without moving it from under the pointer.
function inPlace(act, node) {
  const before = placeOf(node);
  act(node);
  const after = placeOf(node);
  view.left += after.x - before.x;
  view.top += after.y - before.y;
  drawTree();
}

// The point at (x, y) on the screen stays where it is.
function zoomBy(factor, x, y) {
  const column = (x + view.left - view.start) / view.column;
  const level = (y + view.top - MARGIN.y) / view.level;
  view.zoom *= factor;
  measure();
  view.left = view.start + column * view.column - x;
  view.top = MARGIN.y + level * view.level - y;
  drawTree();
}

function zoomOnSelection(factor) {
  const { x, y } = placeOf(state.selected);
  const inView = x >= 0 && x <= view.width && y >= 0 && y <= view.height;
  zoomBy(factor, ...(inView ? [x, y] : [view.width / 2, view.height / 2]));
}

function scrollToSelection() {
  measure();
  const { x, y } = placeOf(state.selected);
  if (x < MARGIN.x || x > view.width - MARGIN.x) view.left += x - view.width / 2;
  if (y < MARGIN.y || y > view.height - MARGIN.y) view.top += y - view.height / 2;
}

function followChange(changes) {
  if ("sought" in changes) return;
  if (changes.tree) {
    measure();
    view.zoom = view.legible;
    showLegend();
  }
  scrollToSelection();
  drawTree();
}

function showLegend() {
  if (!data.classes) {
    const { low, high, steps } = data.ramp;
    const ramp = html("span", {
      class: "swatch ramp",
      style: `background:linear-gradient(90deg,${steps})`,
    });
    return refill(
      byId("tree-legend"),
      low !== high &&
        html("span", {}, `${data.valueName}: ${low} or less`, ramp, `${high} or more`),
    );
  }
  const predicted = [...new Set(ends().map((node) => node.class))];
  const keys = predicted
    .sort((a, b) => a - b)
    .map((k) => html("span", {}, swatch(data.classes[k].colour), data.classes[k].name));
  const more =
    keys.length > MAX_LEGEND && html("span", {}, `and ${whole(keys.length - MAX_LEGEND)} more`);
  return refill(byId("tree-legend"), keys.slice(0, MAX_LEGEND), more);
}
