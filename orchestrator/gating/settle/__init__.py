"""From a result to its ruling: choose its control, have that measured if need be, and say who is to blame."""
