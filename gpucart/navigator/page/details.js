// The selected node: its rule, its rows, and why it splits as it does.

const MAX_PATH = 16;
const FIRST_SHARES = 5;

function showDetails() {
  const node = state.selected;
  const rule = ruleOf(node);
  const place =
    node.path.length > MAX_PATH ? `depth ${whole(node.path.length)}` : node.path || "root";
  const fact = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const hadFocus = document.activeElement?.id === "fold";
  refill(
    byId("details"),
    html(
      "div",
      { class: "bar" },
      html("h2", {}, node.leaves === 1 ? nodeName(node) : `Split at ${place}`),
      node.splits &&
        html(
          "button",
          { id: "fold", click: () => toggleFold(node) },
          node.open ? "Fold" : "Unfold",
        ),
    ),
    quiet(
      node.leaves === 1
        ? node.parent
          ? `A leaf, at ${place}`
          : "The root"
        : `Above ${leafCount(node.leaves)}, ${nodeName(node)}`,
    ),
    html(
      "ul",
      { class: "rule" },
      rule.length
        ? rule.map((text) => html("li", {}, text))
        : html("li", { class: "all" }, "All rows"),
    ),
    html("dl", { class: "facts" }, node.facts.map(fact)),
    data.bareRoot &&
      state.tree.marks.includes("chosen") &&
      html("p", { class: "note" }, data.bareRoot),
    node.shares && classShares(node),
    node.splits && splitDetails(node),
    !node.splits && node.leaves > 1 && quiet("The splits below this node are not on this page."),
    node.leaves === 1 &&
      node.split &&
      quiet(`In larger trees it splits by ${node.split.name} ${node.split.test}.`),
  );
  if (hadFocus) byId("fold")?.focus();
}

function classShares(node) {
  const rows = node.shares.map(([k, share]) => {
    const { name, colour } = data.classes[k];
    return [name, meter([share, colour]), percent(share)];
  });
  const rest = 1 - node.shares.reduce((sum, [, share]) => sum + share, 0);
  if (rest >= 0.0005) rows.push(["Other classes", meter([rest, "var(--branch)"]), percent(rest)]);
  const more = rows.length > FIRST_SHARES + 1 && rows.splice(FIRST_SHARES);
  return [
    html("h3", {}, data.hasPriors ? "Class shares, given the priors" : "Class shares"),
    table("bars", null, rows, 2),
    more && html("details", {}, html("summary", {}, "More classes"), table("bars", null, more, 2)),
  ];
}

function splitDetails(node) {
  const { contest, surrogates, missing, levels } = node.split;
  const sides = node.children.map((child, i) =>
    html("p", {}, html("strong", {}, ["Left: ", "Right: "][i]), child.condition),
  );
  const ruleFirst = (row) => [row.at(-1), ...row.slice(0, -1)];
  return [
    html("h3", {}, contest.length > 1 ? "The split, and its competitors" : "The split"),
    table("contest", ["Goes left", "Gain"], contest.map(ruleFirst), 1),
    levels > 0 && html("details", {}, html("summary", {}, "The levels on each side"), sides),
    html("h3", {}, surrogates.length ? "Surrogates" : "No surrogates"),
    quiet(missing),
    surrogates.length > 0 &&
      table("surrogates", ["Goes left", "Agreement", "Association"], surrogates.map(ruleFirst), 1),
  ];
}
