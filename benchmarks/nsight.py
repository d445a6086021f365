"""Running Nsight Systems. One that leaves only .qdstrm files needs --importer, the path of QdstrmImporter."""

import argparse
import subprocess
from pathlib import Path


def parse_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nsys", default="nsys")
    parser.add_argument("--importer", default="QdstrmImporter")
    parser.add_argument("--only", choices=["record", "compare"], help="comparing needs no GPU")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    return arguments


def quietly(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)


def under_nsys(arguments, stem, command):
    options = ["-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node", "-f", "true"]
    return [arguments.nsys, "profile", *options, "-o", f"{stem}.nsys-rep", *command]


def profile(arguments, stem, command):
    """Returns what the program printed."""
    return quietly(*under_nsys(arguments, stem, command)).stdout


def exported(arguments, stem):
    if not Path(f"{stem}.nsys-rep").exists():
        quietly(arguments.importer, "-i", f"{stem}.qdstrm", "-o", f"{stem}.nsys-rep").check_returncode()
    if not Path(f"{stem}.sqlite").exists():
        quietly(
            arguments.nsys, "export", "--type", "sqlite", "-o", f"{stem}.sqlite", f"{stem}.nsys-rep"
        ).check_returncode()
    return f"{stem}.sqlite"
