"""LoRA as a remedy: gather sentences, train an adapter, and measure what it learnt."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.adapt.lora.architecture import target_modules
from harness.adapt.lora.held_out import Measured, losses, report_losses
from harness.adapt.lora.job import ADAPTER, CHECKPOINT, RESULT, Job, Progress
from harness.adapt.lora.launch import launch
from harness.adapt.lora.material import check_sources, gather
from harness.adapt.lora.rows import sentence_row
from harness.adapt.lora.settings import Settings
from harness.adapt.lora.sifting import HELD_OUT, UNTAUGHT
from harness.adapt.lora.tokens import encode
from harness.adapt.remedy import Lesson, Outcome, Remedy, Treatment, workshop
from harness.errors import UserError
from harness.extras import require_extra
from harness.instantiate import instantiate
from harness.models.local.model import LocalModel
from harness.parts import Model, require
from harness.records import Run
from harness.report import Curves, Report
from harness.serial import json_line, write_whole

# With the model, the modules, the rows and the number of steps, these decide the adapter.
_DECISIVE = ("rank", "alpha", "dropout", "batch_size", "learning_rate", "schedule_steps", "warmup", "max_grad_norm")


@dataclass(kw_only=True)
class Lora(Settings, Remedy):
    name = "LoRA"

    def obstacle(self, model: Model) -> str:
        if not isinstance(model, LocalModel):
            return "LoRA needs the weights of a local model."
        if model.adapter:
            return "The model has an adapter already. Merge it into the weights, or leave out model.adapter."
        if model.edits:
            return "An adapter is trained on the unedited weights. Leave out model.edits."
        try:
            require_extra("adapt", "LoRA")
            target_modules(model.weights, self.modules)
        except UserError as problem:
            return str(problem)
        return ""

    def check(self, lesson: Lesson) -> None:
        check_sources(self, lesson)
        self._check_devices(self._model(lesson.run))

    def adapt(self, lesson: Lesson) -> Outcome:
        run, model = lesson.run, self._model(lesson.run)
        folder = run.output("lora")
        folder.mkdir(parents=True, exist_ok=True)
        material = gather(self, lesson, folder)
        tokens = encode(model, material.rows, self.max_length, run.notes)
        modules, steps = target_modules(model.weights, self.modules), self.steps_for(len(tokens))
        if self.steps and self.epochs:
            run.notes.append(f"LoRA trains for lora.steps={steps}; lora.epochs counts only with lora.steps=null.")
        decisive = [getattr(self, name) for name in _DECISIVE]
        place = workshop(
            "lora", model.weights.checkpoint.location, model.fingerprint(), modules, tokens, steps, decisive, self.seed
        )
        job = Job(folder=place, model=run.config["model"], settings=self, modules=modules, steps=steps, rows=tokens)

        held = [sentence for sentence in material.sentences if sentence.fate in (HELD_OUT, UNTAUGHT)]
        probes = [sentence_row(self, sentence) for sentence in held]
        before = losses(run, model, {}, probes, "Held-out loss before")
        progress = _train(job, run, folder)
        adapted = {"adapter": str(folder / ADAPTER)}
        after = losses(run, model, adapted, probes, "Held-out loss after")

        measured = [
            Measured(sentence.term, sentence.text, sentence.fate == HELD_OUT, *pair)
            for sentence, *pair in zip(held, before, after, strict=True)
        ]
        write_whole(folder / "held_out.jsonl", b"".join(json_line(vars(entry)) for entry in measured))
        if measured:
            report_losses(run, measured)
        else:
            run.notes.append("LoRA had no held-out sentences, so their loss is not measured.")
        _report_training(run, job, progress)
        return Outcome(treatments=[Treatment(model=adapted)], seconds=material.seconds + progress.seconds)

    def _model(self, run: Run) -> LocalModel:
        return instantiate(run.config["model"], "model", {"seed": self.seed})

    def _check_devices(self, model: LocalModel) -> None:
        import torch

        device = model.weights.device
        require(
            "TORCHELASTIC_RUN_ID" not in os.environ,
            "Start this command by itself, with lora.processes=N: it calls torchrun for the training alone.",
        )
        require(
            not device.startswith("cuda:") or device == "cuda:0",
            f"LoRA cannot train on model.device={device}. Leave it out, and choose GPUs with CUDA_VISIBLE_DEVICES.",
        )
        if self.processes > 1:
            require(
                not model.device_map, "With lora.processes each process holds the whole model. Drop model.device_map."
            )
            gpus = torch.cuda.device_count()
            require(
                device == "cpu" or self.processes <= gpus,
                f"lora.processes={self.processes} needs as many CUDA GPUs, and there are {gpus}. "
                "Lower it, or add model.device=cpu.",
            )


def _train(job: Job, run: Run, folder: Path) -> Progress:
    """Trains unless that is done, and copies the adapter into the folder."""
    with FileLock(job.folder / ".lock"):  # the cells of a sweep may need the same adapter at once
        for name in () if run.config["resume"] else (RESULT, CHECKPOINT):
            (job.folder / name).unlink(missing_ok=True)
        if job.result():
            print("This adapter was trained before, and is reused.", file=sys.stderr)
        else:
            launch(job)
        progress = job.result()
        assert progress
        shutil.copytree(job.folder / ADAPTER, folder / ADAPTER)
        shutil.copy(job.folder / RESULT, folder)
    return progress


def _report_training(run: Run, job: Job, progress: Progress) -> None:
    run.metrics |= {
        "lora/steps": job.steps,
        "lora/epochs": job.steps * job.settings.batch_size / len(job.rows),
        "lora/last_loss": progress.losses[-1],
        "lora/training_seconds": round(progress.seconds, 2),
    }
    series = {"lora/loss": [[step, loss] for step, loss in enumerate(progress.losses, 1)]}
    run.report += Report(curves=[Curves("LoRA: training loss", "step", "nats per answer token", series)])
