"""The fast algorithm, written once. The CPU and CUDA engines supply its inner loops.

Large nodes grow level by level (`growth`). Each is measured (`facts`), and its best cut is
found with histograms as a filter (`search`). Small nodes are finished as whole subtrees, and
`assembly` joins the pieces. `stages` is the contract with the engines.
"""
