# bench-cli mix --config bench-configs/mix.yaml
# A small round mix on the built-in simulator. Add --no-simulate and --base-url for a real server.
simulated: true
endpoint:
  api: generate
workload:
  kind: mix
  numClients: 16
  roundRatios: [5, 3, 1, 1]
  meanNewTokensPerRound: [1000, 400, 350, 300]
  meanReturnTokensPerRound: [20, 20, 20, 20]
  meanInterRoundInterval: [0, 0.2, 0.2, 0.2]
load:
  durationSeconds: 2
