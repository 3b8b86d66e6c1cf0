"""Before a GPU gets a user's table, it must give the NumPy engine's bits on a small one.

`trial` makes the comparison, and `verdicts` sees that it is made once. Both need CuPy.
"""
