# bench-cli direct --config bench-configs/closed-loop.yaml -u http://127.0.0.1:8000
# 32 users in five-turn chats, who read each reply for two seconds. Change --concurrency to find the server's knee.
workload:
  isl: 4000
  osl: 200
  numTurns: 5
  hitRate: 0.8
  sharedSystemPromptRatio: 0.5
load:
  concurrency: 32
  thinkTimeSeconds: 2
  durationSeconds: 120
