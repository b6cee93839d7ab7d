"""What a sweep asks of SLURM: the script that sbatch gets, and whether each job fits in it."""

from typing import Any

from omegaconf import DictConfig, OmegaConf

from topogan.errors import InputError, warn

_SITE_KEYS = ("partition", "gpu_partition", "account", "qos")  # those that our launchers read


def uses_slurm(hydra: Any) -> bool:
    return hydra.launcher["_target_"].endswith("SlurmLauncher")


def sbatch_script(launcher: DictConfig, jobs: int) -> str:
    """The script that submitit writes for that many jobs. It has no public way to show it."""
    from submitit import SlurmExecutor

    class Anywhere(SlurmExecutor):
        @classmethod
        def affinity(cls) -> int:
            return 1  # as if this machine had srun

    settings: Any = OmegaConf.to_container(launcher, resolve=True)
    executor = Anywhere(settings.pop("submitit_folder"))
    del settings["_target_"], settings["max_num_timeout"]
    given = {key: value for key, value in settings.items() if value is not None}
    executor.update_parameters(**executor._convert_parameters(given))
    if jobs > 1:
        executor.parameters["map_count"] = jobs
    return executor._make_submission_file_text(executor._submitit_command_str, "")


def require_room(sweep: DictConfig, job: DictConfig) -> None:
    """All jobs of a sweep share one request, which a swept key cannot change."""
    asked, needed = sweep.hydra.launcher, job.hydra.launcher
    too_few_gpus = (needed.gpus_per_node or 0) > (asked.gpus_per_node or 0)
    other_tasks = asked.tasks_per_node not in (1, needed.tasks_per_node)
    if needed.nodes != asked.nodes or too_few_gpus or other_tasks:
        raise InputError(
            f"the job needs {needed.nodes} × {needed.tasks_per_node} devices, but every job of "
            f"this sweep gets {asked.nodes} × {asked.tasks_per_node}.\n"
            "Start a sweep for each value of trainer.num_nodes and trainer.devices."
        )


def warn_of_unread_site_keys(config: DictConfig) -> None:
    for key in config.get("local") or ():
        if key not in _SITE_KEYS and f"local.{key}" not in str(config):
            warn(f"nothing reads the key local.{key}. The launchers read {', '.join(_SITE_KEYS)}.")
