"""Files that people type, save and exchange: problems, designs, and other programs' data."""
