// The data, what the reader has picked, and the shape that the picked tree takes on the page.

const LEAF_STEP = 0.3; // columns from one leaf to the next, at the least
const data = JSON.parse(byId("data").textContent);
const { nodes, trees } = data;

nodes.forEach((node, index) => {
  node.index = index;
  node.path ??= "";
  node.children = node.split ? [nodes[index + 1], nodes[index + 1 + nodes[index + 1].size]] : [];
  node.children.forEach((child, side) => {
    child.parent = node;
    child.path = node.path + "LR"[side];
  });
});

const state = {
  tree: trees.find((tree) => tree.marks.includes("chosen")),
  wanted: nodes[0], // the node last picked; a smaller tree may lack it
  folded: new Set(),
  sought: data.sought ?? "target", // the class whose rates are shown
};
const listeners = [];

function change(changes) {
  Object.assign(state, changes);
  settle();
  for (const listener of listeners) listener(changes);
}

function pickTree(place) {
  const tree = trees[clamp(place, 0, trees.length - 1)];
  if (tree !== state.tree) change({ tree });
}

function pickNode(node) {
  for (const above of wayTo(node).slice(0, -1)) state.folded.delete(above);
  change({ wanted: node });
}

function toggleFold(node) {
  if (!node.splits) return;
  if (!state.folded.delete(node)) state.folded.add(node);
  change({ wanted: node, folded: state.folded });
}

function wayTo(node) {
  const way = [];
  for (; node; node = node.parent) way.push(node);
  return way.reverse();
}

// The leaves, and the branches whose splits are not on the page.
const ends = () => state.present.filter((node) => !node.splits);
const isWhole = () => ends().length === state.tree.leaves;

function nodeName(node) {
  if (node.leaves === 1) return `NODE ${node.firstLeaf}`;
  return `NODE ${node.firstLeaf} to ${node.firstLeaf + node.leaves - 1}`;
}

function settle() {
  const { leavesBelow, number } = state.tree;
  for (const node of nodes.slice().reverse()) {
    node.splits =
      Boolean(node.split) &&
      (leavesBelow ? leavesBelow[node.index] > 1 : node.split.collapsesAt >= number);
    node.leaves = node.splits
      ? node.children[0].leaves + node.children[1].leaves
      : (leavesBelow?.[node.index] ?? 1);
    node.open = node.splits && !state.folded.has(node);
  }
  state.present = preorder((node) => node.splits);
  state.shown = preorder((node) => node.open);
  state.selected = wayTo(state.wanted).find((node) => !node.open) ?? state.wanted;
  let leaf = 1;
  for (const node of state.present) {
    node.firstLeaf = leaf;
    if (!node.splits) leaf += node.leaves;
  }
  layOut();
}

function preorder(goesOn) {
  const found = [];
  for (let i = 0; i < nodes.length; i += goesOn(nodes[i]) ? 1 : nodes[i].size) found.push(nodes[i]);
  return found;
}

// Parents stand midway above their children, and the ends are in NODE order. Subtrees are set as
// close as that allows, with a column between any two nodes of one depth. A node's `gap` is the
// distance to the nearest of those.
function layOut() {
  const outlines = new Map(); // about a subtree's root: its edges at each depth, and its end leaves
  for (const node of state.shown.slice().reverse()) {
    if (!node.open) {
      outlines.set(node, { lefts: [0], rights: [0], first: 0, last: 0 });
      continue;
    }
    const [a, b] = node.children.map((child) => outlines.get(child));
    let apart = a.last - b.first + LEAF_STEP;
    for (let i = 0; i < Math.min(a.rights.length, b.lefts.length); i++)
      apart = Math.max(apart, a.rights[i] - b.lefts[i] + 1);
    const half = (node.half = apart / 2);
    const edge = (near, far, shift) => [
      0,
      ...near.map((x) => x + shift),
      ...far.slice(near.length).map((x) => x - shift),
    ];
    const [lefts, rights] = [edge(a.lefts, b.lefts, -half), edge(b.rights, a.rights, half)];
    outlines.set(node, { lefts, rights, first: a.first - half, last: b.last + half });
    for (const child of node.children) outlines.delete(child);
  }
  const { first, last } = outlines.get(nodes[0]);
  nodes[0].x = -first;
  state.span = last - first;
  state.levels = [];
  for (const node of state.shown) {
    if (node.open)
      [node.children[0].x, node.children[1].x] = [node.x - node.half, node.x + node.half];
    (state.levels[node.path.length] ??= []).push(node);
  }
  for (const level of state.levels) {
    level.forEach((node, i) => {
      node.gap = Math.min(
        node.x - (level[i - 1]?.x ?? -Infinity),
        (level[i + 1]?.x ?? Infinity) - node.x,
      );
    });
  }
}
