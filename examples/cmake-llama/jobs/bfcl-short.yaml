# A short draw catches a broken server or template. For small drops, use the shipped bfcl-paired.
kind: bfcl
non_live_pct: 5
live_pct: 2
hallucination_pct: 2
subset_floor: 0
expect:
  # After the first gate, raise `min` to a little under your model's score.
  overall_accuracy: {min: 10, max_drop: 3}
