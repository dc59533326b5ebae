"""Deployment sign-off reports from a classifier's scores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signoff.errors import ConfigError, DataError, NotPassed, OutputError, SignoffError, StoredError

if TYPE_CHECKING:
    from signoff.inputs.config.schema import Config
    from signoff.metrics.core.counts import CountTable
    from signoff.report.api import check, compare, evaluate, load, sweep
    from signoff.report.deploy import DeployedPolicy, DeployedTargets, load_policy
    from signoff.report.deploy_classes import DeployedClasses
    from signoff.report.plan import Plan, plan
    from signoff.report.result import JointResult, Result
    from signoff.report.sampling import Sample, sample

__version__ = "0.3.0"
__all__ = [
    "Config",
    "ConfigError",
    "CountTable",
    "DataError",
    "DeployedClasses",
    "DeployedPolicy",
    "DeployedTargets",
    "JointResult",
    "NotPassed",
    "OutputError",
    "Plan",
    "Result",
    "Sample",
    "SignoffError",
    "StoredError",
    "check",
    "compare",
    "evaluate",
    "load",
    "load_policy",
    "plan",
    "sample",
    "sweep",
]

# Imported on first use, so that the command starts quickly.
_HOMES = {
    "Config": "inputs.config.schema",
    "CountTable": "metrics.core.counts",
    "DeployedClasses": "report.deploy_classes",
    "DeployedPolicy": "report.deploy",
    "DeployedTargets": "report.deploy",
    "JointResult": "report.result",
    "Plan": "report.plan",
    "Result": "report.result",
    "Sample": "report.sampling",
    "check": "report.api",
    "compare": "report.api",
    "evaluate": "report.api",
    "load": "report.api",
    "load_policy": "report.deploy",
    "plan": "report.plan",
    "sample": "report.sampling",
    "sweep": "report.api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'signoff' has no attribute {name!r}")
        return getattr(import_module(f"signoff.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
