# bench-cli kv --config bench-configs/kv-random-prefill.yaml
# Fifty new prompts at once, on the built-in simulator.
# Add --no-simulate and --engine-url for a real server.
simulated: true
simulator:
  prefillMsPerToken: 0.05
workload:
  kind: random-prefill
  requestLength: 2000
  numRequests: 50
