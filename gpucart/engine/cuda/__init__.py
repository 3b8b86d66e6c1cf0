"""The CUDA engine: the host side of the kernels in kernels/. Importing its modules needs CuPy."""
