"""A model-written stream about an imaginary app whose release goes bad."""
