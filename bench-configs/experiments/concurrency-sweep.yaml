# bench-cli sweep --config bench-configs/experiments/concurrency-sweep.yaml
# The simulator serves 16 requests at once, so the knee is at 16.
# For a real server, add --no-simulate -u URL --duration 60.
simulated: true
simulator:
  ttftMs: 100
  itlMs: 20
  maxBatch: 16
  jitter: 0.1
workload:
  isl: 500
  osl: 10
load:
  concurrency: [4, 16, 64]
  durationSeconds: 2
repeats: 3
