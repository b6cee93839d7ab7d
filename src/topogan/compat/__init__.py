"""Everything that only keeps an earlier release's names working. New code needs none of it."""
