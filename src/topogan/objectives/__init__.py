"""Objectives, which are functions of differentiable solutions, and the optimiser for them all."""
