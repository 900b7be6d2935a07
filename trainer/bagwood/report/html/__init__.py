"""The report as a web page: its templates, its words, and how it is saved."""
