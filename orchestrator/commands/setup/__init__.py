"""`train init`, `train doctor` and `train schema`: start a configuration, and check it."""
