"""A run's calls and dialogues as MLflow's traces, made afterwards from its rows. So their times mean nothing."""

from itertools import islice
from typing import Any

from harness.records import Row, Run, Status
from harness.results import folder
from harness.results.figures import outcome_of

MOST_TRACES = 1000  # of one run


def log_traces(client: Any, experiment: str, run_id: str, run: Run) -> None:
    import mlflow

    mlflow.set_tracking_uri(client.tracking_uri)  # traces go to the global address, whatever the client's
    for row in islice(folder.read_rows(run.folder), MOST_TRACES):
        tags = {"harness.item": row.id[:250], "harness.verdict": outcome_of(row)}
        root = client.start_trace(
            row.id[:250], "CHAIN", {"question": row.question}, tags=tags, experiment_id=experiment, run_id=run_id
        )
        for name, messages, reply in _calls(row):
            span = client.start_span(name, root.trace_id, root.span_id, "CHAT_MODEL", {"messages": messages})
            said = {"choices": [{"message": {"role": "assistant", "content": reply}}]}
            client.end_span(root.trace_id, span.span_id, said)
        outputs = {"reply": row.reply, "answer": row.answer, "gold": row.gold, "verdict": outcome_of(row)}
        client.end_trace(root.trace_id, outputs, status="ERROR" if row.status is Status.ERROR else "OK")
    mlflow.flush_trace_async_logging()


def _calls(row: Row) -> list[tuple[str, list[Any], str]]:
    """The row's calls, each as the role that was asked, its messages and its reply."""
    if turns := row.details.get("transcript"):
        return [(turn["role"], turns[max(0, place - 1) : place], turn["content"]) for place, turn in enumerate(turns)]
    calls = [("model", list(row.messages), row.reply)]
    if case := row.details.get("grader_prompt"):
        replies = row.details.get("grader_replies") or [str(row.details.get("grader_probability"))]
        calls += [("grader", [{"role": "user", "content": case}], reply) for reply in replies]
    return calls
