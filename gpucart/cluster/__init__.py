"""The same trees from a Dask cluster. docs/cluster.md describes the design.

`reading` turns partitions into one `shard` for each worker. The client then runs the ordinary
analysis, in which `stages` and `sums` ask the shards and merge their integers. Every call is a
Dask task that names all it depends on, so Dask can redo whatever a lost worker held.
"""
