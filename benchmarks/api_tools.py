"""The three harnesses of api.py, each set up to send the same messages to a loopback server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

IN_FLIGHT = 64
KEY = "sk-benchmark-7Hq2mZx0LpAq81"

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate

@task
def newterm():
    dataset = json_dataset("questions.jsonl", FieldSpec(input="messages", target="gold"))
    return Task(dataset=dataset, solver=generate(), scorer=match(location="exact"))
"""


class Tool:
    name: str

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.out = scratch / self.name
        self.home = scratch / f"{self.name}-home"

    def command(self, url: str, limit: int | None) -> list[str]:
        raise NotImplementedError

    def share_correct(self) -> float | None:
        """None if the run left no result."""
        raise NotImplementedError

    def contents(self, path: Path) -> bytes:
        return path.read_bytes()

    def forget(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)

    def environment(self, server_root: str) -> dict[str, str]:
        """No real key, and no way out: any request for another host goes to our server, which declines it."""
        kept = {name: value for name, value in os.environ.items() if name in ("PATH", "LANG", "SYSTEMROOT")}
        proxies = {"http_proxy": server_root, "https_proxy": server_root, "no_proxy": "127.0.0.1"}
        offline = dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "DO_NOT_TRACK", "OMP_NUM_THREADS"), "1")
        return kept | proxies | offline | {"HOME": str(self.home), "OPENAI_API_KEY": KEY}


class Ours(Tool):
    name = "ours"

    def command(self, url: str, limit: int | None) -> list[str]:
        model = ["model=openai", "model.name=loopback", f"model.base_url={url}", f"model.concurrency={IN_FLIGHT}"]
        model.append("model.key_env=OPENAI_API_KEY")
        data = f"data={self.scratch / 'newterm'}"
        return [sys.executable, "-m", "harness", data, *model, f"limit={limit or 'null'}", f"out={self.out}"]

    def environment(self, server_root: str) -> dict[str, str]:
        own = {"HARNESS_HOME": str(self.home), "PYTHONPATH": str(Path(__file__).resolve().parents[1])}
        return super().environment(server_root) | own

    def forget(self) -> None:
        super().forget()
        shutil.rmtree(self.home / "store", ignore_errors=True)

    def share_correct(self) -> float | None:
        rows = [json.loads(line) for line in (self.out / "samples.jsonl").read_bytes().splitlines()]
        return sum(bool(row["correct"]) for row in rows) / len(rows)


class Rival(Tool):
    requirements: tuple[str, ...]
    package: str

    def __init__(self, scratch: Path, environments: Path) -> None:
        super().__init__(scratch)
        self.bin = environments / self.name / "bin"
        if not self._version():
            print(f"Installing {' '.join(self.requirements)} into {self.bin.parent}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", self.bin.parent], check=True)
            subprocess.run([self.bin / "pip", "install", "--quiet", *self.requirements], check=True)
        self.title = f"{self.name} {self._version()}"

    def _version(self) -> str:
        if not (self.bin / "python").exists():
            return ""
        script = f"import importlib.metadata as m; print(m.version('{self.package}'))"
        return subprocess.run([self.bin / "python", "-c", script], capture_output=True, text=True).stdout.strip()


class LmEval(Rival):
    name = "lm-eval"
    package = "lm_eval"
    requirements = ("lm-eval[api]==0.4.13",)

    def command(self, url: str, limit: int | None) -> list[str]:
        task = {
            "task": "newterm",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": str(self.scratch / "questions.jsonl")}},
            "test_split": "test",
            "output_type": "generate_until",
            "description": "{{messages[0]['content']}}",
            "doc_to_text": "{{messages[1]['content']}}",
            "doc_to_target": "gold",
            "generation_kwargs": {"until": []},
            "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
        }
        (self.scratch / "newterm.yaml").write_text(json.dumps(task))
        model = f"model=loopback,base_url={url}/chat/completions,num_concurrent={IN_FLIGHT}"
        return [
            *(str(self.bin / "lm_eval"), "--model", "local-chat-completions", "--model_args", model),
            *("--tasks", str(self.scratch / "newterm.yaml"), "--apply_chat_template"),
            *("--log_samples", "--output_path", str(self.out), *(["--limit", str(limit)] if limit else [])),
        ]

    def share_correct(self) -> float | None:
        for path in self.out.rglob("results*.json"):
            return json.loads(path.read_bytes())["results"]["newterm"]["exact_match,none"]
        return None


class Inspect(Rival):
    name = "inspect"
    package = "inspect_ai"
    requirements = ("inspect-ai==0.3.298", "openai==3.76.1")

    def command(self, url: str, limit: int | None) -> list[str]:
        (self.scratch / "newterm_task.py").write_text(INSPECT_TASK)
        return [
            *(str(self.bin / "inspect"), "eval", "newterm_task.py", "--model", "openai-api/openai/loopback"),
            *("--model-base-url", url, "--max-connections", str(IN_FLIGHT), "--display", "none"),
            *("--log-dir", str(self.out), *(["--limit", str(limit)] if limit else [])),
        ]

    def contents(self, path: Path) -> bytes:
        return self._dump(path) if path.suffix == ".eval" else path.read_bytes()

    def share_correct(self) -> float | None:
        for path in sorted(self.out.glob("*.eval"))[-1:]:
            if results := json.loads(self._dump(path, "--header-only")).get("results"):
                return results["scores"][0]["metrics"]["accuracy"]["value"]
        return None

    def _dump(self, log: Path, *options: str) -> bytes:
        command = [self.bin / "inspect", "log", "dump", *options, log]
        return subprocess.check_output(command, env={"HOME": str(self.home)})
