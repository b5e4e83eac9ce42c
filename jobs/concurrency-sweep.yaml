# Atlas's throughput with 1, 4, 8 and 16 requests at once. Atlas serves it with a batch size of 32.
kind: atlas
benchmark: concurrency-sweep
params:
  concurrencies: 1, 4, 8, 16
  isls: 512
  osl: 320
  prompt_mode: natural
  warmup: 1
  request_timeout_s: 600
timeout: 1h
stall: 30m
typical: 6m
fast: speed
expect:
  peak_aggregate_tok_s: {max_drop: 5%, same_host: true}
  c1_aggregate_tok_s: {max_drop: 5%, same_host: true}
  c4_aggregate_tok_s: {max_drop: 5%, same_host: true}
  c8_aggregate_tok_s: {max_drop: 5%, same_host: true}
  c16_aggregate_tok_s: {max_drop: 5%, same_host: true}
  min_completion_tokens: {min: 280}
  vacuous_cells: {max: 0}
