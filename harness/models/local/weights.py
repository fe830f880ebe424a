"""Finding and loading networks, and keeping them in memory from one run of a sweep to the next."""

import gc
import logging
import os
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import paths
from harness.errors import UserError, require_extra
from harness.invocation import current
from harness.models.local import architecture
from harness.serial import digest, file_sha256

# Larger files are told apart by size and time, since hashing them would take as long as loading them.
HASHED_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Checkpoint:
    location: str  # a folder, or an id on the Hugging Face Hub
    commit: str | None
    version: str


def locate(name: str, revision: str | None, marker: str, setting: str) -> Checkpoint:
    """`marker` is a file that every such checkpoint has; `setting` is the key to name in a message."""
    folder = paths.user_path(name)
    if folder.is_dir():
        if not (folder / marker).is_file():
            raise UserError(f"{setting}={name}: that folder has no {marker}. Name the folder that holds it.")
        return Checkpoint(str(folder), None, _folder_version(folder))
    if name.startswith((".", "~", os.sep)) or name.count("/") > 1 or folder.exists():
        raise UserError(f"{setting}={name}: there is no such folder.")
    commit = _hub_commit(name, revision, marker, setting)
    return Checkpoint(name, commit, commit)


def _folder_version(folder: Path) -> str:
    files = []
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            stat = path.stat()
            small = stat.st_size <= HASHED_BYTES
            files.append((path.name, file_sha256(path) if small else (stat.st_size, stat.st_mtime_ns)))
    return digest(files)


