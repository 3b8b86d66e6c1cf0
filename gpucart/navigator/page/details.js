// The selected node: its rule, its rows, and why it splits as it does.

const MAX_PATH = 16;
const FIRST_SHARES = 5;
const LEAST_DETAILS = 160; // pixels
let detailed = null;

function showDetails() {
  const node = state.selected;
  const rule = ruleOf(node);
  const place =
    node.path.length > MAX_PATH ? `depth ${whole(node.path.length)}` : node.path || "root";
  const fact = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const clause = (condition, i) =>
    html("div", {}, html("span", {}, i ? "and " : "Rows where "), conditionText(condition));
  const hadFocus = document.activeElement?.id === "fold";
  refill(
    byId("details"),
    html(
      "div",
      { class: "bar" },
      html("h2", {}, node.leaves === 1 ? nodeName(node) : `Split at ${place}`),
      node.splits && button(node.open ? "Fold" : "Unfold", () => toggleFold(node), "fold"),
    ),
    quiet(
      node.leaves === 1
        ? node.parent
          ? `A leaf, at ${place}`
          : "The root"
        : `Above ${leafCount(node.leaves)}, ${nodeName(node)}`,
    ),
    html("div", { class: "rule" }, rule.length ? rule.map(clause) : "All rows"),
    node.lacked && quiet(`Its ${lackedText(node)}, and so not meet this rule.`),
    html("dl", { class: "facts" }, node.facts.map(fact)),
    data.bareRoot &&
      state.tree.marks.includes("chosen") &&
      html("p", { class: "note" }, data.bareRoot),
    node.shares && classShares(node),
    node.survival && nodeSurvival(node),
    node.splits && splitDetails(node),
    !node.splits && node.leaves > 1 && quiet("The splits below this node are not on this page."),
    node.leaves === 1 &&
      node.split &&
      quiet(`In larger trees it splits by ${node.split.name} ${node.split.test}.`),
  );
  if (hadFocus) byId("fold")?.focus();
  if (node !== detailed) byId("details").scrollTop = 0;
  detailed = node;
}

function revealDetails() {
  const { top } = byId("node").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("node").scrollIntoView({ block: "start" });
}

// Beside a tall tree, the details begin at the top of the window, however far that has scrolled.
function setUpDetails() {
  const follow = () => {
    const { top, height } = byId("node").getBoundingClientRect();
    byId("details").style.top = `${clamp(-top, 0, height - LEAST_DETAILS)}px`;
  };
  addEventListener("scroll", follow, { passive: true });
  listeners.push(showDetails);
}

// The bar and the first figure are as observed; a second figure is the probability predicted.
function classShares(node) {
  const rows = node.shares.map(([k, ...shares]) => {
    const { name, colour } = data.classes[k];
    return [name, meter([shares[0], colour]), ...shares.map(percent)];
  });
  const rest = 1 - node.shares.reduce((sum, [, share]) => sum + share, 0);
  if (rest >= 0.0005) rows.push(["Other classes", meter([rest, "var(--branch)"]), percent(rest)]);
  const more = rows.length > FIRST_SHARES + 1 && rows.splice(FIRST_SHARES);
  const headings = node.shares[0].length > 2 && ["", "", "Observed", "Predicted"];
  return [
    html("h3", {}, "Class shares"),
    table("bars", headings, rows, 2),
    more && html("details", {}, html("summary", {}, "More classes"), table("bars", null, more, 2)),
  ];
}

function splitDetails(node) {
  const { contest, surrogates, missing, levels } = node.split;
  const sides = node.children.map((child, i) =>
    html("p", {}, html("strong", {}, ["Left: ", "Right: "][i]), conditionText(child.condition)),
  );
  const row = ([condition, ...figures]) => [conditionView(condition), ...figures];
  return [
    html("h3", {}, contest.length > 1 ? "The split, and its competitors" : "The split"),
    table("contest", ["Goes left", "Gain"], contest.map(row), 1),
    caveats("forced splits", "penalties"),
    levels > 0 && html("details", {}, html("summary", {}, "The levels on each side"), sides),
    html("h3", {}, surrogates.length ? "Surrogates" : "No surrogates"),
    quiet(missing),
    surrogates.length > 0 &&
      table("surrogates", ["Goes left", "Agreement", "Association"], surrogates.map(row), 1),
  ];
}
