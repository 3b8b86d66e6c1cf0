// The error curve, the controls that pick a tree, and the picked tree's figures.

const MARKS = {
  optimal: { name: "Optimal", why: "The lowest test error", shape: "M0-6.5L6.5 0L0 6.5L-6.5 0Z" },
  oneSe: {
    name: "1-SE",
    why: "The smallest within one standard error of the optimal",
    shape: "M-4-4H4V4H-4Z",
  },
  chosen: { name: "Chosen", why: "The tree that the page was made for" },
};
const MAX_ERROR = 3; // a wild tree must not flatten the rest of the curve
const MAX_DOTS = 60;
const SLIP = 10; // pixels that a finger moves sideways before it drags, and does not scroll
const INSET = 46; // puts the curve's ends above the slider's
const curve = { element: byId("curve"), cursor: svg("g"), hover: svg("g") };

const markedTree = (mark) => trees.find((tree) => tree.marks.includes(mark));
const markAt = (mark, x, y) =>
  svg("path", { class: "marked", d: MARKS[mark].shape, transform: `translate(${x} ${y})` });
const cutOffMark = (x, y) => svg("path", { class: "point cut-off", d: `M${x} ${y - 4}l4 8h-8z` });
// The curve and the slider share a log scale of leaves, from 0 to 1.
const along = (leaves) => Math.log(leaves) / (Math.log(trees.at(-1).leaves) || 1);
const nearestTree = (at) =>
  trees.reduce((best, tree) =>
    Math.abs(along(tree.leaves) - at) < Math.abs(along(best.leaves) - at) ? tree : best,
  );
const stepTree = (step) => pickTree(trees.indexOf(state.tree) + step);

function drawCurve() {
  const { width, height } = curve.element.getBoundingClientRect();
  const sequence = trees.filter((tree) => tree.number);
  const tested = sequence.filter((tree) => tree.test !== null);
  const highest = clamp(Math.max(...tested.map((tree) => tree.test + tree.se)), 1.05, MAX_ERROR);
  const frame = (curve.frame = { left: INSET, right: width - INSET, top: 12, bottom: height - 22 });
  const across = scale(0, 1, frame.left, frame.right);
  const up = scale(0, highest, frame.bottom, frame.top);
  const x = (frame.x = (leaves) => across(along(leaves)));
  const y = (frame.y = (error) => up(clamp(error, 0, 100 * highest)));
  const points = (list, error) => list.map((tree) => [x(tree.leaves), y(error(tree))]);
  const step = highest > 1.5 ? 0.5 : 0.25;
  const yTicks = Array.from({ length: highest / step + 1 }, (_, i) => [
    i * step,
    (i * step).toFixed(2),
  ]);
  const edges = [
    points(tested, (t) => t.test + t.se),
    points(tested, (t) => t.test - t.se).reverse(),
  ];
  const cutOff = sequence.filter((tree) => data.tested && (tree.test ?? Infinity) > highest);
  byId("cut-off")?.toggleAttribute("hidden", !cutOff.length);
  curve.element.setAttribute("viewBox", `0 0 ${width} ${height}`); // so that it scales in print
  refill(
    curve.element,
    axes(frame, sizeTicks(x), yTicks),
    svg(
      "g",
      { style: `clip-path:inset(${frame.top}px 0 0) view-box` },
      svg("polygon", { class: "band", points: edges.flat().join(" ") }),
      polyline(
        "line train",
        points(sequence, (tree) => tree.train),
      ),
      polyline(
        "line",
        points(tested, (tree) => tree.test),
      ),
      trees.length <= MAX_DOTS && sequence.map((tree) => errorDots(tree, 2.2)),
    ),
    cutOff.map((tree) => cutOffMark(x(tree.leaves), frame.top - 5)),
    curve.hover,
    curve.cursor,
    data.tested &&
      ["optimal", "oneSe"].map((mark) =>
        markAt(mark, x(markedTree(mark).leaves), y(markedTree(mark).test)),
      ),
  );
  drawCursor();
}

// Round sizes, roundest first, wherever there is room.
function sizeTicks(x) {
  const ticks = [];
  for (const digit of [1, 5, 2, 3, 4, 7, 6, 8, 9]) {
    for (let size = digit; size <= trees.at(-1).leaves; size *= 10) {
      const room = Math.max(34, textWidth(whole(size)) + 14);
      if (ticks.every(([other]) => Math.abs(x(other) - x(size)) > room))
        ticks.push([size, whole(size)]);
    }
  }
  return ticks;
}

function errorDots(tree, r) {
  const { x, y, top } = curve.frame;
  const dot = (kind, error) =>
    error !== null &&
    y(error) >= top &&
    svg("circle", { class: kind, cx: x(tree.leaves), cy: y(error), r });
  return [dot("point train", tree.train), dot("point", tree.test)];
}

