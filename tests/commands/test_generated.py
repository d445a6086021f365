"""Files that are generated from the code are up to date. `make generated` writes them again."""

from generate import generated_files


def test_generated_files_are_up_to_date():
    assert [path.name for path, content in generated_files().items() if path.read_text("utf-8") != content] == []
