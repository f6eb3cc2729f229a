# bench-cli direct --config bench-configs/no-cache.yaml -u http://127.0.0.1:8000
# Long prompts that share nothing, and short replies: what prefill costs when no prefix cache can help.
workload:
  isl: 8000
  osl: 16
  hitRate: 0
load:
  concurrency: 4
  numSessions: 200
