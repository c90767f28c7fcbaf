import pytest

from astray.models.base import GenerateRequest, Prompt
from astray.models.remote import backend
from astray.models.remote.backend import completion_of
from astray.models.remote.client import FatalError, RejectedError, TransientError, Usage, Written


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when the pacer sleeps."""
    now = [0.0]
    monkeypatch.setattr(backend.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(backend.Pacer, "_sleep", lambda self, seconds: now.__setitem__(0, now[0] + seconds))
    return now


def sending(clock, times, *errors):
    coming = iter(errors)

    def send():
        times.append(clock[0])
        if error := next(coming, None):
            raise error
        return "reply"

    return send


def test_retry_after_is_obeyed(clock):
    send = sending(clock, times := [], TransientError("429", 7), TransientError("429", 30))
    assert backend.Pacer(None, 5).call(send) == "reply"
    assert times == [0, 7, 37]


def test_the_rate_counts_retries_too(clock):
    pacer, times = backend.Pacer(30, 5), []
    pacer.call(sending(clock, times, TransientError("500")))
    pacer.call(sending(clock, times))
    assert times == pytest.approx([0, 2, 4])


@pytest.mark.parametrize(
    ("error", "raised", "attempts"),
    [
        (TransientError("500"), TransientError, 4),
        (RejectedError("400"), RejectedError, 1),
        (TransientError("429", 9000), FatalError, 1),
    ],
)
def test_attempts_are_bounded(clock, error, raised, attempts):
    with pytest.raises(raised):
        backend.Pacer(None, 3).call(sending(clock, times := [], *[error] * 9))
    assert len(times) == attempts


@pytest.mark.parametrize(
    ("text", "prefill", "expected"),
    [
        ("C three.\nD", "continued", ("C three", "stop")),
        ("A one.\nB two.\nC three.\nD", "repeated", ("\nC three", "stop")),
        ("A one", "continued", ("A one", "restarted")),
        ("Sure! C three.", "repeated", ("Sure! C three.", "restarted")),
        ("A one.\nB", "exact", ("A one", "stop")),
        ("<think>Hm.\nSo.</think>\nC three.\nD", "exact", ("<think>Hm.\nSo.</think>\nC three", "stop")),
        ("<think>Hm.\nSo", "exact", ("<think>Hm.\nSo", "length")),
    ],
)
def test_the_continuation_is_found(text, prefill, expected):
    request = GenerateRequest(Prompt("", "Go.", "A one.\nB two.\n"), 9, (".\n",))
    assert completion_of(Written(text, "length", Usage(), {}), request, prefill)[:2] == expected
