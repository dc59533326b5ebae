"""service.py runs this in MAPIE's environment. It reads each month's caught positives, and prints alarms."""

import json
import sys

import numpy as np
from mapie.exchangeability_testing import RiskMonitoring

POSITIVES = 200

rng, alarms = np.random.default_rng(0), []
for year in json.load(sys.stdin):
    # Among the positives alone, accuracy is recall. With a stated threshold MAPIE uses half of `test_level`.
    monitor = RiskMonitoring(risk="accuracy", threshold=0.2, test_level=0.1, warn=False)
    flagged = np.concatenate([rng.permutation(POSITIVES) < caught for caught in year])
    monitor.update(np.ones(len(flagged), int), flagged.astype(int))
    bounds = monitor.online_risk_lower_bound_sequence_history.reshape(-1, POSITIVES)
    alarms.append((bounds > monitor.threshold).any(axis=1).tolist())
print(json.dumps(alarms))
