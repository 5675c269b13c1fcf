import pytest
import torch
import transformers

from torch_mlir_layout import compile


@pytest.mark.slow
def test_a_class_token_split_from_a_batch_of_one_passes_the_checks_of_bounds(capfd):
    config = transformers.CvtConfig(depth=[1, 2, 3], embed_dim=[8, 8, 12], num_heads=[1, 2, 3])
    compile(transformers.CvtModel(config).eval(), torch.randn(1, 3, 64, 64), "linalg-on-tensors", verify=True)
    assert "results match" in capfd.readouterr().err
