"""The CPU engine: Numba loops on a pool of threads. Each stage has a twin in kernels/."""
