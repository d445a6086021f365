"""Each threshold says where it comes from, and has tests. `make test-thresholds` checks that those hold it."""

from check_thresholds import thresholds


def test_each_threshold_stands_under_a_comment_and_has_tests():
    def has_comment(threshold):
        return threshold.file.read_text("utf-8").splitlines()[threshold.line - 2].lstrip().startswith("#")

    assert [str(one) for one in thresholds() if not has_comment(one) or not one.tests.exists()] == []
