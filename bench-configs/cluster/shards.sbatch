#!/usr/bin/env bash
#SBATCH --job-name=turnpace
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=2
#SBATCH --time=00:30:00
#
# Runs one shard for each task, and then merges them. The arguments are a bench-cli command:
#   sbatch --ntasks=8 shards.sbatch direct --config plan.yaml -u http://gpu-01:8000
#
# Variables: BENCH_CLI (the program), RESULTS (a folder that every node can write), SEED, and
# LEAD_SECONDS (time for every shard to start, read its workload and check the server).
set -euo pipefail

if (($# == 0)); then
  echo "usage: sbatch shards.sbatch direct|mix|kv [flags]" >&2
  exit 2
fi
bench_cli=${BENCH_CLI:-bench-cli}
results=${RESULTS:-bench-results/slurm-$SLURM_JOB_ID}
seed=${SEED:-$((RANDOM * 32768 + RANDOM))}
start_at=$(date -u -d "+${LEAD_SECONDS:-30} seconds" +%FT%TZ)

# Shards that a former job left there would be merged as if they were this one's.
if compgen -G "$results/shard-*" >/dev/null; then
  echo "$results already holds shards. Set RESULTS to another folder." >&2
  exit 2
fi
mkdir -p "$results"

# The seed comes before the arguments, so that a --seed among them wins. A shard that ends early or
# badly must not stop the others: the merge judges them all.
srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0 --wait=0 --output="$results/log-%t.txt" \
  "$bench_cli" "$1" --seed "$seed" "${@:2}" --shard auto --start-at "$start_at" --output-dir "$results" ||
  echo "Not every shard passed. Their logs are in $results." >&2

"$bench_cli" merge "$results" --output-dir "$results/merged"
