# The whole load, which the shards divide between them. Try it alone with:
#   bench-cli direct --config bench-configs/cluster/plan.yaml --simulate --request-rate 20 --duration 12
endpoint:
  baseUrl: http://127.0.0.1:8000 # your server, as the shards reach it
workload:
  isl: 2000
  osl: 100
  numTurns: 4
load:
  requestRate: 200
  arrival: poisson
  # In seconds, so that all shards measure exactly the same stretch.
  warmUp: 10
  durationSeconds: 130
