"""Three engines that grow the same tree, bit for bit.

`reference` is the definition. `cpu` and `cuda` supply the inner loops of the algorithm in
`staged`. `base` says what an engine must do, and `choice` picks one.
"""
