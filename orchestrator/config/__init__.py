"""Find and load a project's configuration."""
