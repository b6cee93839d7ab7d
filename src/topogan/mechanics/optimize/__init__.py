"""SIMP and its variants: filters, the optimality update, continuation and member size."""
