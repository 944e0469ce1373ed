"""cluster=slurm against a real Slurm, in a network namespace that holds nothing but loopback."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from signal import SIGKILL

import pytest
from cluster.driver import STACK, TINY, Command, counts, logs, results, runs, wait_for, with_moody_model

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
JobRequeue=0
MaxArraySize=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8192
PartitionName=low Nodes=ALL PriorityTier=1 Default=YES State=DOWN
PartitionName=high Nodes=ALL PriorityTier=2
"""
SLURM = ["cluster=slurm", "cluster.gpus=0", "cluster.cpus=1", "cluster.memory_gb=2", "cluster.workers=3"]


class Slurm:
    def __init__(self, prefix):
        self.prefix = prefix

    def __call__(self, *command):
        return subprocess.run([*self.prefix, *command], capture_output=True, text=True).stdout

    def queue(self):
        rows = self("squeue", "--noheader", "--array", "--partition=low", "--format=%i %T").splitlines()
        return dict(row.split() for row in rows)

    def start_requeued_jobs(self):
        """They would wait two minutes. A node refuses a job in the very second in which it ended it."""
        time.sleep(3)
        for job, state in self.queue().items():
            if state == "PENDING":
                self("scontrol", "update", f"JobId={job}", "StartTime=now")


@pytest.fixture
def slurm(tmp_path_factory):
    programs = ["munged", "slurmctld", "slurmd", "sbatch", "unshare", "nsenter", "ip"]
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"Slurm cannot start here without {', '.join(missing)}")
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, host=socket.gethostname().split(".")[0]))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "munge.key").chmod(0o600)
    with ExitStack() as processes:

        def start(*command, **streams):
            streams = streams or {"stderr": processes.enter_context((folder / "daemons.log").open("a"))}
            process = processes.enter_context(subprocess.Popen(command, cwd=folder, **streams))
            processes.callback(process.terminate)
            return process

        script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec cat"
        holder = start("unshare", "--net", "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if os.getuid() or not holder.stdout.readline():
            pytest.skip("Slurm cannot start here: it needs root and a network namespace")
        prefix = ["nsenter", f"--target={holder.pid}", "--net", "env", f"SLURM_CONF={folder}/slurm.conf"]
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        start(*prefix, "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, 30)
        start(*prefix, "slurmctld", "-D")
        start(*prefix, "slurmd", "-D")
        slurm = Slurm(prefix)
        wait_for(lambda: "idle" in slurm("sinfo"), 60)
        yield slurm
        slurm("scancel", "--me")
        wait_for(lambda: not slurm("squeue", "--noheader"), 60)


def own_config(folder, *moods):
    """Three cohorts, one more than an array may hold, of a model that a YAML file describes."""
    with_moody_model(folder, *moods)
    (folder / "conf/model").mkdir(parents=True)
    (folder / "conf/model/own.yaml").write_text(
        "defaults: [sda, _self_]\nmodule: moody.Moody\ndepth: 1\nbatch_size: 10\ninit_gain: 8\n"
        "pretrain_lr: 0.02\npretrain_epochs: 400\nepochs: 8\nlr: 0.05\n"
    )
    return ["train", "-m", "--config-dir", "conf", *TINY, "model=own", "model.width=10,11,12", "seed=0,1"]


@pytest.mark.slow
def test_a_grid_survives_its_submitter_a_time_out_a_preemption_and_an_edit(tmp_path, slurm):
    folder, unbroken = tmp_path / "on slurm", tmp_path / "unbroken"
    grid = [*own_config(folder, "slow"), *SLURM]

    def status():
        return counts(Command(folder, "status", prefix=slurm.prefix).succeeds().output)

    submitter = Command(folder, *grid, prefix=slurm.prefix)
    wait_for(lambda: "Submitted 6 trials" in submitter.output or submitter.code is not None)
    assert submitter.send(SIGKILL).wait().code == -SIGKILL, submitter.output
    queued = slurm.queue()
    assert list(queued.values()) == ["PENDING"] * 2
    assert status() == {"queued": 6}
    again = Command(folder, *grid, prefix=slurm.prefix)
    wait_for(lambda: "waiting for them" in again.output)
    assert slurm.queue() == queued
    settings = folder / "conf/model/own.yaml"
    settings.write_text(settings.read_text().replace("lr: 0.05", "lr: 0.5"))

    slurm("scontrol", "update", "PartitionName=low", "State=UP")
    wait_for(lambda: len(list(folder.glob("training-*"))) == 2)
    assert status() == {"running": 4, "queued": 2}
    slurm("sbatch", "--partition=high", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: set(slurm.queue().values()) != {"RUNNING"})
    (spared,) = [job for job, state in slurm.queue().items() if state == "RUNNING"]
    slurm("scancel", "--signal=USR2", spared)  # what Slurm sends shortly before the time limit
    wait_for(lambda: list(slurm.queue().values()) == ["PENDING"] * 2)
    assert len(re.findall("saved after epoch", logs(folder))) == 2

    (folder / "slow").unlink()
    slurm.start_requeued_jobs()
    assert "6 trials: 6 finished" in again.succeeds().output
    assert "Submitted" not in again.output
    assert logs(folder).count("from its checkpoint") == 2
    Command(unbroken, *own_config(unbroken)).succeeds()
    assert results(folder) == results(unbroken)
    assert runs(folder) == runs(unbroken)


def test_refused_and_cancelled_jobs_are_reported_and_the_next_command_submits_them(tmp_path, slurm):
    grid = ["train", *with_moody_model(tmp_path, "slow"), "model.width=9", *SLURM, "tracking=none"]
    grid = [word.replace("pretrain_epochs=4", "pretrain_epochs=400") for word in grid]
    refused = Command(tmp_path, *grid, "cluster.partition=nowhere", prefix=slurm.prefix).wait()
    assert refused.code != 0
    assert "invalid partition" in refused.output
    assert len(refused.output.splitlines()) == 3

    slurm("scontrol", "update", "PartitionName=low", "State=UP")
    waiting = Command(tmp_path, *grid, prefix=slurm.prefix)
    wait_for(lambda: "pretrain1" in logs(tmp_path))
    slurm("scancel", re.search(r"`scancel (\d+)`", waiting.output)[1])
    assert waiting.wait().code == 1
    assert "cancelled" in waiting.output
    assert slurm.queue() == {}

    again = Command(tmp_path, *grid, prefix=slurm.prefix)
    wait_for(lambda: "Submitted 1 trial" in again.output)


def test_tiny_trials_are_one_job_which_is_cancelled_if_it_still_waits_when_the_budget_ends(tmp_path, slurm):
    grid = ["train", "-m", *TINY, "model=mlp", "model.width=9,10,11,12", "seed=0,1", "tracking=none"]
    command = Command(tmp_path, *grid, *SLURM[:-1], "budget=1s", prefix=slurm.prefix).wait()
    assert command.code == 75
    assert "Stopped for the budget. Left: 8 trials" in command.output
    assert [path.name for path in tmp_path.glob("runs/jobs/slurm-*/[0-9]*")] == ["0"]
    assert slurm.queue() == {}


def test_a_launch_that_does_not_wait_is_picked_up_by_status_report_and_the_searchs_next_round(
    tmp_path, slurm
):
    search = ["train", "-m", *TINY, *STACK, "model.width=9", "model.lr=interval(0.02,0.1)", "search.trials=4"]
    search += ["search.per_round=2", *SLURM, "cluster.workers=1", "cluster.wait=false"]

    def run(*arguments):
        return Command(tmp_path, *arguments, prefix=slurm.prefix).succeeds().output

    assert "Submitted 2 trials" in run(*search)
    assert "Submitted" not in run(*search)
    assert list(slurm.queue().values()) == ["PENDING"]
    assert counts(run("status")) == {"queued": 2, "missing": 2}
    slurm("scontrol", "update", "PartitionName=low", "State=UP")
    wait_for(lambda: not slurm.queue())
    assert counts(run("status")) == {"finished": 2, "missing": 2}
    assert "Submitted 2 trials" in run(*search)
    wait_for(lambda: not slurm.queue())
    assert counts(run("status")) == {"finished": 4}
    Command(tmp_path, "report", prefix=slurm.prefix).succeeds()
    assert len((tmp_path / "runs/report/tables/train/settings.csv").read_text().splitlines()) == 1 + 4
    assert [status for _, status in runs(tmp_path)] == ["FINISHED"] * 4
