"""Published models, downloaded by name, each with a real task to do."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.signal
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from matplotlib.cbook import get_sample_data
from PIL import Image
from torch.utils._pytree import tree_leaves
from torch_mlir import ir

from e2e import decoding
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.runner.function import CompiledFunction

from .contest import EAGER, ONNX_RUNTIME

_TOKENS, _CACHE_LENGTH = 32, 256
PROMPT = "The fastest way to move data is"
_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_WHISPER, _MINILM = "openai/whisper-tiny", "Xenova/all-MiniLM-L6-v2"
# "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001
_SENTENCE = "A compiler can often remove a transpose by choosing another layout for the layers around it. "


@dataclass(frozen=True)
class Task:
    imported: Callable[[], ir.Module]
    """Raw IR."""
    run: Callable[[CompiledFunction], Any]
    original: str
    run_original: Callable[[], Any]
    judge: Callable[[Any, Any], tuple[bool, str]]
    """Whether a result is the original's, and what it is."""
    calls: int = 1
    """Times are of one of them."""


def same_text(tokenizer: Any, tokens: list[int], expected: list[int]) -> tuple[bool, str]:
    return tokens == expected, repr(tokenizer.decode(tokens, skip_special_tokens=True))


def _language_model(name: str, grows: bool) -> Task:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer(PROMPT).input_ids

    @cache
    def exported() -> Any:
        return decoding.with_static_cache(model, _CACHE_LENGTH)

    def imported() -> ir.Module:
        if grows:
            return import_model(model, torch.tensor([[1]]), cache=decoding.example_cache(model))
        return import_model(exported())

    step_of = decoding.growing_step if grows else decoding.static_step
    return Task(
        imported,
        lambda function: decoding.decode(step_of(function), prompt, _TOKENS),
        EAGER,
        lambda: decoding.decode(decoding.eager_step(model), prompt, _TOKENS),
        partial(same_text, tokenizer),
        len(prompt) + _TOKENS - 1,
    )


def _onnx_task(path: str, arguments: list[np.ndarray], judge: Callable[[Any, Any], tuple[bool, str]]) -> Task:
    """All its sizes stay dynamic."""
    call = onnx_runtime(path).at_full_speed(arguments, torch.get_num_threads())
    return Task(
        lambda: import_model(path),
        lambda f: f(*arguments)[0],
        ONNX_RUNTIME,
        lambda: call()[0],
        judge,
    )


def _voice_settings() -> dict[str, Any]:
    with open(hf_hub_download(_VOICE[0], f"{_VOICE[1]}.json"), encoding="utf-8") as file:
        return json.load(file)


def _piper() -> Task:
    def judge(waveform: np.ndarray, expected: np.ndarray) -> tuple[bool, str]:
        error = np.abs(waveform - expected).max() if waveform.shape == expected.shape else np.inf
        return error < 1e-3, f"{waveform.size:,} samples, within {error:.0e}"

    table = _voice_settings()["phoneme_id_map"]
    ids = [number for symbol in f"^_{'_'.join(PHONEMES)}_$" for number in table[symbol]]
    without_noise = np.float32([0, 1, 0])
    return _onnx_task(hf_hub_download(*_VOICE), [np.array([ids]), np.array([len(ids)]), without_noise], judge)


def speech(rate: int) -> np.ndarray:
    """What the piper voice says."""
    return scipy.signal.resample_poly(
        _piper().run_original().ravel(), rate, _voice_settings()["audio"]["sample_rate"]
    )


def photo() -> Image.Image:
    return Image.open(get_sample_data("grace_hopper.jpg"))


def _minilm(file: str, length: int, least_cosine: float) -> Task:
    def judge(states: np.ndarray, expected: np.ndarray) -> tuple[bool, str]:
        a, b = (values[0].mean(0) for values in (states, expected))
        cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
        return cosine > least_cosine, f"an embedding at a cosine of {cosine:.4f}"

    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=hf_hub_download(_MINILM, "tokenizer.json")
    )
    ids = np.array([tokenizer(_SENTENCE * length, truncation=True, max_length=length).input_ids])
    return _onnx_task(
        hf_hub_download(_MINILM, f"onnx/{file}"), [ids, np.ones_like(ids), np.zeros_like(ids)], judge
    )


