# Atlas's BFCL subset: 995 single-turn tool-calling samples, sent and scored by the binary under test.
kind: atlas
benchmark: bfcl-subset
params:   # all stated, since a PR can change the defaults
  non_live_pct: 62
  live_pct: 10
  hallucination_pct: 10
  subset_floor: 25
  max_new_tokens: 1024
  temperature: 0
  request_timeout_s: 600
timeout: 8h
stall: 30m   # a request may take 10 minutes, and the first run installs the scorer
typical: 4h
fast: bfcl-paired
expect:
  samples: {equals: 995}
  overall_accuracy: {max_drop: 1.0}
  normalized_single_turn_score: {max_drop: 2.0}   # one irrelevance sample is 0.69
