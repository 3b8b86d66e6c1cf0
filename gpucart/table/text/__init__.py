"""From a column of text to numbers or dates, by one rule for files and frames alike.

`reader` holds the rule, `numerals` and `dates` read their kinds of cell, and `notation` records how
a column was written, so that a model reads new rows the same way.
"""
