"""What a stack means for each target, worked out without contacting a box."""
