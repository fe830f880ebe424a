"""Training one adapter with trl and peft, in this process or as one of torchrun's."""

import gc
import json
import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from time import monotonic
from typing import Any, TextIO

import torch
from datasets import Dataset
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from tqdm import tqdm
from transformers import PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from harness.adapt.lora.batches import Batch, Layout, answer_logits, encoder_decoder, packed, padded
from harness.adapt.lora.job import (
    ADAPTER,
    CHECKPOINT,
    PROBLEM,
    Job,
    Progress,
    damaged,
    progress_from,
    record_of,
)
from harness.adapt.lora.targets import with_adapter
from harness.adapt.lora.teacher import Teacher
from harness.errors import UserError, require
from harness.models.local import architecture, prefix_tree, products, weights
from harness.models.local.model import LocalModel
from harness.progress import progress as progress_bar
from harness.serial import seeded, utf8, write_whole
from harness.settings import instantiate

_MOMENTS = ("exp_avg", "exp_avg_sq")

# The setting was renamed in transformers 5.23.
_CHECKPOINTING = (
    "activation_checkpointing" if hasattr(SFTConfig, "activation_checkpointing") else "gradient_checkpointing"
)


def order(rows: int, length: int, seed: int) -> list[int]:
    """One shuffled epoch after another. It depends on nothing else, so a resumed training sees the same batches."""
    epochs = (seeded(seed, "epoch", epoch).sample(range(rows), rows) for epoch in count())
    return list(islice(chain.from_iterable(epochs), length))


def save_checkpoint(path: Path, parameters: dict[str, Any], optimizer: Any, progress: Progress) -> None:
    tensors = {}
    for name, parameter in parameters.items():
        tensors[name] = parameter.detach().cpu()
        tensors |= {f"{name}/{key}": value.cpu() for key, value in optimizer.state.get(parameter, {}).items()}
    write_whole(path, save(tensors, {"progress": json.dumps(record_of(progress))}))


def load_checkpoint(path: Path, parameters: dict[str, Any], optimizer: Any) -> Progress:
    """Restores the parameters and the optimiser, if there is a checkpoint."""
    if not path.is_file():
        return Progress([], 0.0)
    try:
        with safe_open(path, "pt") as file, torch.no_grad():
            progress, saved, state = progress_from(file.metadata()["progress"], path), set(file.keys()), {}
            for number, (name, parameter) in enumerate(parameters.items()):
                parameter.copy_(file.get_tensor(name))
                if f"{name}/step" in saved:  # not so for a parameter that has had no gradient yet
                    state[number] = {key: file.get_tensor(f"{name}/{key}") for key in ("step", *_MOMENTS)}
    except (SafetensorError, KeyError, TypeError) as error:
        raise UserError(damaged(path)) from error
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return progress


class Trainer(SFTTrainer):  # type: ignore[misc]
    """One loss for every layout and architecture. trl's own takes only padded batches, and not Llama 4's."""

    def __init__(self, job: Job, teacher: Teacher, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._job, self._teacher = job, teacher
        self.model_accepts_loss_kwargs = True  # so that each step's loss is the mean over all its answer tokens

    def compute_loss(self, model: Any, inputs: Batch, num_items_in_batch: Any = None, **options: Any) -> Any:
        job, rows = self._job, inputs["rows"].tolist()
        logits = answer_logits(model, inputs, self.model.config.is_encoder_decoder)
        by_row = zip(rows, logits.split([len(job.rows[row][1]) for row in rows]), strict=True)
        losses = [self._losses(row, own) for row, own in by_row]
        # Both counts cover all processes, whose gradients are then averaged.
        if job.distils:  # rows weigh the same, or a one-letter answer would hardly count
            total, count = torch.stack([own.mean() for own in losses]).sum(), job.settings.batch_size
        else:
            total, count = torch.cat(losses).sum(), num_items_in_batch
        return total.to(self.args.device) * self.accelerator.num_processes / count

    def _losses(self, row: int, logits: torch.Tensor) -> torch.Tensor:
        if self._job.teacher_prompts[row]:
            return self._teacher.divergence(row, logits)
        answer = torch.tensor(self._job.rows[row][1], device=logits.device)
        return torch.nn.functional.cross_entropy(logits, answer, reduction="none")


class Steps(TrainerCallback):  # type: ignore[misc]
    """Seeds each step, records its loss, and saves checkpoints."""

    def __init__(self, job: Job, progress: Progress, save: Callable[[], None], bar: "tqdm[Any]") -> None:
        self._job, self._progress, self._save, self._bar = job, progress, save, bar
        self._start = monotonic() - progress.seconds

    def on_step_begin(self, args: Any, *_: Any, **__: Any) -> None:
        # Dropout then draws the same after a resume, with no generator's state to save.
        torch.manual_seed(
            seeded(self._job.settings.seed, len(self._progress.losses), args.process_index).getrandbits(63)
        )

    def on_log(self, args: Any, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" not in logs:
            return
        step = len(self._progress.losses) + 1
        require(
            math.isfinite(logs["loss"]),
            f"The loss is not a number at step {step}. "
            f"Lower {self._job.key}.learning_rate, or use model.dtype=float32.",
        )
        self._progress.losses.append(logs["loss"])
        self._progress.seconds = monotonic() - self._start
        if args.process_index == 0 and step % self._job.settings.save_steps == 0 and step < self._job.steps:
            self._save()
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self._bar.update()


def train(job: Job, screen: TextIO) -> None:
    """Goes on from the job's checkpoint, and leaves the adapter and the result in its folder."""
    try:
        _train(job, screen)
    except torch.OutOfMemoryError as error:
        raise UserError(
            f"Training does not fit in memory. Lower {job.key}.device_batch_size, or set model.bits=4."
        ) from error


def _train(job: Job, screen: TextIO) -> None:
    settings = job.settings
    model: LocalModel = instantiate(job.model, "model", {"seed": settings.seed})
    arguments = _arguments(job, model.weights)
    base = _base_network(job, model)
    layout, leads = _layout(job, model, base), arguments.process_index == 0
    rows = order(len(job.rows), job.steps * settings.batch_size, settings.seed)
    start = monotonic()
    teacher = Teacher(job, base, layout, rows, screen if leads else None)
    reading = monotonic() - start
    torch.manual_seed(seeded(settings.seed, "adapter").getrandbits(63))
    network = with_adapter(base, job.modules, settings, model.weights.checkpoint.commit)
    parameters = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    optimizer = torch.optim.Adam(parameters.values(), lr=settings.learning_rate)
    progress = load_checkpoint(job.folder / CHECKPOINT, parameters, optimizer)
    progress.seconds = progress.seconds or reading  # a checkpoint has counted it already
    done = len(progress.losses)
    arguments.max_steps = job.steps - done
    for group in optimizer.param_groups:
        group["initial_lr"] = settings.learning_rate
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate(job, done + step))

    def collate(examples: Sequence[dict[str, int]]) -> Batch:
        rows = [example["row"] for example in examples]
        return layout([job.rows[row] for row in rows]) | {"rows": torch.tensor(rows)}

    trainer = Trainer(
        job,
        teacher,
        model=network,
        args=arguments,
        processing_class=weights.pretrained("AutoTokenizer", model.weights),
        train_dataset=Dataset.from_dict({"row": rows[done * settings.batch_size :]}),
        data_collator=collate,
        optimizers=(optimizer, schedule),
    )
    trainer.remove_callback(PrinterCallback)
    if done and leads:
        print(f"Training goes on after step {done} of {job.steps}.", file=screen)
    save = partial(save_checkpoint, job.folder / CHECKPOINT, parameters, optimizer, progress)
    label = "Distilling" if job.distils else "Training LoRA"
    with progress_bar(label, job.steps, initial=done, unit="step", file=screen, disable=not leads) as bar:
        trainer.add_callback(Steps(job, progress, save, bar))
        trainer.train()
    if leads:
        network.save_pretrained(job.folder / ADAPTER, save_embedding_layers=False)
        (job.folder / ADAPTER / "README.md").unlink(missing_ok=True)  # a model card with every field blank
        job.finish(progress)


def rate(job: Job, step: int) -> float:
    """The share of the peak learning rate at this step, counted from 0: a linear rise, then a cosine."""
    length = max(job.settings.schedule_steps or 0, job.steps)
    rising = math.ceil(job.settings.warmup * length)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / max(length - rising, 1))) / 2


