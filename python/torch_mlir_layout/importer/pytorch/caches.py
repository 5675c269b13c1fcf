"""Lets a growing cache of the `transformers` library be an argument and a result, as its keys and values."""

import copy
import importlib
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
        register_caches()
    for leaf in pytree.tree_leaves(caches):
        if isinstance(leaf, library.Cache):
            raise TypeError(
                f"a {type(leaf).__name__} cannot be an argument; pass a DynamicCache, or make a static cache "
                "state with transformers' convert_and_export_with_cache"
            )
    return caches


def without_sliding_caches(inputs: Inputs) -> Inputs:
    """A layer that drops old positions counts them in Python, which a compiled function cannot.

    So each keeps them all. The model's mask still hides those outside its window.
    """
    library = sys.modules.get("transformers.cache_utils")
    if library is None:
        return inputs

    def whole_layer(layer: Any) -> Any:
        if type(layer) is not library.DynamicSlidingWindowLayer:
            return layer
        if layer.is_initialized and layer.cumulative_length > layer.keys.shape[-2]:
            raise ValueError(
                f"the example of a cache must be shorter than its window of {layer.sliding_window}"
            )
        whole = library.DynamicLayer()
        if layer.is_initialized:
            whole.update(layer.keys, layer.values)
        return whole

    def whole_cache(value: Any) -> Any:
        if type(value) is library.DynamicCache:
            value = copy.copy(value)
            value.layers = list(map(whole_layer, value.layers))
        return value

    args, kwargs = inputs
    return tuple(map(whole_cache, args)), {name: whole_cache(value) for name, value in kwargs.items()}


def flattened_results(results: Any, takes_a_cache: bool) -> tuple[list[Any], pytree.TreeSpec]:
    """A cache that no call can take stays whole, even if another model has had us register its class."""
    return pytree.tree_flatten(results, lambda node: not takes_a_cache and type(node) in _registered_here)


def with_growing_caches(shapes: Any, model: torch.nn.Module, inputs: Inputs, caches: list[Any]) -> Any:
    """`dynamic_shapes`, in which the length of each cache that it does not name is dynamic."""
    if shapes is not None and type(shapes) is not dict:
        return shapes
    sizes = ShapesCollection()
    stored = pytree.tree_leaves([getattr(cache, "self_attention_cache", cache) for cache in caches])
    lengths = {tensor.shape[-2] for tensor in stored if tensor.dim() > 1}
    if lengths and min(lengths) < 2:
        raise ValueError("the example of a cache needs two positions or more, or its length would be fixed")
    for tensor in stored if lengths else ():
        sizes[tensor] = {tensor.dim() - 2: Dim.DYNAMIC}
    # What an encoder has given does not grow, but may be of another length for the next text.
    encoded = [getattr(cache, "cross_attention_cache", ()) for cache in caches]
    for name, value in _by_name(model, inputs).items() if lengths else ():
        if name.endswith("attention_mask") and isinstance(value, torch.Tensor):
            sizes[value] = {value.dim() - 1: Dim.AUTO}
        elif name in ("encoder_outputs", "encoder_hidden_states"):
            encoded.append(value)
    for tensor in pytree.tree_leaves(encoded):
        if isinstance(tensor, torch.Tensor) and tensor.dim() > 2:
            sizes[tensor] = {tensor.dim() - 2: Dim.AUTO}
    return {**sizes.dynamic_shapes(model, *inputs), **(shapes or {})}


def _by_name(model: torch.nn.Module, inputs: Inputs) -> Mapping[str, Any]:
    return dict(zip(inspect.signature(model.forward).parameters, inputs[0], strict=False)) | inputs[1]


def register_caches() -> None:
    library = importlib.import_module("transformers.cache_utils")
    if library.DynamicCache not in pytree.SUPPORTED_NODES:
        from transformers.integrations.executorch import register_dynamic_cache_export_support

        register_dynamic_cache_export_support()
        _registered_here.add(library.DynamicCache)
    pair, names = library.EncoderDecoderCache, ("self_attention_cache", "cross_attention_cache")
    if pair not in pytree.SUPPORTED_NODES:
        pytree.register_pytree_node(
            pair,
            lambda cache: ([getattr(cache, name) for name in names], list(names)),
            lambda parts, _: pair(*parts),
            serialized_type_name=f"{pair.__module__}.{pair.__name__}",
            flatten_with_keys_fn=lambda cache: (
                [(pytree.GetAttrKey(n), getattr(cache, n)) for n in names],
                list(names),
            ),
        )
        torch.fx._pytree.register_pytree_flatten_spec(
            pair, lambda cache, _: [getattr(cache, n) for n in names]
        )
        _registered_here.add(pair)
