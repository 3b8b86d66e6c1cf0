// The address holds the picked tree, as in #leaves=8, so that a link or a reload opens on it.

const ADDRESS_DELAY = 200; // milliseconds; browsers refuse a change at every step of a drag

// Only the chosen tree can lie outside the sequence, and so share its size with another.
const addressOf = (tree) => (tree.number ? `#leaves=${tree.leaves}` : "#chosen");
const addressed = () => trees.find((tree) => addressOf(tree) === location.hash) ?? state.tree;

function setUpAddress() {
  if (location.protocol === "about:") return; // a notebook's frame has no address
  state.tree = addressed();
  addEventListener("hashchange", () => pickTree(trees.indexOf(addressed())));
  let timer;
  const write = () => history.replaceState(null, "", addressOf(state.tree));
  listeners.push((changes) => {
    if (!changes.tree) return;
    clearTimeout(timer);
    timer = setTimeout(write, ADDRESS_DELAY);
  });
}
