"""An edit to any file that compiled code depends on takes effect, although the code is cached."""

import subprocess
import sys

FILES = {
    "__init__.py": "",
    "constants.py": "STEP = 1\n",
    "inner.py": """
from gpumdr.jit import inlined
from toy.constants import STEP

@inlined
def advance(x):
    return x + STEP
""",
    "outer.py": """
from gpumdr.jit import compiled
from toy import (
    inner,
)

@compiled
def run(x):
    return inner.advance(x)
""",
    "unrelated.py": "",
}


def test_edits_in_other_files_recompile(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    for name, text in FILES.items():
        (package / name).write_text(text)

    def value_and_cache_hits():
        code = "from toy.outer import run; print(run(10), len(run.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True).split()

    assert value_and_cache_hits() == ["11", "0"]
    (package / "unrelated.py").write_text("STEP = 7\n")
    assert value_and_cache_hits() == ["11", "1"]
    (package / "constants.py").write_text("STEP = 2\n")
    assert value_and_cache_hits() == ["12", "0"]
    (package / "inner.py").write_text(FILES["inner.py"].replace("+", "-"))
    assert value_and_cache_hits() == ["8", "0"]
    assert len(list(package.glob("__pycache__/outer.*.nbc"))) == 1
