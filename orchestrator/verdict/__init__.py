"""Pure functions from stored evidence and rules to a verdict."""
