"""A program's language and libraries, and the place of a finding, come from facts and not from display strings."""

from pathlib import Path

import pytest
from samples import NVPROF_TEXT
from written import Written

import gpuwhy
from gpuwhy.platforms.software import software_of
from gpuwhy.platforms.source_files import function_name
from gpuwhy.trace.call_stacks import Frame
from gpuwhy.trace.tables.frames import Language, Owner

PYTHON_LINE = Frame(Language.PYTHON, Owner.USER, "/project/sim.py", 7, "step")


def loop(kernel="step", gap=60, frames=(), annotation=None, program="solver"):
    """Short kernels with host code between them. A gap of 60 µs is dispatch in Python, and work in compiled code."""
    w = Written()
    for start in range(0, 200 * gap, gap):
        call = w.call("cudaLaunchKernel", (start, start + 5), **(w.called_from(*frames) if frames else {}))
        w.activity(call, (start + 7, start + 9), kernel)
        if annotation:
            w.range(annotation, (start + 6, start + gap - 1))
    return w.trace(program=program)


def first_finding(trace):
    return gpuwhy.report(trace).findings[0]


@pytest.mark.parametrize("kernel", ["cold::step", "heat::step", "void format::step<mat::x>()", "units::at::step"])
def test_a_namespace_that_ends_in_at_is_not_pytorch(kernel):
    """This was bug B1."""
    finding = first_finding(loop(kernel))
    assert (finding.kind, finding.advice) == ("host-bound", first_finding(loop()).advice)


@pytest.mark.parametrize("kernel", ["at::native::fill()", "void at::native::fill()", "void sort<at::Half>()"])
def test_aten_kernels_are_pytorch(kernel):
    finding = first_finding(loop(kernel))
    assert (finding.kind, "torch.compile" in finding.after) == ("launch-bound", True)


@pytest.mark.parametrize(
    ("program", "frames", "kind"),
    [
        ("python3", (), "launch-bound"),
        ("sim.py", (), "launch-bound"),
        ("sim", [PYTHON_LINE], "launch-bound"),
        ("sim", (), "host-bound"),
        ("pythonic_solver", (), "host-bound"),
    ],
)
def test_a_python_program_is_known_without_a_frameworks_kernels(program, frames, kind):
    """This was bug B2."""
    assert first_finding(loop(frames=frames, program=program)).kind == kind


def test_a_module_that_python_runs_is_known_by_its_command_also_once_saved():
    Path("log").write_text(NVPROF_TEXT.replace("./app 7", "/usr/bin/python3.12 -m sim"))
    gpuwhy.load("log").save("saved")
    trace = gpuwhy.load("saved")
    assert (trace.origin.program, software_of(trace).language) == ("sim", Language.PYTHON)


@pytest.mark.parametrize("annotation", [None, "DataLoader::next"])
def test_a_data_loader_in_cpp_gets_no_advice_for_pytorchs(annotation):
    """This was bug B3."""
    line = Frame(Language.NATIVE, Owner.USER, "/project/DataLoader.cpp", 42, "DataLoader::next()")
    finding = first_finding(loop(gap=1000, frames=[line], annotation=annotation))
    assert finding.where.startswith("the code before DataLoader.cpp:42 in next")
    assert (finding.kind, finding.after) == ("host-bound", first_finding(loop(gap=1000)).after)
    assert finding.facts["is_data_loader"] is False


def test_a_place_has_the_users_line_and_the_library_function_below_it():
    library = [Frame(Language.PYTHON, Owner.FRAMEWORK, "torch/x.py", 1, name) for name in ("inner", "backward")]
    main = PYTHON_LINE._replace(line=30, function="<module>")
    finding = first_finding(loop(gap=1000, frames=[*library, PYTHON_LINE, main], annotation="prepare"))
    assert finding.place == gpuwhy.Place(
        file="/project/sim.py",
        line=7,
        function="step",
        library_function="backward",
        source="sim.py:7 in step",
        relation="before",
        range="prepare",
    )
    assert finding.where == "the code before sim.py:7 in step, range prepare"


def test_the_page_names_lines_but_has_no_full_paths():
    page = loop(gap=1000, frames=[PYTHON_LINE])._repr_html_()
    assert ("sim.py:7 in step" in page, "/project" in page) == (True, False)


@pytest.mark.parametrize(
    ("demangled", "name"),
    [
        ("main", "main"),
        ("Solver::step(float const*, int) const", "step"),
        ("cuda::std::iterator_traits<It<int> >::value_type thrust::reduce<It<int> >(It<int>, It<int>)", "reduce"),
        ("unsigned long (anonymous namespace)::count<void (*)(int)>(int)", "count"),
        ("operator new(unsigned long)", "operator new"),
        ("main::{lambda(int)#1}::operator()(int) const", "a lambda"),
    ],
)
def test_a_native_function_is_named_without_its_types(demangled, name):
    assert function_name(Frame(Language.NATIVE, Owner.USER, function=demangled)) == name
