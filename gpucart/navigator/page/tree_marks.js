// How one node or branch looks. Text keeps its size at any zoom, and a node says as much as fits
// between its neighbours: from a card of three lines down to a dot.

const LINE_HEIGHT = 13;
const PADDING = 3;
const MAX_CARD = 230;
const LEAST_GAP = 7; // between the cards of two levels
const cardHeight = (lines) => lines * LINE_HEIGHT + 6;

// Ways to label a node, fullest first. A line is its text, its style, and the least width to which
// it may be shortened, once a smaller font has not been enough.
function labelsOf(node) {
  const rows = counted(node.rows, "row");
  const value = [node.value, "strong", 34];
  if (node.open) {
    const { name, test, levels } = node.split;
    const question = [`${name} ${test}`, "strong"];
    const tests = levels ? [[test], [`in ${levels} levels`], [test, 56]] : [[test], [test, 38]];
    const inTwo = tests.map(([text, least]) => [
      [name, "strong", 34],
      [text, "strong", least],
    ]);
    const summary = [`${shortened(node.value, 120, "small")} · ${rows}`, "small"];
    return [
      [question, summary],
      [question, [rows, "small"]],
      ...inTwo.map((lines) => [...lines, [rows, "small"]]),
      [question],
      ...inTwo,
      [[question[0], "strong", textWidth(name, "tight") + 60]],
      [[name, "strong", 30]],
    ];
  }
  if (node.leaves > 1) {
    const count = [leafCount(node.leaves), "strong"];
    return [[count, [node.value, "small", value[2]], [rows, "small"]], [count], [["+", "strong"]]];
  }
  const number = String(node.firstLeaf);
  return [
    [[nodeName(node), "small"], value, [rows, "small"]],
    [[number, "small"], value, [`n=${whole(node.rows)}`, "small"]],
    [[number, "small"], value],
    [[`${number}: ${node.value}`, "strong", value[2] + 24]],
    [[number, "small"]],
  ];
}

function fitCard(node, room, levelHeight) {
  const inner = Math.min(room, MAX_CARD) - 2 * PADDING;
  const widthOf = ([text, style]) => textWidth(text, style);
  const fits = (lines) =>
    cardHeight(lines.length) + LEAST_GAP + 3 * (lines.length - 1) <= levelHeight &&
    lines.every((line) => Math.min(textWidth(line[0], "tight"), line[2] ?? Infinity) <= inner);
  const found = inner > 4 && labelsOf(node).find(fits);
  if (!found) {
    const side = clamp(Math.min(room, levelHeight - 2), 3, node.open ? 7 : 12);
    return { lines: [], width: side, height: side };
  }
  const lines = found.map((line) =>
    widthOf(line) <= inner ? line : [shortened(line[0], inner, "tight"), "tight"],
  );
  const width = Math.min(room, Math.max(...lines.map(widthOf)) + 5 * PADDING);
  return { lines, width, height: cardHeight(lines.length) };
}

function nodeMark(node, { x, y, lines, width, height }) {
  const kind = node.open ? "split" : node.leaves > 1 ? "stub" : "leaf";
  const box = (name, margin, style) =>
    svg("rect", {
      class: name,
      style,
      x: -width / 2 - margin,
      y: -height / 2 - margin,
      width: width + 2 * margin,
      height: height + 2 * margin,
      rx: Math.min(5, width / 3) + margin,
    });
  const about = node.open ? `${node.split.name} ${node.split.test}` : nodeName(node);
  const ink = kind === "leaf" ? `fill:${node.ink}` : null;
  return svg(
    "g",
    {
      id: `node-${node.index}`,
      class: `node ${kind} ${lines.length ? "card" : "dot"}`,
      transform: `translate(${x} ${y})`,
      role: "treeitem",
      "aria-level": node.path.length + 1,
      "aria-selected": node === state.selected,
      "aria-expanded": node.splits ? node.open : null,
    },
    svg("title", {}, `${about}\n${data.valueName} ${node.value}, ${counted(node.rows, "row")}`),
    node === state.selected && box("ring", 2.5),
    box("box", 0, node.open ? null : `fill:${node.colour}`),
    lines.map(([text, style], i) =>
      svg(
        "text",
        { class: style, style: ink, y: (i - (lines.length - 1) / 2) * LINE_HEIGHT },
        text,
      ),
    ),
  );
}

// One path for all the shapes that look alike, since thousands of elements would be slow to draw.
function merged(kind, shapes) {
  const byStyle = new Map();
  for (const [style, outline] of shapes) byStyle.set(style, (byStyle.get(style) ?? "") + outline);
  return [...byStyle].map(([style, d]) => svg("path", { class: kind, style, d }));
}

function dotShape(node, { x, y, width }) {
  return [
    node.open ? "stroke:var(--branch)" : `fill:${node.colour}`,
    `M${x - width / 2} ${y - width / 2}h${width}v${width}h${-width}z`,
  ];
}

// It runs between the levels, so that it passes behind no other card.
function branchShape(node, from, to) {
  const [start, end] = [from.y + from.height / 2 - 1, to.y - to.height / 2 + 1];
  const middle = (start + end) / 2;
  const width = 1 + (clamp((end - start) * 0.45, 2, 14) * node.rows) / nodes[0].rows;
  return [
    `stroke-width:${width.toFixed(1)}`,
    `M${from.x} ${start}C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${end}`,
  ];
}

function answerMarks({ x, y, width }) {
  const answer = (text, side, anchor) =>
    svg(
      "text",
      { class: "answer", x: x + side * (width / 2 + 9), y: y + 4, "text-anchor": anchor },
      text,
    );
  return [answer("yes", -1, "end"), answer("no", 1, "start")];
}