class Whisper:
    """It hears what the piper voice says."""

    def __init__(self) -> None:
        self.encoder = transformers.WhisperModel.from_pretrained(_WHISPER, dtype=torch.float32).encoder
        processor = transformers.WhisperProcessor.from_pretrained(_WHISPER)
        rate = processor.feature_extractor.sampling_rate
        self.features = processor(speech(rate), sampling_rate=rate, return_tensors="pt").input_features
        self._tokenizer = processor.tokenizer
        start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
        self._prompt, self._count = self._tokenizer.convert_tokens_to_ids(start), 11
        self._decoder = transformers.WhisperForCausalLM.from_pretrained(_WHISPER, dtype=torch.float32)

    @torch.no_grad()
    def _encode(self) -> torch.Tensor:
        return self.encoder(self.features)[0]

    def _cache(self, encoded: torch.Tensor) -> Any:
        empty = transformers.EncoderDecoderCache(transformers.DynamicCache(), transformers.DynamicCache())
        return decoding.example_cache(self._decoder, encoder_outputs=(encoded,), cache=empty)

    def _transcribe(self, encoded: torch.Tensor, heard: Any) -> list[int]:
        """`heard` has the keys and values of `encoded`."""
        caches = transformers.EncoderDecoderCache(transformers.DynamicCache(), heard)
        step = decoding.eager_step(self._decoder, caches, encoder_outputs=(encoded,))
        return decoding.decode(step, self._prompt, self._count)

    def encoding(self) -> Task:
        def judge(*results: Any) -> tuple[bool, str]:
            states = map(torch.as_tensor, results)
            return same_text(
                self._tokenizer, *(self._transcribe(s, transformers.DynamicCache()) for s in states)
            )

        imported = partial(import_model, self.encoder, self.features)
        return Task(imported, lambda function: function(self.features.numpy())[0], EAGER, self._encode, judge)

    def transcribing(self) -> Task:
        encoded = self._encode()
        caches = self._cache(encoded)
        heard = caches.cross_attention_cache
        imported = partial(
            import_model, self._decoder, torch.tensor([[1]]), cache=caches, encoder_outputs=(encoded,)
        )

        def run(function: CompiledFunction) -> list[int]:
            fixed = [tensor.numpy() for tensor in tree_leaves((heard, encoded))]
            return decoding.decode(decoding.growing_step(function, *fixed), self._prompt, self._count)

        eager, judge = partial(self._transcribe, encoded, heard), partial(same_text, self._tokenizer)
        return Task(imported, run, EAGER, eager, judge, len(self._prompt) + self._count - 1)


def _resnet() -> Task:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = transform(photo())[None]
    labels = timm.data.ImageNetInfo()
    return Task(
        partial(import_model, model, pixels),
        lambda function: int(function(pixels)[0].argmax()),
        EAGER,
        torch.no_grad()(lambda: int(model(pixels).argmax())),
        lambda label, expected: (label == expected, labels.index_to_description(label)),
    )


_LANGUAGE_MODELS = {"distilgpt2": "distilbert/distilgpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
# A quantized model turns a difference in the last digit into one of a whole step.
_MINILMS = {"minilm": ("model.onnx", 0.9999), "minilm_int8": ("model_quantized.onnx", 0.99)}
LENGTHS = (20, 128)

TASKS: dict[str, Callable[[], Task]] = {
    **{
        f"{short}_{'growing' if grows else 'static'}": partial(_language_model, name, grows)
        for short, name in _LANGUAGE_MODELS.items()
        for grows in (False, True)
    },
    "whisper_encoder": lambda: Whisper().encoding(),
    "whisper_decoder": lambda: Whisper().transcribing(),
    "piper": _piper,
    **{
        f"{name}_{length}": partial(_minilm, file, length, cosine)
        for length in LENGTHS
        for name, (file, cosine) in _MINILMS.items()
    },
    "resnet18": _resnet,
}
