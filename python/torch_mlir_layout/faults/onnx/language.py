"""The ops that ONNX Runtime has of its own for language models. Halves are computed in float32."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..aten.arithmetic import widened
from ..fault import CannotRepair

_LARGE_EPSILON, _SMALL_EPSILON = 1e-5, 1e-12


def _unpacked(packed: Tensor, bits: int) -> Tensor:
    """The numbers in each byte, lowest first, along the last dim."""
    if packed.dtype != torch.uint8 or bits not in (2, 4, 8):
        raise CannotRepair(f"its weights have {bits} bits in {packed.dtype}, and not 2, 4 or 8 in uint8")
    # Floats hold these exactly, and every output has their arithmetic.
    shifted = packed[..., None].float() * torch.tensor([0.5**shift for shift in range(0, 8, bits)])
    return (shifted.floor() - (shifted * 0.5**bits).floor() * 2**bits).flatten(-2)


def _dequantized(blocks: Tensor, scales: Tensor, zero_points: Tensor | None, bits: int) -> Tensor:
    """The last two dims of `blocks` are the blocks and their entries. The result has them as one."""
    zeros: Tensor | int = 2 ** (bits - 1)
    if zero_points is not None:
        zeros = zero_points.float() if zero_points.is_floating_point() else _unpacked(zero_points, bits)
        zeros = zeros[..., : blocks.shape[-2], None]
    return ((blocks - zeros) * widened(scales)[..., None]).flatten(-2)


def matmul_n_bits(
    x: Tensor,
    weight: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Tensor:
    """`accuracy_level` only allows `x` to be rounded, which is left to the back end."""
    if groups is not None:
        raise CannotRepair("its `g_idx` reorders the blocks")
    blocks = _unpacked(weight.reshape(N, -1, block_size * bits // 8), bits)
    zero_points = None if zero_points is None else zero_points.reshape(N, -1)
    product = widened(x) @ _dequantized(blocks, scales.reshape(N, -1), zero_points, bits)[:, :K].T
    return (product if bias is None else product + bias).to(x.dtype)


def gather_blocks(
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    if table.dim() != 2 or (gather_axis % 2, quantize_axis % 2) != (0, 1):
        raise CannotRepair("it gathers something else than the rows of a matrix, with blocks along those")
    rows = _unpacked(table[indices], bits)
    width = rows.shape[-1]
    blocks = (F.pad(rows, (0, -width % block_size)) if width % block_size else rows).unflatten(
        -1, (-1, block_size)
    )
    zero_points = None if zero_points is None else zero_points[indices]
    return _dequantized(blocks, scales[indices], zero_points, bits)[..., :width].to(scales.dtype)


def rms_norm(
    x: Tensor, weight: Tensor, *, axis: int = -1, epsilon: float = _LARGE_EPSILON, stash_type: int = 1
) -> list[Tensor]:
    if stash_type != 1:
        raise CannotRepair("its `stash_type` is not float32")
    wide = widened(x)
    factor = ((wide * wide).mean(list(range(axis % x.dim(), x.dim())), True) + epsilon).rsqrt()
    return [(wide * factor * weight).to(weight.dtype), factor.float()]


def skip_norm(
    x: Tensor, skip: Tensor, weight: Tensor, *rest: Tensor | None, name: str, epsilon: float = _SMALL_EPSILON
) -> list[Tensor]:
    """The norm of a sum, its mean, its factor, and the sum."""
    is_centred = "Simplified" not in name
    shift, bias = (*[None] * (not is_centred), *rest, None, None)[:2]
    total = widened(x) + skip if bias is None else widened(x) + skip + bias
    mean = total.mean(-1, True) if is_centred else torch.zeros_like(total[..., :1])
    normal, factor = rms_norm(total - mean if is_centred else total, widened(weight), epsilon=epsilon)
    return [
        (normal if shift is None else normal + shift).to(x.dtype),
        mean.float(),
        factor,
        total.to(x.dtype),
    ]


def gelu(x: Tensor, bias: Tensor | None = None, *, name: str, alpha: float = 1.702) -> Tensor:
    wide = widened(x) if bias is None else widened(x) + bias
    if "Quick" in name:
        return (wide * (alpha * wide).sigmoid()).to(x.dtype)
    return F.gelu(wide, approximate="tanh" if "Fast" in name else "none").to(x.dtype)


def _rotated(heads: Tensor, cos: Tensor, sin: Tensor, is_interleaved: int) -> Tensor:
    """`heads` is [batch, position, head, entry], and the angles are [..., position, pair]."""
    width, pair = 2 * cos.shape[-1], -1 if is_interleaved else -2
    pairs = heads[..., :width].unflatten(-1, (-1, 2) if is_interleaved else (2, -1))
    cos, sin = (angles[..., None, :].unsqueeze(pair) for angles in (cos, sin))
    signs = torch.tensor([-1.0, 1.0] if is_interleaved else [[-1.0], [1.0]])
    turned = (pairs * cos + pairs.flip(pair) * (sin * signs)).flatten(-2)
    return turned if width == heads.shape[-1] else torch.cat([turned, heads[..., width:]], -1)


def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    if scale != 1:
        raise CannotRepair("it has a `scale`")
    if x.dim() == 4:
        heads = x.transpose(1, 2)
    else:
        heads = x.unflatten(-1, (num_heads, -1) if num_heads else (-1, 2 * cos.shape[-1]))
    if positions.dim() < 2:  # It is that of the first token.
        positions = positions.reshape(1, 1) + torch.arange(heads.shape[1])
    pairs = (rotary_embedding_dim or heads.shape[-1]) // 2
    # ONNX Runtime refuses a narrower table, and reads a wider one as if its rows were shorter.
    if isinstance(pairs, int) and isinstance(cos.shape[-1], int) and cos.shape[-1] != pairs:
        raise CannotRepair(f"its tables have {cos.shape[-1]} angles for {pairs} pairs of entries")
    cos, sin = (F.embedding(positions, table)[..., :pairs] for table in (cos, sin))
    turned = _rotated(widened(heads), cos, sin, interleaved).to(x.dtype)
    return turned.transpose(1, 2) if x.dim() == 4 else turned.flatten(2)


def grouped_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor | None,
    total_length: Tensor,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    positions: Tensor | None = None,
    bias: Tensor | None = None,
    sinks: Tensor | None = None,
    *more: Tensor | None,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0,
    local_window_size: int = -1,
    softcap: float = 0,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = -1,
) -> list[Tensor]:
    """Without `last_positions` an earlier op has checked the lengths, and `total_length` is its cache."""
    if more or sinks is not None or smooth_softmax == 1:
        raise CannotRepair("it has sinks, a smooth softmax, norms or a quantized cache")
    if local_window_size == 0:
        raise CannotRepair("its `local_window_size` of 0 hides every position")
    if key is None or value is None:
        counts = [num_heads, kv_num_heads, kv_num_heads]
        q, k, v = query.unflatten(-1, (sum(counts), -1)).split(counts, 2)
    else:
        q, k, v = (
            x.unflatten(-1, (n, -1))
            for x, n in ((query, num_heads), (key, kv_num_heads), (value, kv_num_heads))
        )
    length, past = query.shape[1], 0 if past_key is None else past_key.shape[2]
    _require_no_padding(last_positions, total_length, past + length)
    places = past + torch.arange(length)
    if do_rotary and cos is not None and sin is not None:
        if positions is None:
            torch.ops.aten._assert_scalar(
                past + length <= cos.shape[0], "there are more positions than angles"
            )
            cos, sin = (table.narrow(0, past, length) for table in (cos, sin))
        else:
            # With an empty cache, all rows count on from the very first entry.
            positions = torch.where(places == torch.arange(length), positions[0, 0] + places, positions)
            cos, sin = (F.embedding(positions, table) for table in (cos, sin))
        q, k = (_rotated(widened(x), cos, sin, rotary_interleaved).to(x.dtype) for x in (q, k))
    keys, values = (
        new.transpose(1, 2) if old is None else torch.cat([old, new.transpose(1, 2)], 2)
        for old, new in ((past_key, k), (past_value, v))
    )
    # The heads that share their keys are further rows of one matmul.
    batch, group, width = query.shape[0], num_heads // kv_num_heads, q.shape[-1]
    rows = widened(q).unflatten(2, (kv_num_heads, group)).transpose(1, 2).flatten(2, 3)
    scores = (rows @ widened(keys).mT).unflatten(2, (length, group)) * (scale or width**-0.5)
    scores = softcap * (scores / softcap).tanh() if softcap > 0 else scores
    if bias is not None:
        heads = bias.expand(-1, num_heads, -1, -1).unflatten(1, (kv_num_heads, group))
        scores = scores + heads.transpose(2, 3)
    ages = places[:, None, None] - torch.arange(past + length)
    is_hidden = (ages < 0) | (ages >= local_window_size) if local_window_size >= 0 else ages < 0
    mixed = scores.masked_fill(is_hidden, -math.inf).softmax(-1).flatten(2, 3) @ widened(values)
    result = mixed.unflatten(2, (length, group)).transpose(1, 2).reshape(batch, length, num_heads * width)
    return [result.to(query.dtype), keys, values]


def _require_no_padding(last_positions: Tensor | None, total_length: Tensor, total: int) -> None:
    message = "GroupQueryAttention takes no padding: the mask must be ones, for the cache and the tokens"
    if last_positions is None:
        torch.ops.aten._assert_scalar(total_length.shape[2] == total, message)
    else:
        wrong = ((last_positions.reshape(-1) + 1 != total) | (total_length.reshape(-1) != total)).long().sum()
        torch.ops.aten._assert_scalar(wrong.item() == 0, message)
