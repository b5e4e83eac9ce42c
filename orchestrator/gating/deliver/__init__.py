"""From a stored verdict to those who asked for it."""
