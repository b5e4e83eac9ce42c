# 29 samples catch a broken parser or kernel. For small drops, use the shipped bfcl-paired.
kind: bfcl
non_live_pct: 2
live_pct: 0.1
hallucination_pct: 0.1
subset_floor: 0
max_tokens: 64 # room for one call
typical: 30s
expect:
  # One sample is 3.4 points, and a harmless change of rounding can lose one.
  overall_accuracy: {min: 25, max_drop: 5}
