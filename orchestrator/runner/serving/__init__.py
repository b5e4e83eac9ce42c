"""The model server that a check talks to."""
