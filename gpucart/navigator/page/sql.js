// The picked tree's SQL, from the parts that sql.py made. It is laid out as export/walk.py does it.

// Null if a part is not on the page, or the CASEs would nest too deeply for SQLite.
function treeSql() {
  if (!data.sql || !isWhole()) return null;
  const { frames, conditions, predictions, probabilities, nesting } = data.sql;
  if (state.present.some((node) => node.splits && !conditions[node.index])) return null;
  const needs = new Map(); // by node, the fewest levels of CASE
  for (const node of state.present.slice().reverse()) {
    const below = node.splits && node.children.map((child) => needs.get(child));
    needs.set(node, below ? Math.max(Math.min(...below) + 1, ...below) : 0);
  }
  const [readable, deepest] = nesting;
  const levels = Math.max(needs.get(nodes[0]), readable);
  if (levels > deepest) return null;

  // One child is nested under a WHEN, and the other goes on with the same CASE.
  const chain = (node, level, result) => {
    if (!node.splits) return result(node);
    const indent = `\n${"  ".repeat(level + 2)}`;
    let text = "CASE";
    while (node.splits) {
      const [left, right] = node.children;
      const goesLeft = conditions[node.index];
      const [asked, nested, rest] =
        level + needs.get(left) < levels
          ? [goesLeft, left, right]
          : [`NOT COALESCE(${goesLeft}, 1 = 0)`, right, left];
      text += `${indent}WHEN ${asked} THEN ${chain(nested, level + 1, result)}`;
      node = rest;
    }
    return `${text}${indent}ELSE ${result(node)} END`;
  };
  const fillings = [
    leafCount(state.tree.leaves),
    chain(nodes[0], 0, (node) => predictions[node.index]),
    chain(nodes[0], 0, (node) => node.firstLeaf),
    ...probabilities.map((byNode) => chain(nodes[0], 0, (node) => byNode[node.index])),
  ];
  return String.raw({ raw: frames[state.tree.sqlFrame] }, ...fillings);
}
