"""`targets.yaml` and job files."""
