"""The colours of supports, loads, material and passive regions."""

SUPPORT, LOAD = "#1f6fd0", "#d62728"
SPRING, OUTPUT, GRAVITY = "#1a9850", "#9a3fd0", "#e08214"
# Used only in 3D.
ROLLER = "#17b0b8"  # a support that leaves some direction free
MATERIAL, SOLID, EMPTY = "#d3d7de", "#858990", "#f2c66d"
