"""Results for the tasks of a submitit job that can no longer write their own."""

import os
import pickle
import time
from contextlib import suppress

from topogan.errors import TopoganError
from topogan.files import replacing

KILL_SKEW = 3  # seconds between the kills of a job's tasks, when SLURM ends or requeues it


def write_missing_results(first_error: TopoganError | None = None) -> None:
    """Or the launcher would wait for them, and then report their absence and not its cause.

    Hydra reads only task 0's result. Give `first_error` if that task will write none.
    """
    if os.environ.get("SUBMITIT_EXECUTOR") != "slurm":
        return
    from submitit import JobEnvironment
    from submitit.core.utils import JobPaths

    job = JobEnvironment()
    results: dict[int, tuple] = dict.fromkeys(range(1, job.num_tasks), ("success", None))
    if first_error:
        time.sleep(KILL_SKEW)  # a requeued job has not failed
        results[0] = ("error", f"Error: {first_error}")
    for task, result in results.items():
        path = JobPaths(job.paths.folder, job.job_id, task).result_pickle
        if not path.exists():
            with suppress(TopoganError), replacing(path) as draft:  # the disk may be full
                draft.write_bytes(pickle.dumps(result))
