"""What the remedies that train an adapter have in common."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness.adapt.deploy import as_adapter
from harness.adapt.lora.job import ADAPTER, Progress, target_modules
from harness.adapt.lora.settings import Training
from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment, deploy_folder, untrained
from harness.errors import UserError, require, require_extra
from harness.models.local.model import LocalModel
from harness.parts import Model
from harness.records import Run
from harness.report import Curves, Report
from harness.settings import instantiate


@dataclass(kw_only=True)
class AdapterRemedy(Training, Remedy):
    def obstacle(self, model: Model) -> str:
        if not isinstance(model, LocalModel):
            return f"{self.name} needs the weights of a local model."
        if model.adapter:
            return "The model has an adapter already. Merge it into the weights, or leave out model.adapter."
        if model.edits:
            return "An adapter is trained on the unedited weights. Leave out model.edits."
        try:
            require_extra("adapt", self.name)
            target_modules(model.weights, self.modules, self.key)
        except UserError as problem:
            return str(problem)
        return ""

    def _planned(self, lesson: RemedyInput, rows: int) -> Outcome:
        steps = self.steps_for(rows)
        lesson.run.notes.append(f"{self.name} would train for up to {steps:,} steps of {self.batch_size:,} rows.")
        return Outcome(treatments=[untrained(lesson.ctx, self.name)], seconds=0)

    def _outcome(self, run: Run, folder: Path, seconds: float) -> Outcome:
        shutil.copytree(folder / ADAPTER, deploy_folder(run, self.name), dirs_exist_ok=True)
        trained = Outcome(treatments=[Treatment(model={"adapter": str(folder / ADAPTER)})], seconds=seconds)
        return as_adapter(trained, self._model(run))

    def _report_training(self, run: Run, rows: int, progress: Progress, unit: str) -> None:
        run.metrics |= {
            f"{self.key}/steps": len(progress.losses),
            f"{self.key}/epochs": len(progress.losses) * self.batch_size / rows,
            f"{self.key}/last_loss": progress.losses[-1],
            f"{self.key}/training_seconds": round(progress.seconds, 2),
        }
        series = {f"{self.key}/loss": [[step, loss] for step, loss in enumerate(progress.losses, 1)]}
        run.report += Report(curves=[Curves(f"{self.name}: training loss", "step", unit, series)])

    def _model(self, run: Run) -> LocalModel:
        return instantiate(run.settings.model, "model", {"seed": self.seed})

    def _check_devices(self, model: LocalModel) -> None:
        import torch

        device = model.weights.device
        require(
            "TORCHELASTIC_RUN_ID" not in os.environ,
            f"Start this command by itself, with {self.key}.processes=N: it calls torchrun for the training alone.",
        )
        require(
            not device.startswith("cuda:") or device == "cuda:0",
            f"{self.name} cannot train on model.device={device}. "
            "Leave it out, and choose GPUs with CUDA_VISIBLE_DEVICES.",
        )
        if self.processes > 1:
            require(
                not model.device_map,
                f"With {self.key}.processes each process holds the whole model. Drop model.device_map.",
            )
            gpus = torch.cuda.device_count()
            require(
                device == "cpu" or self.processes <= gpus,
                f"{self.key}.processes={self.processes} needs as many CUDA GPUs, and there are {gpus}. "
                "Lower it, or add model.device=cpu.",
            )
