# warpmill run config.yaml --profile slurm
# Each job asks for the memory, time and GPUs that its plan needs. Copy this directory to add your site's settings.
executor: slurm
jobs: 100 # in the queue at once
cores: 8 # for each job that computes
retries: 3 # a job that is killed resumes from its checkpoints, with twice the memory and time
latency-wait: 60
show-failed-logs: true
default-resources:
  mem_mb: 4000
  runtime: 30
  # slurm_account: mine
  # slurm_partition: gpu
