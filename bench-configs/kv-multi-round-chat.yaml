# bench-cli kv --config bench-configs/kv-multi-round-chat.yaml
# Five rounds for each of the 8 users whose histories fill 3 GB, on the built-in simulator.
# Add --no-simulate and --engine-url for a real server.
simulated: true
endpoint:
  ignoreEos: true
workload:
  kind: multi-round-chat
  kvCacheVolume: 3
  tokensPerGbKvcache: 6553
  sharedPromptLength: 400
  chatHistoryLength: 2000
  outputLength: 16
  qps: 20
  duration: 2
