# The same 995 requests as bfcl-st995, sent and scored by train's own client, for any OpenAI-compatible server.
kind: bfcl
non_live_pct: 62
live_pct: 10
hallucination_pct: 10
max_tokens: 1024
timeout: 8h
typical: 4h
expect:
  overall_accuracy: {max_drop: 1.0}
  normalized_single_turn_score: {max_drop: 2.0}
