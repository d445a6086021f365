"""The timeline as one self-contained page. The scripts in assets/ only display what Python has worked out."""
