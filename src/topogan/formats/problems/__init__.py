"""Problem files, and the shapes that they name."""
