import subprocess
import sys

import pytest

from torch_mlir_layout.opt import stock

# Two transposes that cancel, and a weight.
MODEL = """\
func.func @main(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32> {
  %0 = torch.aten.t %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor<[3,2],f32>
  %1 = torch.aten.relu %0 : !torch.vtensor<[3,2],f32> -> !torch.vtensor<[3,2],f32>
  %2 = torch.aten.t %1 : !torch.vtensor<[3,2],f32> -> !torch.vtensor<[2,3],f32>
  return %2 : !torch.vtensor<[2,3],f32>
}
func.func @weights() -> (!torch.vtensor<[2],f32>, !torch.vtensor<[3],si64>) {
  %0 = torch.vtensor.literal(dense_resource<w> : tensor<2xf32>) : !torch.vtensor<[2],f32> loc("w")
  %1 = torch.vtensor.literal(dense<[1, 2, 3]> : tensor<3xsi64>) : !torch.vtensor<[3],si64>
  return %0, %1 : !torch.vtensor<[2],f32>, !torch.vtensor<[3],si64>
}
{-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}
"""


class Tool:
    def __init__(self, *command):
        self.command = command

    def __call__(self, *words, input=b"", **options):
        options.setdefault("stdout", subprocess.PIPE)
        return subprocess.run([*self.command, *words], input=input, stderr=subprocess.PIPE, **options)

    def output(self, *words, **options):
        result = self(*words, **options)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout

    def refusal(self, *words, **options):
        """The one error that the command must fail with."""
        result = self(*words, **options)
        message = result.stderr.decode()
        assert result.returncode == 1, message
        assert message.count("error: ") == 1, message
        assert "Traceback" not in message
        assert not result.stdout
        return message


@pytest.fixture
def opt():
    return Tool(sys.executable, "-m", "torch_mlir_layout.opt")


@pytest.fixture
def stock_opt():
    return Tool(stock.EXECUTABLE)


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.mlir"
    path.write_text(MODEL)
    return path
