# bench-cli kv --config bench-configs/kv-long-doc-permutator.yaml
# Four documents in ten orders, on the built-in simulator.
# Add --no-simulate and --engine-url for a real server.
simulated: true
endpoint:
  ignoreEos: true
workload:
  kind: long-doc-permutator
  numContexts: 4
  contextLength: 1000
  systemPromptLength: 500
  maxOutputLength: 16
