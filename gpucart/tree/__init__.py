"""A grown tree, and the tables that describe it."""
