"""What a run does once it has its box."""
