"""Compile and run the CUDA kernels without a GPU, for the tests and the benchmarks."""
