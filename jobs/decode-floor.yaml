# Atlas's decode rate: the median of three runs of one code prompt. Atlas fails a server that does not speculate.
kind: atlas
benchmark: decode-floor
params:
  request_timeout_s: 300
timeout: 30m
stall: 15m
typical: 5m
fast: speed
expect:
  server_decode_tok_s: {max_drop: 5%, same_host: true}
  output_tokens: {min: 700}   # in the shortest run
  runs: {equals: 3}
