"""The steps of a gate, from a stack's name to a delivered verdict."""
