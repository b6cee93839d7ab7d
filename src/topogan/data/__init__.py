"""Sampled problems, the HDF5 store, and network inputs."""
