// A classification tree's confusion matrices, gains chart and ROC curve.

const MANY_CLASSES = 6;
let curveClass = null;

function confusionPanel() {
  const { shown, confusions } = state.tree.classes;
  const names = shown.map((k) => data.classes[k].name);
  const matrix = ({ heading, cells, errors }) => {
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
      html("div", { class: "scroll", tabindex: 0 }, element),
    );
  };
  return [
    html("div", { class: "side-by-side" }, confusions.map(matrix)),
    classesLeftOut(),
    confusions.length < 2 &&
      quiet("The training rows flatter the tree; gpucart evaluate gives the matrix on new rows."),
  ];
}

function classesLeftOut() {
  const count = state.tree.classes.shown.length;
  return (
    count < data.classes.length &&
    quiet(`Shown: the ${count} largest of ${whole(data.classes.length)} classes.`)
  );
}

function curvesPanel() {
  const { curves } = state.tree.classes;
  if (!curves.length) return quiet("There is only one class, so there is nothing to rank.");
  // Of two classes, the rarer is usually the one sought.
  const first =
    curves.length === 2 && curves[1].prevalence <= curves[0].prevalence ? curves[1] : curves[0];
  const {
    points,
    prevalence,
    auc,
    class: k,
  } = curves.find((curve) => curve.class === curveClass) ?? first;
  const choose = (event) => {
    curveClass = +event.target.value;
    showPanel();
    byId("curve-class").focus();
  };
  const option = (curve) =>
    html(
      "option",
      { value: curve.class, selected: curve.class === k ? "" : null },
      data.classes[curve.class].name,
    );
  const gains = points.map(([others, found]) => [
    prevalence * found + (1 - prevalence) * others,
    found,
  ]);
  return [
    html(
      "label",
      {},
      "Class, against the rest: ",
      html("select", { id: "curve-class", change: choose }, curves.map(option)),
    ),
    html(
      "div",
      { class: "side-by-side" },
      shareChart("Gains", "Rows taken, likeliest leaves first", "Share of the class found", gains),
      shareChart(
        `ROC curve, AUC ${auc.toFixed(3)}`,
        "False positive rate",
        "True positive rate",
        points,
      ),
    ),
    quiet("On the training rows, which flatter the tree. The dashed line is chance."),
    classesLeftOut(),
  ];
}
