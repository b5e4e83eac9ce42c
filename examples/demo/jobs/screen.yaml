# The shipped screen without its BFCL samples, since the demo downloads nothing.
kind: screen
bfcl_samples: 0
typical: 15m
