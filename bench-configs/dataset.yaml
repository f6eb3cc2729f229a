# One pass over a few support chats. Use your own file, or a name such as mt-bench, with --dataset.
# Add -u URL, or --simulate.
workload:
  dataset: samples/chats.jsonl
load:
  concurrency: 2
