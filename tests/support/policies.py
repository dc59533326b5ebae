"""Rules and scores on which an engine could decide otherwise than signoff."""

import math

from signoff.metrics.core.policy import Policy
from signoff.report.deploy import DeployedPolicy

_EDGES = (0.3, 0.1 + 0.2, 0.7, 1e-7, -2.5, 0.0, 1e22)
AWKWARD_SCORES = [
    *(near for edge in _EDGES for near in (edge, math.nextafter(edge, -9), math.nextafter(edge, math.inf))),
    math.inf,
    -math.inf,
]
DEPLOYED = [
    DeployedPolicy(rule, "m", "1", "pass")
    for rule in (
        *(
            Policy("threshold", way, edge)
            for way in ("higher", "lower")
            for edge in (*_EDGES, math.inf, -math.inf)
        ),
        Policy("threshold", "higher", None),
        Policy("band", "higher", 0.7, 0.3),
        Policy("band", "lower", 0.3, 0.7),
        Policy("band", "higher", None, 0.3),
        Policy("band", "higher", 0.7, 0.7),
        Policy("selective", "higher", 0.7),
    )
]
