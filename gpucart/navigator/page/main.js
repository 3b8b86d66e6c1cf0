// Start the page.

refill(byId("about"), data.about.join(" · "));
refill(
  byId("notes"),
  data.notes.map((note) => html("p", { class: "note" }, note)),
);
settle();
setUpCurve();
setUpTree();
setUpPanels();
listeners.push(showDetails);
change({ tree: state.tree });
