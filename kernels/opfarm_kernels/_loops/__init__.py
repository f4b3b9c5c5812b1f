"""The Numba source of every loop. It is imported only to compile one that is not in the cache.

A loop is a C function of 64-bit integers (addresses, strides and counts). Loops reach each other through their
addresses, so the number to compile is the sum of predicates, casts and copies, not their product. Only a large job
of mixed dtypes gets a predicate of its own.
"""
