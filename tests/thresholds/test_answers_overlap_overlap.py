import pytest
from written import OTHER_FREE, Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction


@pytest.mark.parametrize(("exposed", "reasons"), [(40, []), (60, ["issue_order"])])
def test_a_copy_that_is_all_but_hidden_gets_no_reason(exposed, reasons):
    written = Written()
    written.copy("cudaMemcpyAsync", (0, 5), (10, 1010), Direction.UPLOAD)
    written.kernel("compute", 3 + exposed, (10 + exposed, 2000), OTHER_FREE)
    result = gpuwhy.overlap(written.trace())
    assert result.exposed_copy_ns == exposed * 1000
    assert [exposure.reason for exposure in result.exposures] == reasons
