from dataclasses import replace

import numpy as np
import pytest
from written import Written

import gpuwhy
from gpuwhy.trace.tables.devices import Devices


@pytest.mark.parametrize(("capability", "could"), [(75, False), (80, True)])
def test_an_fp32_matrix_product_could_use_tensor_cores_from_ampere_on(capability, could):
    written = Written()
    written.kernel("sgemm_128x64_nn", 0, (7, 1000))
    trace = written.trace()
    trace = trace.with_tables(replace(trace[Devices], compute_capability=np.full(2, capability, np.int16)))
    (gain,) = gpuwhy.report(trace).kernel_gains
    assert gain.could_use_tensor_cores == could
