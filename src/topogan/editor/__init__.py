"""The studio: an editor for 2D problems, as a notebook widget and as a page."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")  # the front end
