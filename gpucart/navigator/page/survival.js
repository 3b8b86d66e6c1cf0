// A survival tree's Kaplan-Meier curves.

const survivalAt = (node, time) => node.survival.curve.findLast(([at]) => at <= time)?.[1] ?? 100;

// A line is a node, its name and its colour.
function survivalChart(lines, width, height) {
  const frame = { left: 46, right: width - 14, top: 10, bottom: height - 38 };
  const x = (frame.x = scale(0, data.survival.longest, frame.left, frame.right));
  const y = (frame.y = scale(0, 100, frame.bottom, frame.top));
  const steps = ([node, , colour]) => {
    const moves = node.survival.curve.map(([time, share]) => `H${x(time)}V${y(share)}`);
    const d = `M${x(0)} ${y(100)}${moves.join("")}`;
    return svg("path", { class: "line", style: `stroke:${colour}`, d });
  };
  const [marker, reading] = [svg("g"), html("p", { class: "reading quiet" })];
  const read = (event) => {
    const toTime = scale(frame.left, frame.right, 0, data.survival.longest);
    const time = +clamp(toTime(pointerIn(chart, event).x), 0, data.survival.longest).toPrecision(3);
    const share = ([node, name]) => {
      const [last, final] = node.survival.curve.at(-1);
      const isKnown = time <= last || final === 0;
      return `${name} ${isKnown ? `${Math.round(survivalAt(node, time))}%` : "unknown"}`;
    };
    const at = { x1: x(time), x2: x(time), y1: frame.top, y2: frame.bottom };
    refill(marker, svg("line", { class: "line chance", ...at }));
    refill(reading, `At ${time}: ${lines.map(share).join(", ")}`);
  };
  const shares = [0, 25, 50, 75, 100].map((tick) => [tick, `${tick}%`]);
  const chart = svg(
    "svg",
    {
      width,
      viewBox: `0 0 ${width} ${height}`,
      style: "max-width:100%",
      role: "img",
      "aria-label": "Share without the event, by time",
      pointermove: read,
      click: read,
    },
    axes(frame, data.survival.ticks, shares),
    lines.map(steps),
    marker,
    svg("text", { x: x(data.survival.longest / 2), y: height - 4, "text-anchor": "middle" }, "Time"),
  );
  return html("figure", { class: "chart survival" }, chart, reading);
}

function nodeSurvival(node) {
  const lines = [[node, "here", "var(--accent)"]];
  if (node.parent) lines.unshift([nodes[0], "all rows", "var(--branch)"]);
  return [
    html("h3", {}, node.parent ? "Without the event, beside all rows" : "Without the event"),
    survivalChart(lines, 320, 190),
  ];
}

function survivalPanel() {
  const { colours } = data.survival;
  const largest = ends()
    .sort((a, b) => b.rows - a.rows)
    .slice(0, colours.length)
    .sort((a, b) => a.index - b.index);
  const lines = largest.map((node, i) => [node, nodeName(node), colours[i]]);
  const rows = lines.map(([node, name, colour]) => [
    coloured(colour, name),
    whole(node.rows),
    node.value,
    node.survival.medianText,
  ]);
  return [
    html(
      "div",
      { class: "side-by-side" },
      survivalChart(lines, clamp(byId("panel").clientWidth - 32, 320, 620), 320),
      table("curves", ["Leaf", "Rows", "Hazard ratio", "Median time"], rows, 1),
    ),
    quiet("Kaplan-Meier curves of the training rows: the share that is still without the event."),
    largest.length < ends().length &&
      quiet(`Shown: the ${largest.length} largest leaves. Any node's details have its curve.`),
    caveats("weights", "shrinkage"),
  ];
}
