"""The SQLite database: every gate, and every attempt at a build or a workload."""
