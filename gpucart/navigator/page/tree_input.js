// Picking, folding, panning and zooming in the tree, by pointer and by key.

const MAX_FIRST_HEIGHT = 720; // a page that opens on a deep tree gets a taller drawing
const ZOOM_STEP = 1.5;
const REACH = 12; // pixels from a dot within which a click picks it

function onTreeKey(event) {
  const node = state.selected;
  const level = state.levels[node.path.length];
  const moveTo = (other) => () => other && pickNode(other);
  const action = {
    ArrowUp: moveTo(node.parent),
    ArrowDown: moveTo(node.splits && node.children[0]),
    ArrowLeft: moveTo(level[level.indexOf(node) - 1]),
    ArrowRight: moveTo(level[level.indexOf(node) + 1]),
    Home: moveTo(nodes[0]),
    Enter: () => toggleFold(node),
    " ": () => toggleFold(node),
    "+": () => zoomOnSelection(ZOOM_STEP),
    "=": () => zoomOnSelection(ZOOM_STEP),
    "-": () => zoomOnSelection(1 / ZOOM_STEP),
    0: () => zoomOnSelection(0),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

// Every change redraws the nodes, so clicks are told from drags here, on the canvas.
function setUpPointer() {
  const nodeUnder = (event) => {
    const mark = document.elementFromPoint(event.clientX, event.clientY)?.closest(".node");
    if (mark) return nodes[mark.id.slice("node-".length)];
    const { left, top } = canvas.getBoundingClientRect();
    const distance = (node) =>
      Math.hypot(placeOf(node).x + left - event.clientX, placeOf(node).y + top - event.clientY);
    return state.shown
      .filter((node) => distance(node) < REACH)
      .sort((a, b) => distance(a) - distance(b))[0];
  };
  let drag = null;
  let moved = false;
  canvas.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    drag = { x: event.clientX, y: event.clientY, left: view.left, top: view.top };
    moved = false;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag || !event.isPrimary) return;
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    moved ||= Math.hypot(dx, dy) > 4;
    if (!moved) return;
    Object.assign(view, { left: drag.left - dx, top: drag.top - dy });
    drawTree();
  };
  canvas.onpointerup = canvas.onpointercancel = () => (drag = null);
  canvas.onclick = (event) => {
    const node = !moved && nodeUnder(event);
    if (node) (event.detail === 2 ? toggleFold : pickNode)(node);
  };
  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    zoomBy(
      Math.exp(clamp(-event.deltaY, -30, 30) / 100),
      event.clientX - left,
      event.clientY - top,
    );
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

function setUpTree() {
  canvas.style.minHeight = `${Math.min(state.levels.length * 58, MAX_FIRST_HEIGHT)}px`;
  setUpPointer();
  canvas.onkeydown = onTreeKey;
  byId("zoom-in").onclick = () => zoomOnSelection(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoomOnSelection(1 / ZOOM_STEP);
  byId("zoom-fit").onclick = () => zoomOnSelection(0);
  byId("unfold").onclick = () => {
    canvas.focus();
    change({ folded: new Set() });
  };
  new ResizeObserver(drawTree).observe(canvas.parentElement);
  listeners.push(followChange);
}
