"""Lets `python -m gpuwhy` run the command line."""

from gpuwhy.cli.main import main

main()