function upright(kind, tree) {
  const { x, top, bottom } = curve.frame;
  return svg("line", { class: kind, x1: x(tree.leaves), x2: x(tree.leaves), y1: top, y2: bottom });
}

const drawCursor = () =>
  refill(curve.cursor, upright("picked", state.tree), errorDots(state.tree, 4));

function treeUnder(event) {
  const { left, right } = curve.frame;
  const at = event.clientX - curve.element.getBoundingClientRect().left;
  return nearestTree((at - left) / (right - left));
}

function showHover(tree) {
  const { x, left, right, top } = curve.frame;
  const text = `${leafCount(tree.leaves)}: ${tree.errors}`;
  const start = clamp(x(tree.leaves) + 8, left, right - textWidth(text));
  refill(
    curve.hover,
    upright("hover", tree),
    svg("text", { class: "tip", x: start, y: top + 10 }, text),
  );
}

// Only a click picks a tree, or a sideways drag that began on the curve.
function setUpCurvePointer() {
  const { element } = curve;
  const pick = (event) => pickTree(trees.indexOf(treeUnder(event)));
  let press = null;
  element.onpointerdown = (event) => {
    if (event.button) return;
    getSelection().removeAllRanges(); // or the browser would drag the selected text
    press = { x: event.clientX, y: event.clientY, drags: event.pointerType === "mouse" };
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => {
    if (press) {
      const [dx, dy] = [event.clientX - press.x, event.clientY - press.y].map(Math.abs);
      press.drags ||= dx > Math.max(SLIP, dy);
      if (press.drags) pick(event);
    }
    showHover(treeUnder(event));
  };
  element.onlostpointercapture = () => (press = null);
  element.onclick = pick;
  element.onpointerleave = () => refill(curve.hover);
}

function showFigures() {
  const { tree } = state;
  byId("slider").value = along(tree.leaves);
  byId("slider").setAttribute("aria-valuetext", leafCount(tree.leaves));
  refill(byId("leaf-count"), leafCount(tree.leaves));
  refill(byId("tree-name"), tree.number ? `tree ${tree.name}` : tree.name);
  const figure = ([name, value, remark]) =>
    html(
      "div",
      {},
      html("dt", {}, name),
      html("dd", { class: "figure" }, value),
      html("dd", { class: "quiet" }, remark.slice(1, -1)),
    );
  const errors = html("div", {}, html("dt", { class: "quiet" }, `Relative error: ${tree.errors}`));
  refill(byId("fit"), tree.fit.map(figure), errors);
  for (const shortcut of byId("shortcuts").children) {
    shortcut.setAttribute("aria-pressed", tree.marks.includes(shortcut.dataset.mark));
  }
}

function setUpCurve() {
  const key = (name, ...marks) =>
    html("span", {}, svg("svg", { width: 22, height: 16 }, marks), name);
  const stroke = (kind) =>
    polyline(kind, [
      [0, 8],
      [22, 8],
    ]);
  refill(
    byId("curve-legend"),
    key("Training", stroke("line train")),
    data.tested && [
      key("Test ± SE", svg("rect", { class: "band", y: 2, width: 22, height: 12 }), stroke("line")),
      ["optimal", "oneSe"].map((mark) => key(MARKS[mark].name, markAt(mark, 13, 8))),
      html("span", { id: "cut-off" }, key("Off the scale", cutOffMark(13, 8))),
    ],
  );
  for (const [mark, { name, why }] of Object.entries(MARKS)) {
    const tree = markedTree(mark);
    if (!tree || (mark === "chosen" && tree.marks.length > 1)) continue;
    const attributes = {
      "data-mark": mark,
      title: why,
      click: () => pickTree(trees.indexOf(tree)),
    };
    byId("shortcuts").append(html("button", attributes, `${name}: ${whole(tree.leaves)}`));
  }
  byId("slider").disabled = trees.length === 1;
  byId("slider").oninput = ({ target }) => {
    pickTree(trees.indexOf(nearestTree(+target.value)));
    target.value = along(state.tree.leaves);
  };
  byId("smaller").onclick = () => stepTree(-1);
  byId("larger").onclick = () => stepTree(1);
  setUpCurvePointer();
  document.addEventListener("keydown", (event) => {
    const onSlider = event.target.id === "slider" && { ArrowDown: -1, ArrowUp: 1 };
    const step = { ArrowLeft: -1, ArrowRight: 1, ...onSlider }[event.key];
    const taken = event.defaultPrevented || event.target.closest("select, pre, .scroll");
    if (!step || taken || event.altKey || event.metaKey) return;
    event.preventDefault();
    stepTree(step);
  });
  drawCurve();
  new ResizeObserver(drawCurve).observe(curve.element.parentElement);
  listeners.push((changes) => changes.tree && (drawCursor(), showFigures()));
}
