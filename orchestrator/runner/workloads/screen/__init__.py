"""The screen on the box: its requests, how their replies are marked, and the server's memory."""
