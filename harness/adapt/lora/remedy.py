"""LoRA as a remedy: gather sentences, train an adapter, and measure what it learnt."""

import os
from dataclasses import dataclass

from harness.adapt.lora.architecture import target_modules
from harness.adapt.lora.held_out import Measured, losses, report_losses
from harness.adapt.lora.job import ADAPTER, Progress
from harness.adapt.lora.launch import train_adapter
from harness.adapt.lora.material import check_sources, gather
from harness.adapt.lora.rows import sentence_row
from harness.adapt.lora.settings import Settings
from harness.adapt.lora.sifting import HELD_OUT, UNTAUGHT
from harness.adapt.lora.tokens import encode
from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment
from harness.errors import UserError, require
from harness.extras import require_extra
from harness.models.local.model import LocalModel
from harness.parts import Model
from harness.records import Run
from harness.report import Curves, Report
from harness.serial import json_line, write_whole
from harness.settings import instantiate


@dataclass(kw_only=True)
class Lora(Settings, Remedy):
    name = "LoRA"
    description = "trained on sentences with the terms"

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

    def check(self, lesson: RemedyInput) -> None:
        check_sources(self, lesson)
        self._check_devices(self._model(lesson.run))

    def adapt(self, lesson: RemedyInput) -> Outcome:
        run, model = lesson.run, self._model(lesson.run)
        folder = run.output("lora")
        folder.mkdir(parents=True, exist_ok=True)
        material = gather(self, lesson, folder)
        tokens = encode(model, material.rows, self.max_length, run.notes)
        if self.steps and self.epochs:
            run.notes.append(f"LoRA trains for lora.steps={self.steps}; lora.epochs counts only with lora.steps=null.")
        self.steps_for(len(tokens))  # refuses a training beyond the limit before anything is measured

        held = [sentence for sentence in material.sentences if sentence.fate in (HELD_OUT, UNTAUGHT)]
        probes = [sentence_row(self, sentence) for sentence in held]
        before = losses(lesson.ctx, model, {}, probes, "Held-out loss before")
        progress = train_adapter(lesson.ctx, tokens, self, folder)
        adapted = {"adapter": str(folder / ADAPTER)}
        after = losses(lesson.ctx, model, adapted, probes, "Held-out loss after")

        measured = [
            Measured(sentence.term, sentence.text, sentence.fate == HELD_OUT, *pair)
            for sentence, *pair in zip(held, before, after, strict=True)
        ]
        write_whole(folder / "held_out.jsonl", b"".join(json_line(vars(entry)) for entry in measured))
        if measured:
            report_losses(run, measured)
        else:
            run.notes.append("LoRA had no held-out sentences, so their loss is not measured.")
        _report_training(run, self.batch_size, len(tokens), progress)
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


def _report_training(run: Run, batch_size: int, rows: int, progress: Progress) -> None:
    run.metrics |= {
        "lora/steps": len(progress.losses),
        "lora/epochs": len(progress.losses) * batch_size / rows,
        "lora/last_loss": progress.losses[-1],
        "lora/training_seconds": round(progress.seconds, 2),
    }
    series = {"lora/loss": [[step, loss] for step, loss in enumerate(progress.losses, 1)]}
    run.report += Report(curves=[Curves("LoRA: training loss", "step", "nats per answer token", series)])
