"""Find the largest part of a stack that merges and builds, with builds alone."""
