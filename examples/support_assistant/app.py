"""A small support assistant behind HTTP, to try the harness on. docs/tutorial.md goes through it.

python app.py [--model ID] [--lookup FOLDER] [--port N]
POST {"query": "..."} returns {"data": {"answer": "..."}}.
"""

import argparse
import sys
from collections.abc import Callable

import flask
import waitress
from transformers import pipeline

Chat = list[dict[str, str]]
SYSTEM = "You are the support assistant of a web shop's staff."


def assistant(model: str, prepare: Callable[[Chat], Chat]) -> flask.Flask:
    app, generate = flask.Flask(__name__), pipeline("text-generation", model, dtype="float32")

    @app.post("/")
    def answer() -> dict[str, dict[str, str]]:
        chat = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": flask.request.get_json()["query"]}]
        (reply,) = generate(prepare(chat), max_new_tokens=32, do_sample=False, return_full_text=False)
        return {"data": {"answer": reply["generated_text"]}}

    return app


def lookup_from(folder: str) -> Callable[[Chat], Chat]:
    sys.path.insert(0, folder)
    from lookup import with_meanings

    return lambda chat: with_meanings(chat, at="question")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--lookup", help="a run's folder deploy/lookup")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    app = assistant(options.model, lookup_from(options.lookup) if options.lookup else list)
    server = waitress.create_server(app, host="127.0.0.1", port=options.port, threads=1)
    print(f"Listening on http://127.0.0.1:{server.effective_port}", flush=True)
    server.run()
