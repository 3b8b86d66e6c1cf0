// Axes and lines for the error curve, the gains chart and the ROC curve.

const scale = (low, high, from, to) => (value) =>
  from + ((value - low) / (high - low || 1)) * (to - from);
const polyline = (kind, points) => svg("polyline", { class: kind, points: points.join(" ") });
const pointerIn = (chart, event) =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());

// `frame` has the plot's edges, and the scales `x` and `y`. A tick is a value and its label.
function axes(frame, xTicks, yTicks) {
  const { left, right, top, bottom, x, y } = frame;
  return [
    yTicks.map(([value, label]) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, label),
    ]),
    xTicks.map(([value, label]) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: top, y2: bottom }),
      svg("text", { x: x(value), y: bottom + 16, "text-anchor": "middle" }, label),
    ]),
  ];
}

// A square chart of one percentage against another, with the diagonal of chance. A point is both
// of them, and the words to show when the pointer is near.
function shareChart(caption, xName, yName, points) {
  const frame = { left: 58, right: 308, top: 10, bottom: 260 };
  const x = (frame.x = scale(0, 100, frame.left, frame.right));
  const y = (frame.y = scale(0, 100, frame.bottom, frame.top));
  const ticks = [0, 25, 50, 75, 100].map((tick) => [tick, `${tick}%`]);
  const line = (kind, through) =>
    polyline(
      kind,
      [[0, 0], ...through].map(([across, up]) => [x(across), y(up)]),
    );
  const [marker, reading] = [svg("g"), html("p", { class: "reading quiet" })];
  const read = (event) => {
    const at = pointerIn(chart, event);
    const distance = ([across, up]) => Math.hypot(x(across) - at.x, y(up) - at.y);
    const [across, up, words] = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    refill(marker, svg("circle", { class: "point", cx: x(across), cy: y(up), r: 4.5 }));
    refill(reading, words);
  };
  const chart = svg(
    "svg",
    {
      width: 330,
      viewBox: "0 0 330 300",
      style: "max-width:100%",
      role: "img",
      "aria-label": caption,
      pointermove: read,
      click: read,
    },
    axes(frame, ticks, ticks),
    line("line chance", [[100, 100]]),
    line("line", points),
    marker,
    svg("text", { x: x(50), y: 295, "text-anchor": "middle" }, xName),
    svg(
      "text",
      { transform: `translate(11 ${y(50)}) rotate(-90)`, "text-anchor": "middle" },
      yName,
    ),
  );
  return html("figure", { class: "chart" }, html("figcaption", {}, caption), chart, reading);
}
