# The served model writes, tests, runs and stops a web server, 50 times. It runs model-written commands on the box.
kind: atlas
benchmark: agentic-webserver
params:
  iterations: 50
  wall_budget_s: 100000   # Atlas's default budget fails a healthy 50-iteration run
own_verdict: false        # the limits below say the same, and a target can change them
timeout: 8h
stall: 1h
typical: 2h
fast: agentic-webserver-10
expect:
  iterations: {equals: 50}
  webserver_ok: {min: 50}
  followed_directions: {min: 50}
  s_per_turn: {max_rise: 15%, same_host: true}
