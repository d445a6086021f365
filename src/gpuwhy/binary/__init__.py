"""From files of device code to the asynchronous copies in each kernel."""
