#!/usr/bin/env bash
# Run a command beside a two-node SLURM: local_slurm.sh DIRECTORY COMMAND...
# It needs root. It has its own network, with only loopback, and its processes end with it. Its GPUs are plain files.
set -euo pipefail
if [ "$$" != 1 ]; then
  exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
directory=$(realpath "$1") host=$(hostname -s)
shift
ip link set lo up
ip address add 127.0.0.2/32 dev lo # without a second address, getaddrinfo's AI_ADDRCONFIG finds no IPv4
mkdir -p "$directory"/{state,spool-node{1,2}}
touch "$directory"/gpu{0,1}

mungekey --create --keyfile "$directory/munge.key"
munged --force --socket "$directory/munge" --key-file "$directory/munge.key" --pid-file "$directory/munge.pid" \
  --log-file "$directory/munge.log" --seed-file "$directory/munge.seed" 2>/dev/null

mount --bind "$directory" /etc/slurm # seen only in here; the executor would drop SLURM_CONF from its jobs
echo "Name=gpu File=$directory/gpu[0-1]" >"$directory/gres.conf"
cat >"$directory/slurm.conf" <<END
ClusterName=tests
SlurmctldHost=$host(127.0.0.1)
AuthInfo=socket=$directory/munge
StateSaveLocation=$directory/state
# A socket path has at most 108 bytes, so this one goes through the mount point.
SlurmdSpoolDir=/etc/slurm/spool-%n
SlurmctldPidFile=$directory/slurmctld.pid
SlurmdPidFile=$directory/slurmd-%n.pid
SlurmctldLogFile=$directory/slurmctld.log
SlurmdLogFile=$directory/slurmd-%n.log
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName=DEFAULT CPUs=2 RealMemory=64000 Gres=gpu:2
NodeName=node1 NodeHostname=$host NodeAddr=127.0.0.1 Port=6821
NodeName=node2 NodeHostname=$host NodeAddr=127.0.0.1 Port=6822
PartitionName=all Nodes=ALL Default=YES
PartitionName=gpu Nodes=ALL
END

# There is no accounting database, so a mock lists the account "mine". The options of each submission are recorded.
mkdir "$directory/bin"
printf '#!/bin/sh\necho mine\n' >"$directory/bin/sacctmgr"
printf '#!/bin/sh\necho $* >>"%s"\nexec %s "$@"\n' "$directory/submissions.txt" "$(command -v sbatch)" >"$directory/bin/sbatch"
chmod +x "$directory"/bin/*
PATH=$directory/bin:$PATH

slurmctld
slurmd -N node1
slurmd -N node2
for _ in $(seq 100); do
  [ "$(sinfo --noheader --partition all --format %t 2>/dev/null)" = idle ] && break
  sleep 0.2
done
status=0
"$@" || status=$?
scontrol --oneliner show jobs >"$directory/jobs.txt"
exit "$status"
