# Atlas's time to the first token, with nothing cached. Its longest prompt has 4,096 tokens.
kind: atlas
benchmark: ttft-cold-gate
params:
  prompt_lengths: 256, 1024, 4096
  repeats: 12
  request_timeout_s: 300
own_verdict: false   # Atlas compares with whatever ran last on the box; the limits below use the control
timeout: 1h
stall: 15m
typical: 4m
fast: speed
expect:
  samples: {equals: 36}
  median_ms: {max_rise: 5%, same_host: true}
  p90_ms: {max_rise: 10%, same_host: true}
