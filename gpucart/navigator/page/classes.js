// A classification tree's confusion matrices, gains chart and ROC curve.

const MANY_CLASSES = 6;

function confusionPanel() {
  const { confusions } = state.tree.classes;
  const names = data.shownClasses.map((k) => data.classes[k].name);
  const matrix = ({ heading, cells, errors, mistakes }) => {
    const grid = names.map(() => names.map(() => html("td")));
    for (const [row, column, weight, share] of cells) {
      const [kind, colour] = row === column ? ["correct", "--accent"] : ["", "--second"];
      const style = `background:color-mix(in srgb, var(${colour}) ${8 + 37 * share}%, transparent)`;
      grid[row][column] = html(
        "td",
        { class: `number ${kind}`, style, title: `${names[row]} taken as ${names[column]}` },
        weight,
      );
    }
    const top = ["True \\ predicted", ...names, "Error"].map((name) =>
      html("th", { scope: "col" }, html("span", {}, name)),
    );
    const rows = names.map((name, k) =>
      html(
        "tr",
        {},
        html("th", { scope: "row" }, name),
        grid[k],
        html("td", { class: "number" }, errors[k]),
      ),
    );
    const kind = names.length > MANY_CLASSES ? "confusion many" : "confusion";
    const element = html(
      "table",
      { class: kind },
      html("thead", {}, html("tr", {}, top)),
      html("tbody", {}, rows),
    );
    return html(
      "figure",
      {},
      html("figcaption", {}, heading),
      mistakes.length > 0 && mistakesTable(mistakes),
      html("div", { class: "scroll", tabindex: 0 }, element),
    );
  };
  return [
    html("div", { class: "side-by-side" }, confusions.map(matrix)),
    classesLeftOut(),
    caveats("priors", "costs", "weights"),
    confusions.length < 2 &&
      quiet("The training rows flatter the tree; gpucart evaluate gives the matrix on new rows."),
  ];
}

function mistakesTable(mistakes) {
  const rows = mistakes.map(([actual, predicted, ...figures]) => [
    data.classes[actual].name,
    data.classes[predicted].name,
    ...figures,
  ]);
  const headings = [
    "True class",
    "Taken as",
    data.caveats.weights ? "Weight" : "Rows",
    "Of the class",
  ];
  return html(
    "details",
    { open: data.classes.length > MANY_CLASSES ? "" : null },
    html("summary", {}, "The commonest mistakes"),
    table("mistakes", headings, rows, 2),
  );
}

function classesLeftOut() {
  const count = data.shownClasses.length;
  return (
    count < data.classes.length &&
    quiet(`Shown: the ${count} largest of ${whole(data.classes.length)} classes.`)
  );
}

function classPicker(words) {
  const choose = (event) => {
    change({ sought: +event.target.value });
    byId("sought").focus();
  };
  const option = (k) =>
    html("option", { value: k, selected: k === state.sought ? "" : null }, data.classes[k].name);
  const select = html("select", { id: "sought", change: choose }, data.shownClasses.map(option));
  return html("label", {}, words, select);
}

function curvesPanel() {
  const picker = classPicker("Class, against the rest: ");
  const curves = state.tree.classes.curves.filter((curve) => curve.class === state.sought);
  if (!curves.length) {
    return [picker, quiet("All rows or none are of this class, so there is no ranking.")];
  }
  return [
    picker,
    curves.map(curveCharts),
    quiet("The training rows flatter the tree. The dashed line is chance."),
    curves.length > 1 &&
      data.heldOutBy === "folds" &&
      quiet("Each fold's own tree ranks its held-out rows, and the same share is taken of each."),
    caveats("priors", "weights"),
    classesLeftOut(),
  ];
}

function curveCharts(found) {
  const rows = found.points.map(([leaves, taken, caught, others, lift]) => [
    whole(leaves),
    ...[taken, caught, others].map(percentage),
    fixed(lift, 2),
  ]);
  const gains = found.points.map(([leaves, taken, caught], i) => [
    taken,
    caught,
    `${leafCount(leaves)}: ${rows[i][1]} of rows, ${rows[i][2]} of the class, lift ${rows[i][4]}`,
  ]);
  const roc = found.points.map(([leaves, , caught, others], i) => [
    others,
    caught,
    `${leafCount(leaves)}: ${rows[i][2]} of the class, ${rows[i][3]} of the others`,
  ]);
  const headings = ["Leaves taken", "Rows taken", "Class found", "False positives", "Lift"];
  const [gainsName, rocName] = [`${found.rows}: gains`, `ROC curve, AUC ${found.auc}`];
  return html(
    "div",
    { class: "side-by-side" },
    shareChart(gainsName, "Rows taken, likeliest leaves first", "Share of the class found", gains),
    shareChart(rocName, "False positive rate", "True positive rate", roc),
    html("div", { class: "points", tabindex: 0 }, table("gains", headings, rows, 0)),
  );
}
