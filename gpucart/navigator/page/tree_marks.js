// How one node or branch looks. Text keeps its size at any zoom, and a node says as much as fits
// between its neighbours: from a card of three lines down to a dot.

const LINE_HEIGHT = 13;
const BASELINE = 4; // below a line's middle
const PADDING = 3;
const MAX_CARD = 230;
const LEAST_GAP = 7; // between the cards of two levels
const cardHeight = (lines) => lines * LINE_HEIGHT + 6;

// Ways to label a node, fullest first. A line is its text, its style, and the least width to which
// it may be shortened, once a smaller font has not been enough.
function labelsOf(node) {
  const rows = [counted(node.rows, "row"), "small"];
  if (node.open) return splitLabels(node, rows);
  // A class may be shortened, but a number only rounded.
  const value = data.classes ? [node.value, "strong", 34] : [node.value, "strong"];
  const brief = data.classes ? value : [node.compact, "strong"];
  const rate = node.rate && [node.rate, "small", 52];
  if (node.leaves > 1) {
    const count = [leafCount(node.leaves), "strong"];
    return [[count, rate ?? [node.value, "small"], rows], [count], [["+", "strong"]]];
  }
  const [name, number] = [nodeName(node), String(node.firstLeaf)].map((text) => [text, "small"]);
  const bareRate = data.classes?.length > 2 && [node.rate.split(" ")[0], "small"];
  const withRate = [
    [name, value, rate, rows],
    [name, value, rate],
    [number, value, rate],
    [name, value, bareRate],
    [number, rate],
  ];
  return [
    ...withRate.filter((lines) => lines.every(Boolean)),
    [name, value, rows],
    [number, value, [`n=${whole(node.rows)}`, "small"]],
    [number, value],
    [number, brief],
    [[`${number[0]}: ${brief[0]}`, "strong", brief[2] + 24]],
    [number],
  ];
}

function splitLabels(node, rows) {
  const { name, test, levels } = node.split;
  const question = [`${name} ${test}`, "strong"];
  const tests = [[test], levels > 1 && [`in ${levels} levels`], levels && [test, 56]];
  const inTwo = tests.filter(Boolean).map(([text, least]) => [
    [name, "strong", 34],
    [text, "strong", least],
  ]);
  const outcome = data.classes?.length === 2 ? node.rate : node.value;
  return [
    [question, [`${outcome} · ${rows[0]}`, "small"]],
    [question, rows],
    ...inTwo.map((lines) => [...lines, rows]),
    [question],
    ...inTwo,
    [[name, "strong", 30]],
  ];
}

function fitCard(node, room, levelHeight) {
  const inner = Math.min(room, MAX_CARD) - 2 * PADDING;
  const widthOf = ([text, style]) => textWidth(text, style);
  const fits = (lines) =>
    cardHeight(lines.length) + LEAST_GAP + 3 * (lines.length - 1) <= levelHeight &&
    lines.every((line) => Math.min(textWidth(line[0], "tight"), line[2] || Infinity) <= inner);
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

function nodeMark(node, { x, y, lines, width, height }, isSelected) {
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
  const facts = [`${data.valueName} ${node.value}`, node.rate, counted(node.rows, "row")];
  const ink = kind === "leaf" ? `fill:${node.ink}` : null;
  return svg(
    "g",
    {
      id: `node-${node.index}`,
      class: `node ${kind} ${lines.length ? "card" : "dot"}`,
      transform: `translate(${x} ${y})`,
      role: "treeitem",
      "aria-level": node.path.length + 1,
      "aria-selected": isSelected,
      "aria-expanded": node.splits ? node.open : null,
    },
    svg("title", {}, `${about}\n${facts.filter(Boolean).join(", ")}`),
    isSelected && box("ring", 2.5),
    box("box", 0, node.open ? null : `fill:${node.colour}`),
    lines.map(([text, style], i) =>
      svg(
        "text",
        { class: style, style: ink, y: (i - (lines.length - 1) / 2) * LINE_HEIGHT + BASELINE },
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
