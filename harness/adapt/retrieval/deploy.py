"""What is needed to retrieve outside the harness: the passages, the settings, the wording and the code."""

import shutil
from pathlib import Path

from harness.adapt.retrieval import search
from harness.adapt.retrieval.corpus import Corpus
from harness.models.embeddings import HOSTED
from harness.records import Config
from harness.serial import utf8, write_json, write_whole

DEPLOYED_SETTINGS = ("bm25", "match_stop_words", "embeddings", "reranker", "candidates")
_USAGE = """\
Copy this folder into your program, and run `pip install {packages}`.

```python
from search import with_passages

messages = with_passages([{{"role": "user", "content": "Your request"}}])
```

Send `messages` to the model as usual. The first call indexes `passages.json`, and `passages.jinja` words them.
The gain was measured by searching for the question without its options, which you can give as `query=`.
If the wording names the question's term, give that as `term=`.
"""


def deploy(folder: Path, corpus: Corpus, template: str, settings: Config) -> str:
    """Writes the files, and returns the instructions for their README."""
    shutil.copyfile(search.__file__, folder / "search.py")
    write_json(folder / "settings.json", settings)
    write_json(
        folder / "passages.json", [{"title": p.title, "text": p.text, "source": p.source} for p in corpus.passages]
    )
    write_whole(folder / "passages.jinja", utf8(template))
    models = filter(None, (settings["embeddings"], settings["reranker"]))
    further = sorted({"openai" if name.startswith(HOSTED) else "sentence-transformers" for name in models})
    return _USAGE.format(packages=" ".join(["bm25s jinja2 pystemmer regex scipy", *further]))
