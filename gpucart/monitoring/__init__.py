"""A saved model on new rows: whether they are like the old ones, and whether it still holds."""
