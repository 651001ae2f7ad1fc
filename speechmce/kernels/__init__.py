"""Hot loops in numba: arrays in, arrays out. Callers check shapes, since kernels do not."""
