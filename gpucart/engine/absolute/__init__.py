"""Least absolute deviation, for every device.

Medians do not add, so histograms cannot filter its cuts. It uses the NumPy engine's growth, with
compiled loops for a node's median and for each column's best cut.
"""
