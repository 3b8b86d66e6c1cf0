// The picked tree as files: its segments, rules, SQL and drawing.

const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel does not read a CSV file as UTF-8

function save(name, content) {
  const href = URL.createObjectURL(content instanceof Blob ? content : new Blob([content]));
  html("a", { href, download: `tree-${state.tree.leaves}-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// As `gpucart show --csv` does, put an apostrophe before text that would run as a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${/^ *[=+\-@\t\r\n]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function segmentsCsv() {
  const records = rankedSegments().map(({ node, ...segment }) => ({
    leaf: node.leaves === 1 ? node.firstLeaf : leafNumbers(node),
    rule: ruleText(node),
    n: node.rows,
    share: node.share,
    ...(data.classes && { class: data.classes[state.sought].name }),
    ...(data.survival && { events: node.survival.events, median_time: node.survival.median }),
    [data.measure.replace(" ", "_")]: segment.value,
    low: segment.low,
    high: segment.high,
    lift: segment.lift,
    cumulative_share: segment.cumulativeShare,
    cumulative_gain: segment.cumulativeGain,
    ...(state.tree.heldOut && { held_out_rate: segment.heldOut }),
    ...(data.classes && { prediction: node.value }),
    missing: lackedText(node),
  }));
  const rows = [Object.keys(records[0]), ...records.map(Object.values)];
  return BYTE_ORDER_MARK + rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
}

function rulesText() {
  const entry = (node) => {
    const [, value] = node.facts.at(-2);
    const facts = [
      `${data.valueName.toLowerCase()} ${value}`,
      node.rate,
      counted(node.rows, "row"),
    ];
    const lacked = node.lacked ? `\n  (${lackedText(node)})` : "";
    return `${nodeName(node)}: ${facts.filter(Boolean).join(", ")}\n  ${ruleText(node)}${lacked}`;
  };
  const heading = `${data.title}: ${leafCount(state.tree.leaves)}`;
  const notes = [data.rulesCaveat, ...Object.values(data.caveats)];
  return `${[heading, "", ...ends().map(entry), "", ...notes].join("\n")}\n`;
}

function takeAwayPanel() {
  const sql = treeSql();
  const code = (id, text) => html("pre", { id, tabindex: 0 }, text);
  const copy = () => {
    getSelection().selectAllChildren(byId("sql"));
    document.execCommand("copy"); // the clipboard API is barred in a notebook's sandbox
  };
  const file = (text, name, content) =>
    button(text, async () => save(name, await content()), `save-${name.split(".")[1]}`);
  return [
    html(
      "div",
      { class: "buttons" },
      file("Segments as CSV", "segments.csv", segmentsCsv),
      file("Rules as text", "rules.txt", rulesText),
      file("Drawing as SVG", "drawing.svg", () => pictureFile().text),
      file("Drawing as PNG", "drawing.png", pictureAsPng),
      sql && [file("SQL as a file", "query.sql", () => sql), button("Copy the SQL", copy)],
    ),
    !isWhole() && quiet("This page lacks some of this tree's splits, and so will these files."),
    sql && code("sql", sql),
    html("p", {}, sql ? "For other dialects and languages, start from:" : "For its SQL, run:"),
    code("command", state.tree.command),
  ];
}
