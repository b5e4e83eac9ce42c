# Prefill, decode and time to first token at three prompt lengths and under load, for any OpenAI-compatible server.
kind: speed
limit: 3%
timeout: 1h
typical: 6m
