"""From a request to a recorded gate, with a frozen plan for each box."""
