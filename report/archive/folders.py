"""Where things lie in an archive: NAME/VERSION/REVISION, with a version's checks in a folder beside those."""

import os
import re
from pathlib import Path

from signoff.report.record.files import reading

CHECKS = "checks"


def versions(archive: Path) -> list[Path]:
    """Return the folder of each model version."""
    return [version for model in _folders(archive) for version in _folders(model)]


def numbered(home: Path) -> list[Path]:
    """Return the revisions in a version's folder, or in that of its checks, from the first."""
    found = _folders(home) if os.path.lexists(home) else []
    return sorted((path for path in found if re.fullmatch("[0-9]+", path.name)), key=lambda at: int(at.name))


def revisions(archive: Path) -> list[Path]:
    """Return each version's sign-offs, and then its checks."""
    return [path for home in versions(archive) for path in (*numbered(home), *numbered(home / CHECKS))]


def _folders(parent: Path) -> list[Path]:
    """List a folder's folders. A glob would pass over one that it cannot read."""
    with reading(parent):
        return sorted(path for path in parent.iterdir() if not path.name.startswith(".") and path.is_dir())
