"""The direct solver: its plan, its factorisation and its arithmetic."""
