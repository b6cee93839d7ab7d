"""From a density to a sound black-and-white design."""
