// Numbers in words. They round as Python's do, so that the page and the command line agree.

const formats = [];

// Given all of a double's digits, the format rounds it once, and sends only true ties to even.
function fixed(value, decimals) {
  formats[decimals] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
    roundingMode: "halfEven",
    signDisplay: "negative",
  });
  return formats[decimals].format(value.toPrecision(100));
}

const whole = (count) => fixed(count, 0);
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const leafCount = (count) => counted(count, "leaf", "leaves");
const percentage = (hundredths) => `${fixed(hundredths, 1)}%`;
const percent = (share) => percentage(100 * share);

// A class's rate, or a value of the target in the page's notation.
function measured(value) {
  if (data.classes) return percent(value);
  if (data.decimals !== null && Math.abs(value) < 1e21) return fixed(value, data.decimals);
  return value.toExponential(4).replace(/(?<=e[+-])\d$/, "0$&");
}
