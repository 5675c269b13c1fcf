# ruff: noqa: F821  (lit provides `config` and `lit_config`)
import os
import subprocess
import sysconfig
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
scripts = Path(sysconfig.get_path("scripts"))
bin_dir = subprocess.check_output([scripts / "torch-layout", "bin-dir"], text=True).rstrip("\n")

config.name = "torch-mlir-layout"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = lit_config.params.get("scratch", str(here.parents[1] / "build" / "lit"))

# The whole environment, so that a sanitizer's preload and options reach the tests.
config.environment.update(os.environ)
config.environment["PATH"] = os.pathsep.join([bin_dir, str(scripts), os.environ["PATH"]])
