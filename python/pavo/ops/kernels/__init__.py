"""The kernels of `pavo.ops`. Each file can be given to `pavo check`."""
