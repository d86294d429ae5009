"""A small shop under live traffic, mirrored into Redis."""
