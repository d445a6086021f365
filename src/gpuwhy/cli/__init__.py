"""One module per verb. They import the analysis only when run, so that --help is quick."""
