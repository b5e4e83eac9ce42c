"""What other programs write, as both sides read it."""
