"""Changed weights as a PEFT adapter with a model card, which the usual libraries load."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.adapt.remedy import Outcome
from harness.models.local import architecture, weights
from harness.models.local.model import LocalModel

if TYPE_CHECKING:
    from harness.models.local.edits import Factors

_USAGE = """\
This folder is a LoRA adapter. Run `pip install peft transformers`, and in this folder:

```python
from peft import PeftModel
from transformers import {kind}, AutoTokenizer

base, revision = {base!r}, {revision!r}
tokenizer = AutoTokenizer.from_pretrained(base, revision=revision)
model = PeftModel.from_pretrained({kind}.from_pretrained(base, revision=revision, dtype={dtype!r}), ".")
```

Prompt it as you would the base model, without the meanings. The base model's licence applies.
"""


def as_adapter(outcome: Outcome, model: LocalModel) -> Outcome:
    """Adds the card for an adapter that lies in the remedy's `deploy_folder`."""
    base, kind = model.weights.checkpoint, architecture.auto_class(weights.pretrained("AutoConfig", model.weights))
    usage = _USAGE.format(kind=kind, base=base.location, revision=base.commit, dtype=model.weights.dtype)
    on_the_hub = {"base_model": base.location} if base.commit else {}
    return replace(outcome, usage=usage, card={"library_name": "peft", "tags": ["lora"]} | on_the_hub)


def write_as_adapter(folder: Path, factors: "Factors", model: LocalModel) -> None:
    """An edit adds a product of two thin matrices to a weight, which is just what a LoRA adapter does."""
    from peft import LoraConfig
    from safetensors.torch import save_file

    from harness.models.local.edits import is_transposed, pairs, up_and_down

    changes = list(pairs(factors))
    tensors: dict[str, Any] = {}
    layer = weights.skeleton(model.weights).get_submodule(changes[0][0])
    for module, left, right in changes:
        up, down = up_and_down(layer, left, right)
        tensors |= {f"{module}.lora_A.weight": down.T, f"{module}.lora_B.weight": up}
    named = {f"base_model.model.{name}": tensor.cpu().contiguous() for name, tensor in tensors.items()}
    save_file(named, folder / "adapter_model.safetensors", {"format": "pt"})
    base, rank = model.weights.checkpoint, changes[0][1].shape[1]
    LoraConfig(
        task_type="CAUSAL_LM",
        base_model_name_or_path=base.location,
        revision=base.commit,
        r=rank,
        lora_alpha=rank,
        target_modules=[module for module, _, _ in changes],
        fan_in_fan_out=is_transposed(layer),
    ).save_pretrained(str(folder))
