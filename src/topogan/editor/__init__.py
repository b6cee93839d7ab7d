"""The studio: an editor for 2D problems, as a notebook widget and as a page."""
