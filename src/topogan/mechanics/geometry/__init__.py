"""Shapes, symmetries and resampling."""
