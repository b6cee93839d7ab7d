"""MkDocs hooks that put the notebooks, which lie outside docs/, on the site as downloads."""

from pathlib import Path

from mkdocs.structure.files import File

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def on_files(files, config):
    for path in NOTEBOOKS.glob("*.ipynb"):
        files.append(File.generated(config, f"notebooks/{path.name}", abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    return markdown.replace("](../notebooks/", "](notebooks/")
