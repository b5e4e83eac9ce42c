"""From a stack's name to one merged commit."""
