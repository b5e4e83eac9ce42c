"""Turn evidence into JSON and Markdown."""
