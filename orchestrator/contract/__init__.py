"""What the controller and the boxes must agree on. Both import it: standard library only, Python 3.10 and up."""
