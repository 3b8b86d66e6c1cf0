"""Forests and boosting in Python, C and Java: tables of data, and a small function that walks them.

As nested `if` statements, a forest would take compilers minutes, and pass Java's limits. `steps`
makes the tables, `links` says how the sums become estimates, and a module per language spells both.
"""
