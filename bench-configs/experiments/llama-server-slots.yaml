# bench-cli sweep --config bench-configs/experiments/llama-server-slots.yaml
# Starts llama-server once for each number of slots. Put your model's path in place of model.gguf.
server:
  command: [llama-server, -m, model.gguf, --host, 127.0.0.1, --port, "{port}", -c, 32768, -np, "{slots}"]
  settings:
    slots: [1, 4]
workload:
  isl: 1000
  osl: 100
  numTurns: 4
load:
  concurrency: [1, 4, 8]
  durationSeconds: 60
