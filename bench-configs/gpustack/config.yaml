# Two engines for one model. Each run is deployed, measured with every test case, and scaled down.
model: Qwen/Qwen3-8B
source: huggingface
health_check:
  timeout: 1800
test_cases: [Latency, Throughput]
runs:
  - name: vllm
    backend: vLLM
    backend_parameters: [--max-model-len=16384]
  - name: sglang
    backend: SGLang
    backend_parameters: [--context-length=16384]
