# The stand-in sleeps for each token, so its speed shows only how busy this machine is. That must not fail the demo:
# a first token may come a minute later, and the rates have no limit. The shipped job allows 3% on each.
kind: speed
short: 16
medium: 32
long: 64
max_tokens: 16
concurrency: 2
repeats: 3
typical: 6m
expect:
  ttft_ms_short: &a-minute {max_rise: 60000}
  ttft_ms_medium: *a-minute
  ttft_ms_long: *a-minute
  ttft_ms_load: *a-minute
  prefill_tok_s_medium: &no-limit {max_drop: null}
  prefill_tok_s_long: *no-limit
  decode_tok_s_short: *no-limit
  decode_tok_s_medium: *no-limit
  decode_tok_s_long: *no-limit
  decode_tok_s_load: *no-limit
