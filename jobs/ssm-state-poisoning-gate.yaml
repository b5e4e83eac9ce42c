# Replays one conversation 12 times from the prefix cache. Atlas serves it with thinking off and 64 SSM cache slots.
kind: atlas
benchmark: ssm-state-poisoning-gate
params:
  rounds: 12
  max_tokens: 1024
  request_timeout_s: 300
timeout: 1h
stall: 15m
typical: 5m
expect:
  collapsed: {max: 0}
  unmeasured: {max: 0}
  min_cached_prompt_tokens: {min: 1}   # with none, no state was restored
  rounds: {equals: 12}
