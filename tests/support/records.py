"""Edits a stored report and covers the traces, as a careful forger would."""

import json

import pytest

from signoff.report.record import digests
from signoff.report.record.canonical import digest
from signoff.report.record.manifest import read_manifest, source_file


def digest_of(result):
    if result["format"] == 1:
        return digest({key: result[key] for key in result if key not in digests.UNDIGESTED})
    return digests.of_result(result)


def forge(folder, edit):
    """Edit result.json, then bring every digest and hash into line."""
    result = json.loads((folder / "result.json").read_text("utf-8"))
    old = result["digest"]
    edit(result)
    result["digest"] = digest_of(result)
    (folder / "result.json").write_text(json.dumps(result))
    for path in (folder / "policy.json", folder / "report.html"):
        if path.exists():
            path.write_bytes(path.read_bytes().replace(old.encode(), result["digest"].encode()))
    reseal(folder, result_digest=result["digest"])


def reseal(folder, **changes):
    manifest = read_manifest((folder / "manifest.json").read_bytes(), "")
    outputs = tuple(
        source_file(folder / file.name) for file in manifest.outputs if (folder / file.name).exists()
    )
    (folder / "manifest.json").write_bytes(
        manifest.model_copy(update={"outputs": outputs, **changes}).to_bytes()
    )


def setting(place, value):
    """An edit that sets one field, such as "gates.0.result"."""

    def edit(fields):
        *path, last = place.split(".")
        for key in path:
            fields = fields[int(key) if isinstance(fields, list) else key]
        fields[int(last) if isinstance(fields, list) else last] = value

    return edit


def removing(place):
    """An edit that takes one field or item out."""

    def edit(fields):
        *path, last = place.split(".")
        for key in path:
            fields = fields[int(key) if isinstance(fields, list) else key]
        del fields[int(last) if isinstance(fields, list) else last]

    return edit


def holds(stored, loaded):
    """Whether all that was stored is there, beside whatever has been added since."""
    if isinstance(stored, dict):
        return all(holds(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(loaded) and all(map(holds, stored, loaded))
    return loaded == (pytest.approx(stored, rel=1e-9) if isinstance(stored, float) else stored)


def assert_claims_kept(stored, result):
    """The result has the policy, the counts, the bounds and the gates of a stored result.json."""
    today = result.contents.stored.as_json()
    for name, part in stored.get("targets", {None: stored}).items():
        claimed = ("verdict", "policy", "counts", "outcome", "measures", "gates", "groups", "classes")
        for key in claimed:
            assert holds(part[key], (today["targets"][name] if name else today)[key]), key


def assert_same_measures(measures, stored):
    assert stored
    for name, then in stored.items():
        for key in ("k", "n", "value", "lower", "upper"):
            expected = None if then[key] is None else pytest.approx(then[key], rel=1e-9)
            assert getattr(measures[name], key) == expected, (name, key)
