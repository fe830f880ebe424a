"""An evaluation harness for language models. See docs/architecture.md for the way through."""

import os

__version__ = "0.2.0"

# These libraries report usage unless told otherwise before they are imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
