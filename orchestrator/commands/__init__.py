"""The work behind every command but `gate`."""
