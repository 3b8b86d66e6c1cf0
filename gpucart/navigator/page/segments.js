// The picked tree's segments, in a table that sorts by any column.

const SEGMENT_PAGE = 100;
const LONG_CONDITION = 70; // characters; a rule with one takes a line for each
const MEASURE = data.measure[0].toUpperCase() + data.measure.slice(1);
const segmentTable = { column: MEASURE, direction: -1, limit: SEGMENT_PAGE };

// From the highest rate or mean down. A figure that cannot be given is null.
function rankedSegments() {
  const heldOut = isWhole() && state.tree.heldOut?.[state.sought];
  const segments = ends().map((node, i) => {
    const [value, low, high, lift, gain] = node.observed[state.sought] ?? node.observed.absent;
    return { node, value, low, high, lift, gain, heldOut: heldOut?.[i] ?? null };
  });
  let [share, gain] = [0, 0];
  for (const segment of segments.sort((a, b) => b.value - a.value)) {
    segment.cumulativeShare = share += segment.node.share;
    segment.cumulativeGain = segment.gain === null ? null : (gain += segment.gain);
  }
  return segments;
}

// A column shows if any segment has its key. Figures sort from the highest down at first.
function segmentColumns(segments, onPaper) {
  const figure = (name, key, text, title) => ({
    name,
    title,
    key,
    cell: (segment) => (key(segment) === null ? "-" : text(key(segment), segment)),
    kind: "number",
  });
  const link = ({ node }) =>
    html("button", { "aria-label": `Show ${nodeName(node)}` }, leafNumbers(node));
  const interval = (low, { high }) => `${measured(low)} to ${high === null ? "∞" : measured(high)}`;
  const valueCell = (value, { node }) =>
    data.classes ? measured(value) : coloured(node.colour, measured(value));
  return [
    { name: "NODE", key: ({ node }) => node.firstLeaf, cell: link },
    figure("Rows", ({ node }) => node.rows, whole),
    figure("Share", ({ node }) => node.share, percent, "Of all the rows, or of their weight"),
    figure("Events", ({ node }) => node.survival?.events ?? null, whole),
    figure(
      "Median time",
      ({ node }) => (node.survival ? (node.survival.median ?? Number.MAX_VALUE) : null),
      (_, { node }) => node.survival.medianText,
    ),
    figure(MEASURE, (s) => s.value, valueCell),
    { ...figure("95% interval", (s) => s.low, interval), kind: "number interval" },
    figure("Held out", (s) => s.heldOut, percent, "The rate among held-out rows"),
    figure(
      "Lift",
      (s) => s.lift,
      (lift) => fixed(lift, 2),
      "As a multiple of that in all rows",
    ),
    figure("Cum. share", (s) => s.cumulativeShare, percent, "Of this segment and all higher ones"),
    figure("Cum. gain", (s) => s.cumulativeGain, percent, "What they hold of the total"),
    {
      name: "Predicts",
      key: ({ node }) => node.class ?? null,
      cell: ({ node }) => coloured(node.colour, node.value),
    },
    {
      name: "Rule",
      key: ({ node }) => ruleOf(node).length,
      cell: ({ node }) => [
        ruleCell(ruleOf(node), onPaper ? conditionText : conditionView),
        node.lacked && html("span", { class: "quiet" }, ` (${lackedText(node)})`),
      ],
      kind: "wordy",
    },
  ].filter(({ key }) => segments.some((segment) => key(segment) !== null));
}

const leafNumbers = (node) => nodeName(node).slice("NODE ".length);

function ruleCell(rule, shown) {
  const isLong = rule.some((text) => (text.abridged ?? text).length > LONG_CONDITION);
  const and = isLong ? "\nand " : " and ";
  return rule.length ? rule.map((condition, i) => [i > 0 && and, shown(condition)]) : "All rows";
}

function segmentsPanel(onPaper) {
  const { column, direction } = segmentTable;
  const segments = rankedSegments();
  const limit = onPaper ? Infinity : segmentTable.limit;
  const columns = segmentColumns(segments, onPaper);
  const { key } = columns.find(({ name }) => name === column) ?? columns[0];
  const keys = new Map(segments.map((segment) => [segment, key(segment)]));
  segments.sort((a, b) => direction * (keys.get(a) - keys.get(b)));
  const redraw = (changes) => {
    Object.assign(segmentTable, changes);
    showPanel();
    document.querySelector("[aria-sort] button")?.focus({ preventScroll: true });
  };
  const heading = ({ name, kind, title }) => {
    const first = kind?.startsWith("number") ? -1 : 1;
    const sort = () => redraw({ column: name, direction: name === column ? -direction : first });
    const order = name === column ? (direction > 0 ? "ascending" : "descending") : null;
    return html("th", { class: kind, title, "aria-sort": order }, button(name, sort));
  };
  const row = (segment) => {
    const show = () => {
      if (String(getSelection())) return; // the reader is copying a rule
      pickNode(segment.node);
      canvas.focus({ preventScroll: true });
      revealDetails();
    };
    const cells = columns.map(({ cell, kind }) => html("td", { class: kind }, cell(segment)));
    return html("tr", { "data-node": segment.node.index, click: show }, cells);
  };
  const head = html("thead", {}, html("tr", {}, columns.map(heading)));
  const body = html("tbody", {}, segments.slice(0, limit).map(row));
  return [
    data.classes && classPicker("Rate of the class: "),
    html("div", { class: "scroll" }, html("table", { class: "segments" }, head, body)),
    segments.length > limit &&
      button(`Show all ${whole(segments.length)}`, () => redraw({ limit: Infinity })),
    segmentNotes(segments.some((segment) => segment.heldOut !== null)),
  ];
}

function segmentNotes(hasHeldOut) {
  const heldOut = {
    sample: "Held out: the rate among the test rows that reach the leaf.",
    folds:
      "Held out: the rate among held-out rows to which their fold's tree gave about this probability.",
  };
  return [
    !isWhole() && quiet("A range of NODE numbers is a branch whose splits are not on this page."),
    quiet(
      "Figures are of the training rows, which chose the splits, so the extremes flatter. ",
      hasHeldOut && heldOut[data.heldOutBy],
    ),
    caveats("priors", "costs", "smoothing", "weights", "shrinkage"),
    state.tree.leaves > 1 && quiet(data.rulesCaveat),
  ];
}

function markSelectedLeaf() {
  for (const row of document.querySelectorAll(".segments [data-node]")) {
    row.classList.toggle("selected", nodes[row.dataset.node] === state.selected);
  }
}
