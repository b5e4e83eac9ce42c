# Atlas's checks of video input. Atlas skips those that the server cannot decode: its newest record ran 7 of 13.
kind: atlas
benchmark: video-fidelity
params:
  max_tokens: 320
  request_timeout_s: 300
timeout: 1h
stall: 15m
typical: 3m
expect:
  legs_passed: {min: 7, max_drop: 0}
  control_held: {min: 1}
