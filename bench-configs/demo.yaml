# A few seconds of four-turn chat on the built-in simulator. `npm start` runs it.
simulated: true
simulator:
  ttftMs: 30
  itlMs: 5
  prefillMsPerToken: 0.02
  jitter: 0.1
workload:
  isl: 2000
  osl: 50
  numTurns: 4
  hitRate: 0.75
load:
  concurrency: 16
  numSessions: 48
slo:
  ttft: 500
  tpot: 50
