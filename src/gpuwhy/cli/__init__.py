"""The command line, with one module for each verb. A verb imports the analysis only when run, so --help is quick."""
