"""Parameters, peak memory and time of the recipes' first training step, on 140 × 50 in float32.

    python benchmarks/bench_published.py [overrides, such as batch_size=64]

Each recipe runs in a new process, to isolate its peak memory. The largest needs about 9 GiB.
"""

import resource
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

RECIPES = {
    "topologygan": ["experiment=topologygan"],
    "quickto": ["experiment=quickto"],
    "topologygan_published": ["experiment=topologygan_published", "batch_size=2"],
    "quickto_published": ["experiment=quickto_published", "batch_size=2"],
    "convnext_large": ["experiment=quickto_published", "generator=convnext_large", "batch_size=2"],
}
COMMON = [
    "data={train:64,validation:1,test:0}",
    "+data.simp.steps=1",  # any designs will do
    "trainer={max_steps:1,accelerator:cpu,precision:32-true}",
    "logger=csv",
    "callbacks=none",
    "+callbacks.measure._target_=__main__.measure",
]


def measure():
    """A callback that prints the figures and exits before a checkpoint is written."""
    from lightning.pytorch.callbacks import LambdaCallback

    started = []

    def report(trainer, gan, outputs, batches, index):
        seconds = time.process_time() - started[0]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gibibytes = peak / 2 ** (30 if sys.platform == "darwin" else 20)
        counts = [sum(p.numel() for p in getattr(gan, n).parameters()) for n in gan.networks]
        batch = len(batches.generator[0].inputs)
        print(f"\n{counts[0]:,} | {sum(counts[1:]):,} | {batch} | {gibibytes:.1f} | {seconds:.1f}")
        sys.exit()

    return LambdaCallback(
        on_train_batch_start=lambda *_: started.append(time.process_time()),
        on_train_batch_end=report,
    )


def main(overrides):
    print("| Recipe | Generator | Critic | Batch | Peak GiB | CPU seconds |\n" + "|---" * 6 + "|")
    with TemporaryDirectory() as folder:
        for name, own in RECIPES.items():
            command = [sys.executable, __file__, "--one", *COMMON, *own, *overrides]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{name} failed with status {done.returncode}:\n{done.stderr}")
            print(f"| {name} | {done.stdout.splitlines()[-1]} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        import topogan as tg

        tg.train(*sys.argv[2:])
    else:
        main(sys.argv[1:])
