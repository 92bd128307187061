"""A name has one meaning."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for file in (*ROOT.glob("svmkit/**/*.py"), *ROOT.glob("plugins/**/*.py")):
        for name in re.findall(r"^ *class (\w+)[(:]", file.read_text(encoding="utf-8"), re.MULTILINE):
            files[name].append(file.relative_to(ROOT).as_posix())
    assert "Problem" in files
    assert {name: places for name, places in files.items() if len(places) > 1} == {}
