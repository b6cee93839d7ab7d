"""Finite elements on a grid: the physics, the solve and its results."""
