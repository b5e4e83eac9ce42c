"""The code under test: git, stacks, what each target sees, and what looks broken."""
