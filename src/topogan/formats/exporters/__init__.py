"""A design as geometry: outlines, a solid, and a mesh with its fields."""
