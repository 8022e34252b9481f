#!/usr/bin/env bash
# One part of a sweep in each task. Submit it from the environment that has frequencyct:
#   sbatch --partition=gpu sweep.sbatch experiment=paper --data DIR --out OUT
#SBATCH --job-name=frequencyct
#SBATCH --array=0-15
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=1
#SBATCH --time=24:00:00
#SBATCH --requeue

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
exec frequencyct sweep --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "$@"
