"""The points of the roofline, and the kernels that belong to each."""

import pytest
from written_models import IMAGES, UNNAMED, Model, network, tensor

import gpuwhy
from gpuwhy.analysis import Analysis
from gpuwhy.answers.timeline.host_gaps import NO_GAPS
from gpuwhy.answers.timeline.side_views import side_views


def kernel_views(trace):
    return side_views(Analysis(trace), None, NO_GAPS).kernels


def test_a_conversion_counts_for_the_precision_of_the_convolution_that_it_serves():
    trace = network()
    views = kernel_views(trace)
    listed = next(group for group in gpuwhy.list_kernels(trace).groups if "convolution" in group.name)
    (point,) = (point for point in views.points if point.work.name == listed.name)
    assert (point.math, point.work) == ("tf32", listed)
    assert point.flops_per_ns == pytest.approx(listed.needed_flops / listed.shaped_ns)
    assert (views.point == views.points.index(point)).sum() == listed.runs


def test_what_only_moves_data_has_a_row_and_no_point():
    model = Model()
    model.operator("copy_", [tensor(1000, 1000)] * 2, "direct_copy_kernel_cuda", 50)
    views = kernel_views(model.finish())
    assert (views.points, views.point.tolist(), views.group.tolist()) == ((), [-1], [0])


def test_a_gpu_whose_peaks_are_not_known_has_rows_and_no_points():
    views = kernel_views(network(IMAGES, UNNAMED))
    assert views.listing.groups
    assert not views.points
