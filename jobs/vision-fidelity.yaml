# Atlas's checks of image input. The counts are those of Qwen3.8-27B.
kind: atlas
benchmark: vision-fidelity
params:
  max_tokens: 128
  request_timeout_s: 300
timeout: 1h
stall: 15m
typical: 4m
expect:
  geometry_matched: {min: 14}
  integrity_passed: {min: 10}
  probes_passed: {min: 3}
  control_held: {min: 1}
