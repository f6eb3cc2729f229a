# bench-cli kv --config bench-configs/kv-prefix-suffix-tuner.yaml
# Overflows a tier of 5 GB, which is all of the built-in simulator's cache, so every request misses.
# Add --no-simulate and --engine-url for a real server.
simulated: true
simulator:
  cacheTokens: 32765
  ttftMs: 10
workload:
  kind: prefix-suffix-tuner
  thrash: 5
  tokensPerGbKvcache: 6553
  contextLength: 800
  restSeconds: 0
