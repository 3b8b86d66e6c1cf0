"""The NumPy engine, which is the definition: sort each node, and try every cut.

It shares only the formulas with the other engines, so that it can judge them.
"""
