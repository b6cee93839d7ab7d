"""Finite elements and SIMP on a 2D or 3D grid. Nothing here loads torch."""
