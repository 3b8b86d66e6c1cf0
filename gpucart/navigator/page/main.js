// Start the page.

refill(byId("about"), data.about.join(" · "));
refill(
  byId("notes"),
  data.notes.map((note) => html("p", { class: "note" }, note)),
);
const shaping = Object.keys(data.caveats);
if (shaping.length) {
  const summary = html("summary", {}, `Shaped by ${new Intl.ListFormat("en").format(shaping)}`);
  byId("notes").append(
    html("details", { id: "caveats", class: "note" }, summary, caveats(...shaping)),
  );
}
setUpAddress();
settle();
setUpCurve();
setUpTree();
setUpPanels();
setUpDetails();
setUpPrinting();
change({ tree: state.tree });