def _hub_commit(name: str, revision: str | None, marker: str, setting: str) -> str:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        # The copy on disk comes first: it needs no network, and a run does not change under its user.
        path = try_to_load_from_cache(name, marker, revision=revision)
        if not isinstance(path, str):
            path = hf_hub_download(name, marker, revision=revision)
    except errors.GatedRepoError as error:
        raise UserError(
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then set HF_TOKEN to a token of that account."
        ) from error
    except (OSError, ValueError, errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
        raise UserError(
            f"{setting}={name} is not a folder here, and could not be fetched from the Hugging Face Hub "
            f"({type(error).__name__}).\nCheck the spelling, the revision and the network. "
            "A private or gated model needs HF_TOKEN; without a network, name a folder that holds the model."
        ) from error
    return Path(path).parent.name


@dataclass(frozen=True)
class Weights:
    checkpoint: Checkpoint
    adapter: Checkpoint | None
    device: str
    device_map: str | None
    dtype: str
    bits: int | None
    trust_remote_code: bool
    # The command's networks in memory. They are named here because a model's own threads belong to no command.
    resident: dict["Weights", "_Loaded"] = field(default_factory=lambda: current().resident, compare=False, repr=False)

    @property
    def in_own_int8(self) -> bool:
        """Any other quantisation is left to bitsandbytes."""
        from harness.models.local import int8

        return self.bits == 8 and self.device == "cpu" and not self.device_map and int8.available()


@dataclass
class _Loaded:
    network: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def network(weights: Weights) -> Any:
    loaded = weights.resident.setdefault(weights, _Loaded())
    if loaded.network is None:
        loaded.network = load(weights)
    return loaded.network


def turn(weights: Weights) -> threading.Lock:
    """Held for each batch: models that share a network run in threads of their own, and may differ in edits."""
    return weights.resident.setdefault(weights, _Loaded()).lock


def resident() -> list[Weights]:
    return list(current().resident)


def release(keep: Collection[Weights] = ()) -> None:
    unwanted = [weights for weights in resident() if weights not in keep]
    for weights in unwanted:
        del current().resident[weights]
    if unwanted:
        import torch

        gc.collect()
        torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    signs = ("out of memory", "can't allocate memory")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def best_dtype(device: str) -> str:
    """Half precision is slower on a CPU, and lets batch layout move the results."""
    if not device.startswith("cuda"):
        return "float32"
    import torch

    if not torch.cuda.is_available():
        raise UserError(f"model.device={device}: torch finds no CUDA GPU here. Leave model.device out.")
    return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"


def pretrained(auto_class: str, weights: Weights, **options: Any) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    # Once imported, as PEFT does for any adapter, it asks users of some CPUs to trust a kernel from the Hub.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    if hasattr(transformers.logging, "set_tqdm_hook"):
        transformers.logging.set_tqdm_hook(_bar_that_clears)
    with _explained(weights.checkpoint):
        return getattr(transformers, auto_class).from_pretrained(
            weights.checkpoint.location,
            revision=weights.checkpoint.commit,
            trust_remote_code=weights.trust_remote_code,
            **options,
        )


def _bar_that_clears(bar: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return bar(*arguments, **{**options, "leave": False, "disable": None})


def skeleton(weights: Weights) -> Any:
    """The network's modules without their weights, by which a remedy can be refused before anything is loaded."""
    import torch
    import transformers

    config = pretrained("AutoConfig", weights)
    with _explained(weights.checkpoint), torch.device("meta"):
        kind = getattr(transformers, architecture.auto_class(config))
        return kind.from_config(config, trust_remote_code=weights.trust_remote_code)


def load(weights: Weights, training: bool = False) -> Any:
    """A new copy that nothing else shares, which training may change."""
    import torch

    from harness.models.local import edits, int8, prefix_tree
    from harness.models.local.products import speed_up

    precision = f"{weights.bits} bits" if weights.bits else weights.dtype
    print(f"Loading {weights.checkpoint.location} ({precision}, {weights.device})", file=sys.stderr)
    if weights.device.startswith("cuda") or weights.device_map:
        # cuDNN's attention builds a plan for each new shape, and nearly every pass here has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    config = pretrained("AutoConfig", weights)
    quantisation = {} if weights.in_own_int8 else _quantisation(weights)
    if architecture.quantisation(config) == "mxfp4" and (training or weights.adapter):
        from transformers import Mxfp4Config

        # gpt-oss's packed experts take neither a gradient nor an adapter.
        quantisation = {"quantization_config": Mxfp4Config(dequantize=True)}
    text_only = weights.adapter is not None and _is_for_text_alone(weights.adapter)
    loaded, report = pretrained(
        architecture.auto_class(config, text_only),
        weights,
        dtype=getattr(torch, weights.dtype),
        device_map=weights.device_map or weights.device,
        output_loading_info=True,
        **quantisation,
    )
    used = {*architecture.language_modules(loaded).values(), loaded.get_output_embeddings()}
    unused = {path for path, module in loaded.named_modules() if module not in used}
    if missing := sorted(key for key in report["missing_keys"] if key.rpartition(".")[0] not in unused):
        raise UserError(
            f"{weights.checkpoint.location} lacks weights that a language model needs, such as {missing[0]}. "
            "They would be random. Name a checkpoint that was saved with its language-model head."
        )
    if weights.adapter:
        loaded = _with_adapter(loaded, weights.adapter, weights.checkpoint)
    if weights.in_own_int8:
        prefix_tree.supports(loaded.eval())  # its trial comes first, since rounding would blur it
        loaded.signature = edits.signature_of(loaded)  # so that edits made in 8 bits fit the full weights too
        int8.quantise(loaded)
    speed_up(loaded)
    return loaded.eval()


def _is_for_text_alone(adapter: Checkpoint) -> bool:
    """Whether the adapter names its layers as a language model does that has no image encoder beside it."""
    from peft import load_peft_weights

    with _explained(adapter):
        names = load_peft_weights(adapter.location, device="cpu", revision=adapter.commit)
    return any(name.startswith("base_model.model.model.layers.") for name in names)


def _with_adapter(base: Any, adapter: Checkpoint, checkpoint: Checkpoint) -> Any:
    from peft import PeftModel
    from peft.tuners.lora import ParamWrapper

    with _explained(adapter):
        adapted = PeftModel.from_pretrained(base, adapter.location, revision=adapter.commit)
    if not any(weight.any() for name, weight in adapted.named_parameters() if "lora_" in name and "_B" in name):
        raise UserError(
            f"The adapter {adapter.location} would change nothing: it is untrained, is not LoRA, "
            f"or was not made for {checkpoint.location}."
        )
    for module in adapted.modules():
        # PEFT would swap new weights into the experts on every pass, which is slow and unsafe in two threads.
        if isinstance(module, ParamWrapper) and not module.get_param().is_meta:
            module.merge()
    return adapted.get_base_model()  # the adapter's layers stay in place


def _quantisation(weights: Weights) -> dict[str, Any]:
    if weights.bits is None:
        return {}
    require_extra("quantize", "model.bits")
    from transformers import BitsAndBytesConfig

    four_bits = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": weights.dtype}
    return {"quantization_config": BitsAndBytesConfig(**(four_bits if weights.bits == 4 else {"load_in_8bit": True}))}


@contextmanager
def _explained(checkpoint: Checkpoint) -> Iterator[None]:
    import torch
    from safetensors import SafetensorError

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(
            f"{checkpoint.location} does not fit in memory. Spread it out with model.device_map=auto."
        ) from error
    except (OSError, ValueError, RuntimeError, ImportError, AssertionError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise UserError(
                f"{checkpoint.location} comes with code of its own, which is not run unless you ask. "
                "If you trust it, add model.trust_remote_code=true."
            ) from error
        cause = " ".join(str(error).split())[:400]
        raise UserError(f"Could not load {checkpoint.location}: {cause}") from error
