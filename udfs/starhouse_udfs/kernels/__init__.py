"""JIT compilation, the SIMD vector type and the k-d tree."""
