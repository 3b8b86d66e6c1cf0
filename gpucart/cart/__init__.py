"""The single tree: growing it, pruning it to a sequence, testing that, and choosing a tree."""
