"""Lets a growing cache of the `transformers` library be an argument and a result, as its keys and values."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

import torch
from torch.export import Dim, ShapesCollection
from torch.utils import _pytree as pytree

Inputs = tuple[tuple[Any, ...], dict[str, Any]]

_registered_here: set[type] = set()


def caches_in(inputs: Inputs) -> list[Any]:
    """Afterwards, PyTorch takes each of them apart as it would a list."""
    library = sys.modules.get("transformers.cache_utils")
    if library is None:
        return []
    leaves = pytree.tree_leaves(inputs, lambda node: isinstance(node, library.Cache))
    caches = [leaf for leaf in leaves if isinstance(leaf, library.Cache)]
    if caches:
        _register(library)
    for leaf in pytree.tree_leaves(caches):
        if isinstance(leaf, library.Cache):
            raise TypeError(
                f"a {type(leaf).__name__} cannot be an argument; pass a DynamicCache, or make a static cache "
                "state with transformers' convert_and_export_with_cache"
            )
    return caches


def is_known_only_as_an_argument(value: Any) -> bool:
    return type(value) in _registered_here


def with_growing_caches(shapes: Any, model: torch.nn.Module, inputs: Inputs, caches: list[Any]) -> Any:
    """`dynamic_shapes`, in which the length of each cache that it does not name is dynamic."""
    if shapes is not None and type(shapes) is not dict:
        return shapes
    sizes = ShapesCollection()
    # What an encoder has given does not grow.
    stored = pytree.tree_leaves([getattr(cache, "self_attention_cache", cache) for cache in caches])
    lengths = {tensor.shape[-2] for tensor in stored if tensor.dim() > 1}
    if not lengths:
        return shapes
    if min(lengths) < 2:
        raise ValueError("the example of a cache needs two positions or more, or its length would be fixed")
    for tensor in stored:
        sizes[tensor] = {tensor.dim() - 2: Dim.DYNAMIC}
    for name, mask in _by_name(model, inputs).items():
        if name.endswith("attention_mask") and isinstance(mask, torch.Tensor):
            sizes[mask] = {mask.dim() - 1: Dim.AUTO}
    return {**sizes.dynamic_shapes(model, *inputs), **(shapes or {})}


def _by_name(model: torch.nn.Module, inputs: Inputs) -> Mapping[str, Any]:
    return dict(zip(inspect.signature(model.forward).parameters, inputs[0], strict=False)) | inputs[1]


def _register(library: Any) -> None:
    if library.DynamicCache not in pytree.SUPPORTED_NODES:
        from transformers.integrations.executorch import register_dynamic_cache_export_support

        register_dynamic_cache_export_support()
        _registered_here.add(library.DynamicCache)
    pair, names = library.EncoderDecoderCache, ("self_attention_cache", "cross_attention_cache")
    if pair not in pytree.SUPPORTED_NODES:
        pytree.register_pytree_node(
            pair,
            lambda cache: ([getattr(cache, name) for name in names], None),
            lambda parts, _: pair(*parts),
            serialized_type_name=f"{pair.__module__}.{pair.__name__}",
            flatten_with_keys_fn=lambda cache: (
                [(pytree.GetAttrKey(n), getattr(cache, n)) for n in names],
                None,
            ),
        )
        torch.fx._pytree.register_pytree_flatten_spec(
            pair, lambda cache, _: [getattr(cache, n) for n in names]
        )
        _registered_here.add(pair)
