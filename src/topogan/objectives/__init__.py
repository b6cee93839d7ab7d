"""Objectives, which are functions of differentiable solutions, and the optimiser for all of them."""
