# bench-cli direct --config bench-configs/rate-slo.yaml -u http://127.0.0.1:8000
# A release gate: 10 requests a second at random times. It exits 4 unless 99% of them meet both limits.
workload:
  isl: 2000
  osl: 100
  numTurns: 4
  hitRate: 0.75
load:
  requestRate: 10
  arrival: poisson
  durationSeconds: 120
slo:
  ttft: 500
  tpot: 50
sloAttainment: 0.99
