# A short, fixed series of requests to any OpenAI-compatible server, held against the control's. See docs/screen.md.
kind: screen
bfcl_samples: 31
max_tokens: 512
timeout: 1h
typical: 15m
expect:
  memory_growth_mib: {max_rise: 2}
