// The whole tree with full labels, for a file or for paper.

const PICTURE_LEVEL = 92;
const PICTURE_COLUMN = [90, 170]; // the least and the most
const CAPTION_HEIGHT = 30;
const PAINTS = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray"];
const TYPE = ["font-size", "font-weight", "font-style", "text-anchor"];
const [MAX_PNG_SIDE, MAX_PNG_AREA] = [16000, 16e6]; // what every browser's canvas takes

function picture() {
  const wanted = (node) => (fitCard(node, MAX_CARD, PICTURE_LEVEL).width + 12) / node.gap;
  const column = clamp(Math.max(...state.shown.map(wanted)), ...PICTURE_COLUMN);
  const caption = `${data.title}: ${leafCount(state.tree.leaves)}`;
  const across = column * state.span + PICTURE_COLUMN[1] + 12;
  const width = Math.ceil(Math.max(across, textWidth(caption) + 24));
  const height = PICTURE_LEVEL * (state.levels.length - 1) + 2 * MARGIN.y + CAPTION_HEIGHT + 12;
  const start = (width - column * state.span) / 2;
  const frame = { width, height, across: width, column, level: PICTURE_LEVEL, start, left: 0 };
  return svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FAMILY },
    svg("rect", { width, height, fill: "#fff" }),
    svg("text", { x: 12, y: 20 }, caption),
    treeMarks({ ...frame, top: -CAPTION_HEIGHT }, null),
  );
}

// Office programs and editors know little CSS, so each element gets its looks as attributes.
function pictureFile() {
  const root = picture();
  refill(byId("printed"), root);
  const looks = [...root.querySelectorAll("path, rect, text")].map((element) => {
    const style = getComputedStyle(element);
    const names = element.tagName === "text" ? ["fill", ...TYPE] : PAINTS;
    return [element, names.map((name) => [name, style.getPropertyValue(name)])];
  });
  refill(byId("printed"));
  for (const [element, values] of looks) {
    for (const [name, value] of values) element.setAttribute(name, value);
    element.removeAttribute("style");
  }
  const [width, height] = ["width", "height"].map((name) => +root.getAttribute(name));
  return { text: new XMLSerializer().serializeToString(root), width, height };
}

async function pictureAsPng() {
  const { text, width, height } = pictureFile();
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const fits = [MAX_PNG_SIDE / Math.max(width, height), (MAX_PNG_AREA / width / height) ** 0.5];
  const zoom = Math.min(2, ...fits);
  const sheet = html("canvas", {
    width: Math.ceil(width * zoom),
    height: Math.ceil(height * zoom),
  });
  sheet.getContext("2d").drawImage(image, 0, 0, sheet.width, sheet.height);
  return new Promise((done) => sheet.toBlob(done));
}

function setUpPrinting() {
  addEventListener("beforeprint", () => {
    const panels = Object.entries(PANELS).filter(([, panel]) => panel !== takeAwayPanel);
    const titled = panels.map(([name, panel]) => [html("h2", {}, name), panel(true)]);
    refill(byId("printed"), picture(), titled);
    for (const folded of document.querySelectorAll("#caveats, #printed details"))
      folded.open = true;
  });
  addEventListener("afterprint", () => refill(byId("printed")));
}
