from collections import Counter

import numpy as np
import polars as pl
import polars_hash

from signoff.metrics.core import probes


def test_the_hashes_that_ledgers_hold_never_change():
    assert probes.hash_doubles(np.array([0.0, 1.5, -1e300, 5e-324, np.inf])).tolist() == [
        13194218611613725804,
        7738255526519901366,
        3086024234770041280,
        11445071438006506034,
        5810986238603807492,
    ]


def test_a_double_is_hashed_as_the_library_hashes_its_bytes():
    values = np.array([0.0, 1.5, -1e300, 5e-324, np.inf])
    as_bytes = pl.DataFrame({"bytes": [value.astype("<f8").tobytes() for value in values]})
    expected = as_bytes.select(polars_hash.col("bytes").nchash.xxhash64(seed=42))["bytes"].to_list()
    assert probes.hash_doubles(values).tolist() == expected
    assert probes.hash_doubles(np.array([-0.0])).tolist() == expected[:1]


def test_a_probe_is_the_smallest_hashes_whatever_the_batches(monkeypatch):
    monkeypatch.setattr(probes, "PROBE_SIZE", 50)
    hashes, prober = np.random.default_rng(0).integers(900, size=3000).astype(np.uint64), probes.Prober()
    for batch in np.split(hashes, 30):
        prober.add(batch)
    found, expected = prober.probe(), sorted(Counter(hashes.tolist()).items())[:50]
    assert list(zip(found.hashes.tolist(), found.counts.tolist(), strict=True)) == expected
    assert found.limit == expected[-1][0]
