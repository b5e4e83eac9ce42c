"""From stored evidence and limits to a verdict. Nothing here writes, or contacts a box."""
