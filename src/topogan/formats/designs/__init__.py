"""Design folders and density files."""
