"""What runs on a box. It imports only the standard library of Python 3.10, and `contract`."""
