"""From a recorded gate to a stored verdict."""
