"""Weights are hashed whole, and read again only when they may have changed."""

import hashlib
import os
import time

import pytest

from astray.models import file_hashes
from astray.models.file_hashes import remembered, sha256_of


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.setenv("ASTRAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(file_hashes, "SMALLEST_CACHED_BYTES", 0)
    monkeypatch.setattr(file_hashes, "SETTLED_SECONDS", -1)
    (file := tmp_path / "model.safetensors").write_bytes(bytes(1000))
    return file


def test_an_unchanged_file_is_read_once(weights):
    assert [remembered("test", [weights], digest.upper) for digest in ("first", "second")] == ["FIRST"] * 2


def test_a_file_that_was_just_written_is_not_remembered(weights, monkeypatch):
    monkeypatch.setattr(file_hashes, "SETTLED_SECONDS", 3600)
    assert [remembered("test", [weights], digest.upper) for digest in ("a", "b")] == ["A", "B"]


def test_one_changed_byte_is_seen_though_size_and_mtime_stay(weights):
    before, status = sha256_of(weights), weights.stat()
    while weights.stat().st_ctime_ns == status.st_ctime_ns:  # Until the file system's clock ticks.
        time.sleep(0.01)
        weights.write_bytes(bytes(500) + b"x" + bytes(499))
        os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert sha256_of(weights) == hashlib.sha256(weights.read_bytes()).hexdigest() != before


def test_a_damaged_cache_is_passed_over(weights, tmp_path):
    digest = sha256_of(weights)
    [entry] = (tmp_path / "cache" / "hashes").iterdir()
    entry.write_text(entry.read_text()[1:])
    assert sha256_of(weights) == digest
