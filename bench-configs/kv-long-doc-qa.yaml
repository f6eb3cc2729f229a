# bench-cli kv --config bench-configs/kv-long-doc-qa.yaml
# Four questions on each of the 16 documents that fill 5 GB, on the built-in simulator.
# Add --no-simulate and --engine-url for a real server.
simulated: true
endpoint:
  ignoreEos: true
workload:
  kind: long-doc-qa
  kvCacheVolume: 5
  tokensPerGbKvcache: 6553
  documentLength: 2000
  queryPerDocument: 4
  numInflightRequests: 8
  maxOutputLength: 16
