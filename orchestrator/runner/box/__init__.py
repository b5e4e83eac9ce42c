"""The machine itself: its lock, its checkouts, its processes and its GPU."""
