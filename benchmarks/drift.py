"""What the monitor says before any feedback, on a model's own test set and on other corpora.

python -m benchmarks.drift MODEL OWN_TEST_FILE OTHER_FILE...
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from textcls.documents import Document
from textcls.evaluation.metrics import ratio
from textcls.inputs.labelled import read_labelled
from textcls.labels.building import LabelSettings, label_messages
from textcls.labels.message import encode_label
from textcls.model.file import read_model
from textcls.model.fitted import Model
from workers.messages.feedback import decode_labels
from workers.monitor.catalog import Baseline
from workers.monitor.drift import label_drift
from workers.monitor.traffic import Traffic, count_traffic, measure_traffic


def observe(model: Model, documents: Sequence[Document]) -> tuple[Traffic, float]:
    """Return the monitor's view of the documents' labels, and the share of those that are right."""
    messages = label_messages(model, documents, model.classify(documents), LabelSettings())
    traffic = measure_traffic(count_traffic(decode_labels(map(encode_label, messages))))
    right = [message.label == message.truth for message in messages if message.label is not None]
    return traffic[model.version], ratio(sum(right), len(right))


def main(model_file: Path, files: list[Path]) -> None:
    model = read_model(model_file)
    baseline = Baseline.of(model)
    print("| Traffic | Accuracy | Estimated | Unknown words | Label drift | Abstained |")
    print("|---|---|---|---|---|---|")
    usual = (
        f"{baseline.accuracy:.1%} | | {baseline.unknown_share:.1%} | | {baseline.abstention:.1%}"
    )
    print(f"| in training | {usual} |")
    for number, file in enumerate(files):
        traffic, accuracy = observe(model, read_labelled(file))
        drift = label_drift(traffic, baseline)
        shares = traffic.estimated_accuracy, traffic.unknown_share, drift, traffic.abstention
        cells = [file.parent.name, "" if number else f"{accuracy:.1%}"]
        print("|", " | ".join(cells + [f"{share:.1%}" for share in shares]), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
