# agentic-webserver at the 10 iterations of Atlas's own gate, for `--fast`. It runs model-written commands on the box.
kind: atlas
benchmark: agentic-webserver
params:
  iterations: 10
  wall_budget_s: 100000   # Atlas's default budget fails a healthy run on these boxes
own_verdict: false        # the limits below say the same, and a target can change them
timeout: 3h
stall: 1h
typical: 25m
expect:
  iterations: {equals: 10}
  webserver_ok: {min: 10}
  followed_directions: {min: 10}
  s_per_turn: {max_rise: 20%, same_host: true}   # 10-iteration runs of one recipe have differed by 16%
