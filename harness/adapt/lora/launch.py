"""Running a training job here, or in several processes through torchrun, each of which runs this module."""

import gc
import os
import subprocess
import sys
from pathlib import Path

from harness.adapt.lora.job import JOB, Job
from harness.errors import UserError
from harness.models.local import weights
from harness.serial import utf8, write_whole

LOG, PROBLEM = "torchrun.log", "problem.txt"
_STDERR = 2


def launch(job: Job) -> None:
    import torch

    weights.release()  # makes room, and training then starts from freshly loaded weights
    if job.settings.processes > 1:
        _through_torchrun(job)
        return
    from harness.adapt.lora.training import train

    train(job, sys.stderr)
    gc.collect()
    torch.cuda.empty_cache()


def _through_torchrun(job: Job) -> None:
    job.save()
    log, problem = job.folder / LOG, job.folder / PROBLEM
    problem.unlink(missing_ok=True)
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={job.settings.processes}"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
        *("-m", __name__, str(job.folder)),
    ]
    # The processes are all on this machine, and its host name may not resolve.
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    with log.open("wb") as file:
        launcher = subprocess.Popen(command, stdout=_STDERR, stderr=file, env=loopback | dict(os.environ))
    try:
        status = launcher.wait()
    finally:
        launcher.terminate()  # torchrun then stops its processes
        launcher.wait()
        (job.folder / JOB).unlink(missing_ok=True)
    if status and problem.is_file():
        raise UserError(problem.read_text(encoding="utf-8"))
    if status:
        raise UserError(f"A training process failed: see {log}.\nThe same command goes on from the last checkpoint.")


def _work(folder: Path) -> None:
    import torch

    from harness.adapt.lora.training import train

    try:
        train(Job.load(folder), sys.stdout)
    except UserError as error:
        write_whole(folder / PROBLEM, utf8(str(error)))
        sys.exit(2)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # for quicker imports and exit, as in harness/__main__.py
    _work(Path(sys.argv[1]))
    gc.freeze()
