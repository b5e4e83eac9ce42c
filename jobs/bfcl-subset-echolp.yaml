# Atlas's other BFCL draw: 1,004 samples, more of them live. Its scores are not comparable with bfcl-st995's.
kind: atlas
benchmark: bfcl-subset-echolp
params:   # all stated, since a PR can change the defaults
  non_live_pct: 46
  live_pct: 23
  hallucination_pct: 12
  subset_floor: 25
  max_new_tokens: 1024
  temperature: 0
  request_timeout_s: 600
timeout: 8h
stall: 30m
typical: 4h
expect:
  samples: {equals: 1004}
  overall_accuracy: {max_drop: 1.0}
  normalized_single_turn_score: {max_drop: 2.0}
