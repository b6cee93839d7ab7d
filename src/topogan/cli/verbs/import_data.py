"""topogan import"""

from pathlib import Path
from typing import Any

from topogan.cli.job import Job
from topogan.data.store import Dataset
from topogan.data.summary import Summary, summarise
from topogan.errors import InputError
from topogan.files import together, write_json
from topogan.formats.importers.discovery import hdf5_kind
from topogan.formats.importers.importing import bad_list, import_dataset
from topogan.formats.importers.sources import FORMATS
from topogan.plots.structures import save
from topogan.runs.ownership import require_no_run

_CHANGES = ("references", "drop", "validation", "test")
_OPTIONS = (*_CHANGES, "format", "skip_bad", "pair_forces", "check", "seed", "workers")


def run(job: Job) -> None:
    config = job.config
    source = Path(str(config["source"])).expanduser()
    if config["out"] is None and source.is_file() and hdf5_kind(source) == "topogan":
        if asked := [key for key in _CHANGES if config[key]]:
            raise InputError(f"{asked[0]} makes a new data set.\nName it with out=new.h5.")
        beside = job.out_folder() / source.name
        _show(summarise(Dataset(source), progress=True), beside)
        return
    out = Path(str(config["out"] or f"data/{source.resolve().stem}.h5")).expanduser()
    if job.number is not None:  # jobs of a sweep never share a file
        out = out.with_stem(f"{out.stem}-{job.number}")
    require_no_run(out.parent, "out")
    summary = import_dataset(source, out, **{key: config[key] for key in _OPTIONS})
    print("\n".join(_describe_import(summary.dataset.settings, out)))
    _show(summary, out)
    if summary.flaws["no_design"]:
        print("Training and evaluation need designs: import with references=true to get SIMP's.")
    elif {"train", "validation"} <= set(summary.dataset.counts):
        print(f"Train on it with: topogan train data=file data.path={out}")


def _describe_import(settings: dict[str, Any], out: Path) -> list[str]:
    reader, outcome = FORMATS[settings["format"]], settings["outcome"]
    lines = [f"Imported {reader.title} to {out}."]
    if outcome["compared"]:
        lines.append(
            f"Checked {outcome['compared']:,} against the source's {reader.evidence}: "
            f"the largest relative difference is {outcome['largest_difference']:.1e}."
        )
    if suited := outcome["beat_their_mirror_images"]:
        lines.append(f"Checked {suited:,} against their mirror images: none is far stiffer.")
    if settings.get("pair_forces"):
        count = outcome["forces_exchanged"]
        lines.append(f"Exchanged the two forces of {count:,}, whose designs were made that way.")
    skipped = [f"{n:,} bad {s}" for s in ("files", "samples") if (n := outcome[f"skipped_{s}"])]
    if skipped:
        lines.append(f"Skipped {' and '.join(skipped)}, named in {bad_list(out)}.")
    if outcome["dropped"]:
        lines.append(f"Dropped {outcome['dropped']:,} as {' or '.join(settings['drop'])}.")
    for split, count in outcome["carved"].items():
        lines.append(f"The source has no {split} split: took {count:,} from train.")
    return lines


def _show(summary: Summary, beside: Path) -> None:
    print(summary)
    record, picture = (beside.with_name(f"{beside.stem}.summary.{end}") for end in ("json", "png"))
    with together():
        write_json(record, summary.to_dict())
        if len(summary.dataset):
            save(summary.sheet(), picture)
    if len(summary.dataset):
        print(f"Wrote {record} and the contact sheet {picture}")
