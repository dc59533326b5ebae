"""The peers: an environment for each, and the program that each is timed on.

`python benchmarks/peers.py NAME` builds one environment and prints its interpreter.
"""

import subprocess
import sys
import venv
from pathlib import Path

HOME = Path(__file__).resolve().parents[1] / ".tools" / "peers"
REQUIREMENTS = {
    "fairlearn": ["fairlearn==0.13.0"],
    "skore": ["skore==0.28.0"],
    "evidently": ["evidently==0.7.23", "pandas<3.1"],
    "rapidstats": ["rapidstats==0.4.2", "pyarrow", "scikit-learn==1.9.1"],
    "mapie": ["mapie==1.6.*"],
    "labelling": ["glide-py==0.11.0", "ppi-python==0.2.3"],  # for Python 3.12 or newer
}

# Each report program gets a CSV and a folder to write to.
REPORTS = {
    "skore": """
import sys, pathlib, matplotlib
matplotlib.use("agg")
import numpy as np, pandas as pd, skore
from sklearn.base import BaseEstimator, ClassifierMixin

class PassThrough(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self
    def predict_proba(self, X):
        score = np.asarray(X)[:, 0]
        return np.column_stack([1 - score, score])
    def predict(self, X):
        return (np.asarray(X)[:, 0] >= 0.5).astype(int)

frame, out = pd.read_csv(sys.argv[1]), pathlib.Path(sys.argv[2])
X, y = frame[["score"]], frame["label"]
report = skore.EstimatorReport(PassThrough().fit(X, y), X_test=X, y_test=y, pos_label=1)
(out / "skore.html").write_text(report._repr_html_())
for name in ("roc", "precision_recall", "confusion_matrix"):
    getattr(report.metrics, name)().plot().savefig(out / f"{name}.svg")
""",
    "evidently": """
import sys, pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import ClassificationPreset

task = BinaryClassification(target="label", prediction_probas="score", pos_label=1)
rows = Dataset.from_pandas(pd.read_csv(sys.argv[1]), data_definition=DataDefinition(classification=[task]))
Report([ClassificationPreset()]).run(rows).save_html(sys.argv[2] + "/evidently.html")
""",
}

# The environment, the import, and the call that is timed on `scores` and `labels`.
SWEEPS = {
    "rapidstats": (
        "rapidstats",
        "from rapidstats import metrics as m",
        "m.average_precision(labels, scores), m.roc_auc(labels, scores)",
    ),
    "scikit-learn": (
        "rapidstats",
        "from sklearn import metrics as m",
        "m.average_precision_score(labels, scores), m.roc_auc_score(labels, scores), "
        "m.confusion_matrix_at_thresholds(labels, scores)",
    ),
}


def python_of(name: str) -> Path:
    """pip compiles the bytecode as it installs."""
    folder = HOME / name
    if not (folder / ".installed").exists():
        venv.create(folder, with_pip=True, clear=True, symlinks=True)
        install = [folder / "bin" / "python", "-m", "pip", "install", "--quiet", *REQUIREMENTS[name]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        (folder / ".installed").touch()
    return folder / "bin" / "python"


if __name__ == "__main__":
    print(python_of(sys.argv[1]))
