"""Flat arrays, vector lanes and packing: numba's plumbing, with no subject of its own."""
