"""The keys of `targets.yaml`, and the reading of a YAML file into a model."""
