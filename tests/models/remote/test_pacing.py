import pytest

from astray.models.base import GenerateRequest, Prompt
from astray.models.remote import pacing
from astray.models.remote.backend import completion_of
from astray.models.remote.client import FatalError, RejectedError, TransientError, Usage, Written
from astray.models.remote.pacing import Gate, Pacer, gate_of


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when the pacer sleeps."""
    now = [0.0]
    monkeypatch.setattr(pacing.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Pacer, "_sleep", lambda self, seconds: now.__setitem__(0, now[0] + seconds))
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
    assert Pacer(Gate(), 5).call(send) == "reply"
    assert times == [0, 7, 37]


def test_the_rate_counts_retries_too(clock):
    pacer, times = Pacer(Gate(2), 5), []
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
        Pacer(Gate(), 3).call(sending(clock, times := [], *[error] * 9))
    assert len(times) == attempts


def failure(kind):
    error = TransientError(kind)
    error.is_busy, error.is_unreached = kind == "busy", kind == "unreached"
    return error


def down_until(clock, seconds, kind, times):
    def send():
        times.append(clock[0])
        if clock[0] < seconds:
            raise failure(kind)
        return "reply"

    return send


@pytest.mark.parametrize("kind", ["busy", "unreached", "500"])
def test_an_outage_is_waited_for_up_to_ten_minutes(clock, kind):
    pacer = Pacer(Gate())
    pacer.note_answer()
    assert pacer.call(down_until(clock, 570, kind, sent := []), down_until(clock, 570, kind, [])) == "reply"
    assert pacer.waiting_for == kind
    # A 500 may be billed, so the waiting is done with tiny requests.
    assert len(sent) == 3 if kind == "500" else len(sent) > 30
    pacer.note_answer()
    with pytest.raises(FatalError, match="raise --patience"):
        pacer.call(down_until(clock, 1300, kind, []), down_until(clock, 1300, kind, []))
    assert 1170 < clock[0] < 1230


def test_a_wrong_address_fails_at_once(clock):
    with pytest.raises(TransientError):
        Pacer(Gate()).call(down_until(clock, 60, "unreached", []))
    assert clock[0] < 1


def test_a_request_that_always_fails_on_a_sound_service_is_given_up(clock):
    pacer = Pacer(Gate())
    pacer.note_answer()
    with pytest.raises(TransientError):
        pacer.call(down_until(clock, 9000, "500", sent := []), pacer.note_answer)
    assert len(sent) == 8


def test_models_at_one_address_share_its_rate():
    first = gate_of("http://a", 1)
    assert (first.take_turn(), gate_of("http://b", 1).take_turn()) == (0, 0)
    assert gate_of("http://a", 1).take_turn() > 50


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
