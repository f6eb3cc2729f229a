profiles:
  - name: Latency
    dataset_name: Random
    dataset_input_tokens: 128
    dataset_output_tokens: 128
    request_rate: 1
    total_requests: 100

  - name: Throughput
    dataset_name: Random
    dataset_input_tokens: 1024
    dataset_output_tokens: 128
    request_rate: -1 # unlimited
    total_requests: 1000

  # For --engine turnpace --test-cases Chat: 32 users in five-turn conversations.
  - name: Chat
    load_type: concurrency
    request_rate: 32
    max_seconds: 120
    turnpace:
      workload: { isl: 4000, osl: 200, numTurns: 5, hitRate: 0.7 }
      load: { thinkTimeSeconds: 2 }
      slo: { ttft: 1000, tpot: 50 }