def _arguments(job: Job, needed: weights.Weights) -> Any:
    settings, per_pass = job.settings, job.settings.rows_per_pass()
    on_gpu = needed.device.startswith("cuda")
    arguments = SFTConfig(
        output_dir=str(job.folder),
        per_device_train_batch_size=per_pass,
        gradient_accumulation_steps=settings.batch_size // (settings.processes * per_pass),
        max_grad_norm=settings.max_grad_norm,
        **{_CHECKPOINTING: settings.gradient_checkpointing},
        use_cpu=needed.device == "cpu",
        bf16=on_gpu and needed.dtype == "bfloat16",
        fp16=on_gpu and needed.dtype == "float16",
        ddp_backend="gloo" if settings.processes > 1 and not on_gpu else None,
        ddp_find_unused_parameters=True,  # text may pass a layer by, as it does one that attends to images
        dataloader_pin_memory=on_gpu,
        seed=settings.seed % 2**32,
        train_sampling_strategy="sequential",
        dataset_kwargs={"skip_prepare_dataset": True},
        remove_unused_columns=False,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # with more, one process would use DataParallel, which trl refuses
    return arguments


def _base_network(job: Job, model: LocalModel) -> Any:
    needed = model.weights
    if model.dtype == "auto" and needed.device == "cpu" and products.multiplies_bfloat16():
        needed = replace(needed, dtype="bfloat16")  # as on a GPU; the adapter itself stays in float32
    if needed.device.startswith("cuda") and job.settings.processes > 1:
        needed = replace(needed, device=f"cuda:{os.environ['LOCAL_RANK']}")
    network = weights.load(needed, training=True)
    network.config.use_cache = False
    for module in network.modules() if any(job.teacher_prompts) else ():  # dropout would make the two models differ
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        elif isinstance(getattr(module, "dropout", None), float):
            module.dropout = 0.0
    return network


def _layout(job: Job, model: LocalModel, network: Any) -> Layout:
    if network.config.is_encoder_decoder:
        return encoder_decoder
    prompts = [*(prompt for prompt, _ in job.rows), *job.teacher_prompts]
    longest = max(map(len, prompts)) + max(len(answer) for _, answer in job.rows)
    # A GPU is faster on padded rows, which its fused attention takes.
    wanted = model.weights.device == "cpu" and model.share_prefixes
    if wanted and longest <= architecture.plain_length(network.config) and prefix_tree.supports(network):
        return partial(packed, dtype=network.dtype)
    return padded


if __name__ == "__main__":  # each of torchrun's processes starts here
    folder = Path(sys.argv[1])
    try:
        train(Job.load(folder), sys.stdout)
    except UserError as error:
        write_whole(folder / PROBLEM, utf8(str(error)))
        sys.exit(2)
    torch.distributed.destroy_process_group()
    gc.freeze()  # for a quicker exit
