// Picking, folding, panning and zooming in the tree, by pointer and by key.

const MAX_FIRST_HEIGHT = 720; // a page that opens on a deep tree gets a taller drawing
const FIRST_LEVEL = data.classes ? 76 : 60; // enough for a leaf's fullest label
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
  const pressesButton = event.target !== canvas && ["Enter", " "].includes(event.key);
  if (!action || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function onCanvas(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

function nodeUnder(event) {
  const mark = document.elementFromPoint(event.clientX, event.clientY)?.closest(".node");
  if (mark) return nodes[mark.id.slice("node-".length)];
  const pointer = onCanvas(event);
  const distance = (node) => apart(placeOf(node), pointer);
  return state.shown
    .filter((node) => distance(node) < REACH)
    .sort((a, b) => distance(a) - distance(b))[0];
}

// Every change redraws the nodes, so clicks are told from drags here, on the canvas. One finger
// pans sideways and leaves the page to scroll; two pan any way, and zoom.
function setUpPointer() {
  const pressed = new Map(); // where each pointer last moved the tree
  let moved = false;
  const grip = () => {
    const [a, b = a] = pressed.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: apart(a, b) };
  };
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    pressed.set(event.pointerId, onCanvas(event));
    moved = pressed.size > 1;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!pressed.has(event.pointerId)) return;
    const slip = event.pointerType === "mouse" ? 4 : SLIP;
    moved ||= apart(onCanvas(event), pressed.get(event.pointerId)) > slip;
    if (!moved) return;
    const before = grip();
    pressed.set(event.pointerId, onCanvas(event));
    const after = grip();
    view.left -= after.x - before.x;
    view.top -= after.y - before.y;
    zoomBy(before.spread ? after.spread / before.spread : 1, after.x, after.y);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => pressed.delete(event.pointerId);
  canvas.onclick = (event) => {
    const node = !moved && nodeUnder(event);
    if (node) inPlace(event.detail === 2 ? toggleFold : pickNode, node);
  };
  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    const { x, y } = onCanvas(event);
    zoomBy(Math.exp(clamp(-event.deltaY, -30, 30) / 100), x, y);
  };
  const keepPinch = (event) =>
    event.touches.length > 1 && event.cancelable && event.preventDefault();
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("touchstart", keepPinch, { passive: false });
}

function setUpTree() {
  const height = Math.min(state.levels.length * FIRST_LEVEL, MAX_FIRST_HEIGHT);
  canvas.style.setProperty("--wanted", `${height}px`);
  setUpPointer();
  byId("drawing").onkeydown = onTreeKey;
  const zooms = { "zoom-in": ZOOM_STEP, "zoom-out": 1 / ZOOM_STEP, "zoom-fit": 0 };
  for (const [id, factor] of Object.entries(zooms)) {
    byId(id).onclick = (event) => {
      if (event.detail) canvas.focus({ preventScroll: true }); // Safari focuses no clicked button
      zoomOnSelection(factor);
    };
  }
  byId("unfold").onclick = () => {
    canvas.focus();
    change({ folded: new Set() });
  };
  new ResizeObserver(drawTree).observe(canvas.parentElement);
  listeners.push(followChange);
}
