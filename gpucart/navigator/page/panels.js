// The tabs under the tree, and the simplest of their panels.

const PANELS = {
  Segments: segmentsPanel,
  ...(data.survival && { Survival: survivalPanel }),
  Importance: importancePanel,
  ...(data.classes && { Confusion: confusionPanel, "Gains and ROC": curvesPanel }),
  "Take away": takeAwayPanel,
};
let openTab = 0;

// What shaped the figures nearby, of these settings.
const caveats = (...names) => names.map((name) => data.caveats[name] && quiet(data.caveats[name]));

function importancePanel() {
  const { importance, variables } = state.tree;
  if (!variables) return quiet("This tree has no split with a gain, so no variable matters.");
  const [dark, light] = ["var(--accent)", "color-mix(in srgb, var(--accent) 35%, transparent)"];
  const most = importance[0][1];
  const rows = importance.map(([name, share, own]) => [
    name,
    meter([share / most, light], [own / most, dark]),
    percentage(share),
    own ? percentage(own) : "-",
  ]);
  const key = (colour, name) => html("span", {}, swatch(colour), name);
  return [
    html(
      "div",
      { class: "legend" },
      "Shares of the gain, earned",
      key(dark, "as a splitter"),
      key(light, "as a surrogate"),
    ),
    table("bars importance", ["Variable", "", "Importance", "As splitter"], rows, 2),
    importance.length < variables &&
      quiet(`Shown: the top ${importance.length} of ${whole(variables)}.`),
    caveats("forced splits", "penalties"),
  ];
}

function showPanel() {
  [...byId("tabs").children].forEach((tab, i) => {
    tab.setAttribute("aria-selected", i === openTab);
    tab.tabIndex = i === openTab ? 0 : -1;
  });
  byId("panel").setAttribute("aria-labelledby", `tab-${openTab}`);
  refill(byId("tabs-size"), leafCount(state.tree.leaves));
  refill(byId("panel"), Object.values(PANELS)[openTab]());
  markSelectedLeaf();
}

function setUpPanels() {
  const names = Object.keys(PANELS);
  const open = (i) => {
    openTab = (i + names.length) % names.length;
    showPanel();
    byId(`tab-${openTab}`).focus();
  };
  const tab = (name, i) =>
    html(
      "button",
      { id: `tab-${i}`, role: "tab", "aria-controls": "panel", click: () => open(i) },
      name,
    );
  refill(byId("tabs"), names.map(tab));
  byId("tabs").onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    open(openTab + step);
  };
  byId("tabs-smaller").onclick = () => stepTree(-1);
  byId("tabs-larger").onclick = () => stepTree(1);
  listeners.push((changes) => (changes.wanted ? markSelectedLeaf() : showPanel()));
}
