"""The linear solvers for NumPy: multifrontal Cholesky in 2D, and multigrid CG in 3D."""
