"""What runs on a box: standard library only, Python 3.10 and up, and no import from outside this package."""
