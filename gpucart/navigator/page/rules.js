// A node's rule. A condition is its text, or else an abridged text and the codes of all its levels.

// A node's condition already includes those above it on the same variable.
function ruleOf(node) {
  const steps = wayTo(node).slice(1);
  return [...new Map(steps.map((step) => [step.feature, step.condition])).values()];
}

function conditionText(condition) {
  if (!condition.abridged) return condition;
  const { name, levels } = data.levelLists[condition.feature];
  let code = 0;
  const listed = condition.steps.map((step) => levels[(code += step)]).join(", ");
  return `${name} in {${listed}}${condition.ending ?? ""}`;
}

function conditionView(condition) {
  if (!condition.abridged) return condition;
  const expand = (event) => {
    event.stopPropagation();
    refill(shown, conditionText(condition));
  };
  const more = html("button", { class: "expand", click: expand }, "Show all");
  const shown = html("span", {}, condition.abridged, more);
  return shown;
}

// Surrogates sent these rows to the node, so they count in it without meeting its rule.
const lackedText = (node) => (node.lacked ? `rows may lack ${node.lacked.join(", ")}` : "");

// It begins with our own words, so that no name can pass for a spreadsheet's formula.
function ruleText(node) {
  return node.parent ? `if ${ruleOf(node).map(conditionText).join(" and ")}` : "always";
}
