"""Stored results beyond one gate: importing records, trends, and two stacks side by side."""
