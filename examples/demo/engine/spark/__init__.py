"""A stand-in for the `spark` server and benchmark client. Standard library only, Python 3.10 and up."""
