"""What the groups of benchmarks share."""
