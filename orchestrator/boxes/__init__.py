"""Talk to the runner on a box."""
