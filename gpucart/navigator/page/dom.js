// Elements are built from text nodes and attributes alone, so that users' names stay text.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  return refill(element, children);
}

function refill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// A function among the attributes listens to the event of that name.
function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const quiet = (...children) => html("p", { class: "quiet" }, children);
const button = (text, click, id) => html("button", { id, click }, text);
const swatch = (colour) => html("span", { class: "swatch", style: `background:${colour}` });
const coloured = (colour, text) => [swatch(colour), html("span", {}, text)];

// Bars from the same start, each a share and a colour.
function meter(...bars) {
  const bar = ([share, colour]) =>
    share > 0 && html("span", { style: `width:${100 * share}%;background:${colour}` });
  return html("div", { class: "meter" }, bars.map(bar));
}

// The columns from `firstNumber` on are aligned to the right.
function table(kind, headings, rows, firstNumber) {
  const row = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell, i) => html(tag, { class: i >= firstNumber ? "number" : null }, cell)),
    );
  return html(
    "table",
    { class: kind },
    headings && html("thead", {}, row("th", headings)),
    html(
      "tbody",
      {},
      rows.map((cells) => row("td", cells)),
    ),
  );
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

const ruler = document.createElement("canvas").getContext("2d");
const FONTS = { strong: "600 12px", small: "11px", tight: "10px" }; // as in drawings.css
const FAMILY = getComputedStyle(document.body).fontFamily;
const widths = new Map();

function textWidth(text, style = "strong") {
  const key = `${style} ${text}`;
  if (!widths.has(key)) {
    ruler.font = `${FONTS[style]} ${FAMILY}`;
    widths.set(key, ruler.measureText(text).width);
  }
  return widths.get(key);
}

// For words only: a number with its end cut off would read as another number.
function shortened(text, room, style) {
  if (textWidth(text, style) <= room) return text;
  const letters = [...text].slice(0, Math.ceil(room / 3));
  const joined = () => `${letters.join("")}…`;
  while (letters.length > 1 && textWidth(joined(), style) > room) letters.pop();
  return joined();
}
