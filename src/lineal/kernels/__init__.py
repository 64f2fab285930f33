"""Numba loops: serial, free of the GIL, and the only code that sees raw index arrays."""
