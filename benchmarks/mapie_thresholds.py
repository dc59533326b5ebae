"""Prints the lowest threshold that MAPIE certifies for each sample and limit. Runs in MAPIE's environment."""

import json
import sys
import warnings

import mapie
import numpy as np
from mapie.risk_control import BinaryClassificationController


def lowest_threshold(scores: np.ndarray, correct: np.ndarray, limit: float, delta: float) -> float | None:
    controller = BinaryClassificationController(
        lambda rows: np.column_stack([1 - rows, rows]), "precision", 1 - limit, confidence_level=1 - delta
    )
    valid = controller.calibrate(scores, correct.astype(int)).valid_predict_params
    return float(min(valid)) if len(valid) else None


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # it warns whenever it certifies nothing
    given = np.load(sys.argv[1])
    thresholds = [
        [lowest_threshold(*sample, limit, float(given["delta"])) for limit in given["limits"].tolist()]
        for sample in zip(given["scores"], given["correct"], strict=True)
    ]
    json.dump({"version": mapie.__version__, "thresholds": thresholds}, sys.stdout)
