"""Other projects' data sets, and folders of problem files, as topogan data sets."""
