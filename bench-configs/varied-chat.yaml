# bench-cli direct --config bench-configs/varied-chat.yaml
# Chats of many lengths over eight system prompts, a few of them popular, on the built-in simulator.
simulated: true
workload:
  isl: lognormal:2000:1000:8000
  osl: normal:20:5
  numTurns: list:1@5:3@3:6@2
  hitRate: 0.8
  numPrefixes: 8
  prefixSkew: 1
load:
  concurrency: 16
  numSessions: 48
  thinkTimeSeconds: uniform:0:0.1
