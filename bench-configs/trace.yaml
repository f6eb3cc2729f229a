# A short Mooncake trace on its own timestamps, at twice its speed. Use your own file with --trace.
# Add -u URL, or --simulate.
workload:
  trace: samples/trace.jsonl
  speed: 2
