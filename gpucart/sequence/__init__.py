"""The cost-complexity sequence of a tree, and each of its trees' error on held-out rows."""
