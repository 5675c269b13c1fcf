"""Published models as a service has them: built once with dynamic sizes, and raced against ONNX Runtime."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch.export import Dim

from torch_mlir_layout import build, export
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.verification.comparison import magnified_rounding

from .published_models import PHONEMES, PROMPT, photo, same_text, speech

FILES = Path("build/published")
_QUESTION = "How many people live in Berlin?"
_PASSAGES = (
    "Berlin is well known for its museums.",
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    "New York City is famous for the Metropolitan Museum of Art.",
)
_TO_TRANSLATE = "translate English to German: The house is wonderful, and the garden behind it is very large."
_KOKORO, _SMOLLM2 = "onnx-community/Kokoro-82M-v1.0-ONNX", "HuggingFaceTB/SmolLM2-135M-Instruct"
_FREE, _MOST_TOKENS = Dim.DYNAMIC, 48


@dataclass(frozen=True)
class Job:
    build: Callable[[int], Any]
    """It takes the number of threads."""
    peer: Callable[[int], Any]
    """The same for ONNX Runtime. It is called in the same way."""
    run: Callable[[Any], Any]
    expected: Callable[[], Any]
    judge: Callable[[Any, Any], tuple[bool, str]]
    least_speed: float = 0.9


def _session(path: Path | str, threads: int) -> Callable[..., Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options)
    names = [value.name for value in session.get_inputs()]

    def call(*arguments: Any, **keywords: Any) -> Any:
        inputs = dict(zip(names, arguments, strict=False)) | keywords
        return session.run(None, {name: np.asarray(x) for name, x in inputs.items()})

    return call


def _exported(name: str, model: torch.nn.Module, inputs: Mapping[str, Any], shapes: Any, threads: int) -> Any:
    if not (path := FILES / f"{name}.onnx").exists():
        FILES.mkdir(parents=True, exist_ok=True)
        torch.onnx.export(model, (), path, kwargs=dict(inputs), dynamic_shapes=shapes, verbose=False)
    return _session(path, threads)


def _one_call(
    name: str, model: Any, example: Mapping[str, Any], shapes: Any, inputs: Mapping[str, Any], judge: Any
) -> Job:
    """The model is built for `example`, and runs on `inputs`, which have other sizes."""
    return Job(
        lambda threads: build(model, threads=threads, dynamic_shapes=shapes, **example),
        partial(_exported, name, model, example, shapes),
        lambda function: function(**inputs),
        torch.no_grad()(lambda: [x.numpy() for x in model(**inputs).values()]),
        judge,
    )


def _reranker() -> Job:
    def judge(results: Any, expected: Any) -> tuple[bool, str]:
        scores = ", ".join(f"{score:.2f}" for score in results[0].ravel())
        return np.allclose(results[0], expected[0], atol=1e-3), f"the scores {scores}"

    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    tokenize = partial(transformers.AutoTokenizer.from_pretrained(name), padding=True, return_tensors="pt")
    example, inputs = tokenize(["a b", "c"], ["d", "e"]), tokenize([_QUESTION] * 3, list(_PASSAGES))
    shapes = {key: {0: _FREE, 1: Dim("length", max=512)} for key in example}
    return _one_call("reranker", model, example, shapes, inputs, judge)


def _wav2vec2() -> Job:
    def judge(*both: Any) -> tuple[bool, str]:
        text, expected = (processor.decode(results[0][0].argmax(-1)) for results in both)
        return text == expected, repr(text)

    name = "facebook/wav2vec2-base-960h"
    model, processor = (
        transformers.AutoModelForCTC.from_pretrained(name),
        transformers.AutoProcessor.from_pretrained(name),
    )
    inputs = processor(speech(16000), sampling_rate=16000, return_tensors="pt")
    example = {"input_values": inputs["input_values"][:, :16000].clone()}
    return _one_call("wav2vec2", model, example, {"input_values": {1: _FREE}}, inputs, judge)


def _normalized_photo(height: int, width: int) -> torch.Tensor:
    pixels = torch.from_numpy(np.array(photo().resize((width, height)))).permute(2, 0, 1)[None] / 255
    return ((pixels - 0.45) / 0.225).contiguous()


def _detr() -> Job:
    def judge(results: Any, expected: Any) -> tuple[bool, str]:
        scores = torch.tensor(results[0][0]).softmax(-1)[:, :-1]
        found = [model.config.id2label[int(row.argmax())] for row in scores if row.max() > 0.9]
        is_same = np.allclose(results[0], expected[0], atol=1e-2) and np.allclose(
            results[1], expected[1], atol=1e-3
        )
        return is_same, f"boxes of {', '.join(found)}"

    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    example, inputs = ({"pixel_values": _normalized_photo(*size)} for size in ((256, 320), (600, 512)))
    return _one_call("detr", model, example, {"pixel_values": {2: _FREE, 3: _FREE}}, inputs, judge)


def _dinov2() -> Job:
    def judge(results: Any, expected: Any) -> tuple[bool, str]:
        error = np.abs(np.asarray(results[0]) - expected[0]).max()
        return error < 1e-3, f"features within {error:.0e}"

    def compiled(threads: int) -> Any:
        options = {"threads": threads, "fallback": False, "cache_dir": None, "freeze_weights": True}
        function = torch.no_grad()(torch.compile(model, backend="torch_mlir_layout", options=options))
        function(pixel_values=pixels[:1].clone())
        function(pixel_values=pixels)
        return function

    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    pixels = torch.cat([one := _normalized_photo(224, 224), one.flip(3)])
    inputs = {"pixel_values": pixels}
    job = _one_call("dinov2", model, inputs, {"pixel_values": {0: _FREE}}, inputs, judge)
    return Job(compiled, job.peer, job.run, job.expected, judge)


def _kokoro() -> Job:
    def judge(results: Any, expected: Any) -> tuple[bool, str]:
        # The model reads phases of sounds that are only rounding, so no two runtimes give one waveform.
        others = (
            _session(path, 1)(**inputs | {"style": inputs["style"] * (1 + x)})[0] for x in (1e-5, -1e-5)
        )
        is_same = magnified_rounding(results[0], expected[0], others) is not None
        return is_same, f"{results[0].size:,} samples, as near as a nudge of the style leaves them"

    path = hf_hub_download(_KOKORO, "onnx/model.onnx")
    table = json.loads(Path(hf_hub_download(_KOKORO, "tokenizer.json")).read_bytes())["model"]["vocab"]
    inputs = {
        "input_ids": np.array([[0, *(table[symbol] for symbol in PHONEMES), 0]]),
        "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.float32([1]),
    }
    return Job(
        lambda threads: build(path, threads=threads),
        partial(_session, path),
        lambda function: function(**inputs),
        lambda: _session(path, 1)(**inputs),
        judge,
    )


def _t5() -> Job:
    def peer(threads: int) -> dict[str, Any]:
        for part, (_, _, keywords) in parts.items():
            if not (path := FILES / f"t5_{part}.onnx").exists():
                # ONNX's exporter fails on the strides of fused attention.
                plain = type(model).from_pretrained(model.name_or_path, attn_implementation="eager")
                torch.onnx.export(export(plain, fold_permutes=False, **keywords), f=path, verbose=False)
        return {part: _session(FILES / f"t5_{part}.onnx", threads) for part in parts}

    def run(functions: Mapping[str, Any]) -> list[int]:
        scores, *cache, encoded = functions["start"](ids.numpy(), np.array([[0]]))
        tokens = [0]
        while (token := int(scores.argmax())) != tokenizer.eos_token_id and len(tokens) < _MOST_TOKENS:
            scores, *cache, _ = functions["step"](np.array([[token]]), encoded, *cache)
            tokens.append(token)
        return tokens

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    ids, example = (tokenizer(text, return_tensors="pt").input_ids for text in (_TO_TRANSLATE, "An example."))
    with torch.no_grad():
        seen = model(input_ids=example, decoder_input_ids=torch.tensor([[0, 1, 2]]))
    empty = transformers.EncoderDecoderCache(transformers.DynamicCache(), transformers.DynamicCache())
    token = {"decoder_input_ids": torch.tensor([[0]])}
    parts = {
        "start": (
            model,
            (),
            {"input_ids": example, **token, "cache": empty, "dynamic_shapes": {"input_ids": {1: _FREE}}},
        ),
        "step": (
            model,
            (),
            {**token, "encoder_outputs": (seen.encoder_last_hidden_state,), "cache": seen.cache},
        ),
    }
    return Job(
        lambda threads: build(parts, threads=threads),
        peer,
        run,
        lambda: model.generate(ids, max_length=_MOST_TOKENS)[0, :-1].tolist(),
        partial(same_text, tokenizer),
    )


def _in_four_bits() -> Job:
    """ONNX Runtime's own builder makes the file."""

    def run(step: Any, empty: np.ndarray = np.zeros((1, 3, 0, 64), np.float32)) -> list[int]:  # noqa: B008
        tokens, cache = list(prompt), [empty] * 60
        while len(tokens) < len(prompt) + _MOST_TOKENS:
            new = np.array([tokens[cache[0].shape[2] :]])
            scores, *cache = step(new, np.ones((1, len(tokens)), np.int64), *cache)
            tokens.append(int(scores[0, -1].argmax()))
        return tokens[len(prompt) :]

    tokenizer = transformers.AutoTokenizer.from_pretrained(_SMOLLM2)
    prompt = tokenizer(PROMPT).input_ids
    if not (path := FILES / "smollm2" / "model.onnx").exists():
        words = (
            f"-m onnxruntime_genai.models.builder -m {_SMOLLM2} -p int4 -e cpu --extra_options hf_token=false"
        )
        subprocess.run([sys.executable, *words.split(), "-o", path.parent, "-c", FILES / "cache"], check=True)
    # At full speed, ONNX Runtime rounds each activation to a byte.
    exact = onnx_runtime(str(path))
    return Job(
        lambda threads: build(path, threads=threads),
        partial(_session, path),
        run,
        lambda: run(lambda *arguments: exact.run(*arguments).results),
        partial(same_text, tokenizer),
        least_speed=1,
    )


JOBS: dict[str, Callable[[], Job]] = {
    "reranker": _reranker,
    "t5": _t5,
    "wav2vec2": _wav2vec2,
    "kokoro": _kokoro,
    "detr": _detr,
    "dinov2": _dinov2,
    "smollm2_4_bits": _in_four_bits,
}
