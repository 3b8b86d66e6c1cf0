// The sortable table of the picked tree's leaves.

const LEAF_PAGE = 100;
const LONG_CONDITION = 70; // characters; a rule with one takes a line for each
const leafTable = { column: 0, direction: 1, limit: LEAF_PAGE };
const ownShare = (node) => node.shares.find(([k]) => k === node.class)?.[1] ?? 0;
const ruleText = (rule) =>
  rule.join(rule.some((text) => text.length > LONG_CONDITION) ? "\nand " : " and ") || "All rows";

const LEAF_COLUMNS = [
  {
    name: "NODE",
    key: (node) => node.firstLeaf,
    cell: (node) =>
      html(
        "button",
        { "aria-label": `Show ${nodeName(node)}` },
        nodeName(node).slice("NODE ".length),
      ),
  },
  { name: "Rows", key: (node) => node.rows, cell: (node) => whole(node.rows), kind: "number" },
  {
    name: data.valueName,
    key: (node) => node.rank,
    cell: (node) => coloured(node.colour, node.value),
  },
  data.classes && {
    name: "Share",
    key: ownShare,
    cell: (node) => percent(ownShare(node)),
    kind: "number",
  },
  {
    name: nodes[0].facts.at(-1)[0],
    key: (node) => parseFloat(node.facts.at(-1)[1]),
    cell: (node) => node.facts.at(-1)[1],
    kind: "number",
  },
  { name: "Rule", key: (node) => ruleOf(node).length, cell: (node) => ruleText(ruleOf(node)) },
].filter(Boolean);

function leavesPanel() {
  const { column, direction, limit } = leafTable;
  const ends = state.present.filter((node) => !node.splits);
  const keys = new Map(ends.map((node) => [node, LEAF_COLUMNS[column].key(node)]));
  ends.sort((a, b) => direction * (keys.get(a) - keys.get(b)));
  const redraw = (changes, focused) => {
    Object.assign(leafTable, changes);
    showPanel();
    byId(focused)?.focus();
  };
  const heading = ({ name, kind }, i) => {
    const sort = () => redraw({ column: i, direction: i === column ? -direction : 1 }, `sort-${i}`);
    const order = i === column ? (direction > 0 ? "ascending" : "descending") : null;
    return html(
      "th",
      { class: kind, "aria-sort": order },
      html("button", { id: `sort-${i}`, click: sort }, name),
    );
  };
  const row = (node) => {
    const show = () => {
      pickNode(node);
      byId("drawing").scrollIntoView({ block: "nearest" });
    };
    const cells = LEAF_COLUMNS.map(({ cell, kind }) => html("td", { class: kind }, cell(node)));
    return html("tr", { "data-node": node.index, click: show }, cells);
  };
  const head = html("thead", {}, html("tr", {}, LEAF_COLUMNS.map(heading)));
  const body = html("tbody", {}, ends.slice(0, limit).map(row));
  return [
    html("div", { class: "scroll" }, html("table", { class: "leaves" }, head, body)),
    ends.length > limit &&
      html(
        "button",
        { click: () => redraw({ limit: Infinity }, `sort-${column}`) },
        `Show all ${whole(ends.length)}`,
      ),
    ends.length < state.tree.leaves &&
      quiet("A range of NODE numbers is a branch whose splits are not on this page."),
    state.tree.leaves > 1 && quiet(data.rulesCaveat),
  ];
}

function markSelectedLeaf() {
  for (const row of document.querySelectorAll(".leaves [data-node]")) {
    row.classList.toggle("selected", nodes[row.dataset.node] === state.selected);
  }
}
