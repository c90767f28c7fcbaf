"""Has the real lm-eval write a sample log. Run this file to write `samples_chain.jsonl` anew."""

import shutil
import tempfile
from pathlib import Path

import astray
from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim

CHAIN = {
    "output_type": "generate_until",
    "doc_to_text": "{{problem}}\nAnswer:",
    "doc_to_target": "The final answer is {{answer}}.",
    "generation_kwargs": {"until": ["Context:"]},
    "num_fewshot": 1,
    "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    "filter_list": [
        {
            "name": name,
            "filter": [{"function": "regex", "regex_pattern": pattern}, {"function": "take_first"}],
        }
        for name, pattern in (("strict", r"#### (\d+)"), ("first-number", r"(\d+)"))
    ],
}


def write_log(folder: Path, **changes) -> Path:
    """Two twins of one problem, each after a worked example, answered by a simulated reasoner."""
    from datasets import Dataset
    from lm_eval import simple_evaluate
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models.dummy import DummyLM
    from lm_eval.tasks import TaskManager

    class Simulated(DummyLM):
        def generate_until(self, requests, disable_tqdm=False):
            posed = ["Context:" + one.args[0].rpartition("Context:")[2] for one in requests]
            replies = open_sim("horizon=0,heuristic=overlap").generate(
                [GenerateRequest(Prompt("", one), 512) for one in posed]
            )
            return [reply.text for reply in replies]

    records = astray.generate("chain", n=2, conditions="overlap")
    docs = [
        {name: one[name] for name in ("id", "condition", "question", "problem", "answer")} for one in records
    ]
    splits = {"test": Dataset.from_list(docs[:2]), "train": Dataset.from_list(docs[2:])}
    task = {
        "task": "chain",
        "custom_dataset": lambda **_: splits,
        "test_split": "test",
        "fewshot_split": "train",
    }
    task = {name: value for name, value in (task | CHAIN | changes).items() if value is not None}
    tracker = EvaluationTracker(output_path=str(folder / "results.json"))
    results = simple_evaluate(
        Simulated(), tasks=[task], task_manager=TaskManager(include_defaults=False), bootstrap_iters=0
    )
    tracker.date_id = "test"
    tracker.save_results_samples("chain", results["samples"]["chain"])
    return folder / "samples_chain_test.jsonl"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(write_log(Path(scratch)), Path(__file__).with_name("samples_chain.jsonl"))
