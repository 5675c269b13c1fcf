import subprocess
import sysconfig
from pathlib import Path


def test_lit_suite(tmp_path):
    lit = Path(sysconfig.get_path("scripts")) / "lit"
    suite = Path(__file__).parent / "lit"
    command = [lit, "--succinct", "--verbose", f"--param=scratch={tmp_path}", suite]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
