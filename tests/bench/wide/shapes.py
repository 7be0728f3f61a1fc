"""The shapes at which each operation is measured: its usual one, and that with one thing changed."""

from dataclasses import replace

from bench.wide.case import Shape

LARGE = 900_000
MILLION = 1_000_000


def _around(usual, python=True, topics=True, **large):
    """`large` is what must change with the large payloads, for a call to stay within the limits."""
    shapes = {
        "usual": usual,
        "events x10": replace(usual, events=10 * usual.events),
        "100 B": replace(usual, size=100),
        "90 KB": replace(usual, size=LARGE // 10, events=400, **large),
        "900 KB": replace(usual, size=LARGE, events=80, **large),
        "50 topics": topics and replace(usual, topics=50),
        "500 topics": topics and replace(usual, topics=500),
        "one key": replace(usual, keys=1, events=usual.events // 4),
        "own keys": replace(usual, keys=MILLION),
        "+2 ms": replace(usual, round_trip_ms=2),
        "Python": python and replace(usual, python=True, events=usual.events // 4),
        "Python, events x10": python and replace(usual, python=True, events=usual.events // 4 * 10),
    }
    return {label: shape for label, shape in shapes.items() if shape}


def _burst(callers):
    """Every caller sends messages of 14 MB at the same time."""
    return Shape(callers * 16, size=LARGE, callers=callers, per_call=16, per_step=16)


TRANSACT = Shape(800, callers=8)
CHECK = Shape(2000, size=100, callers=8)
SUBSCRIBE = Shape(4000)
CONSUME = Shape(6000)
MILLION_KEYS = Shape(MILLION, size=100, keys=MILLION, per_call=100)

SHAPES = {
    "transact": _around(TRANSACT)
    | {
        "10 steps": replace(TRANSACT, events=4000, per_call=10),
        "100 steps": replace(TRANSACT, events=4000, per_call=100),
        "8 x 14 MB": _burst(8),
    },
    "import": _around(Shape(10_000, per_call=100), per_call=1)
    | {"4 x 14 MB": _burst(4), "a million keys": MILLION_KEYS},
    "commit": {
        "900 KB": Shape(128, size=LARGE, callers=16),
        "32 x 3.6 MB": Shape(128, size=LARGE, callers=32, per_call=4),
        "16 x 14 MB": _burst(16),
    },
    "check": _around(CHECK, topics=False, keys=20)
    | {
        "100 a call": replace(CHECK, events=40_000, per_call=100),
        "1,000 a call": replace(CHECK, events=40_000, per_call=1000),
    },
    "subscribe": _around(SUBSCRIBE)
    | {
        "4 subscriptions": Shape(10_000, subscriptions=4),
        "4 subscriptions, 900 KB": Shape(80, size=LARGE, subscriptions=4),
    },
    "subscribe-insert": _around(Shape(1000), topics=False),
    "http": _around(SUBSCRIBE),
    "consume": _around(CONSUME, python=False, topics=False)
    | {
        "a transaction each": Shape(5000, batch_size=1),
        "5 ms, 1 worker": Shape(200, workers=1, handler_ms=5),
        "5 ms, 32 workers": Shape(10_000, workers=32, handler_ms=5),
    },
    "consume-batch": _around(CONSUME, python=False) | {"a million keys": MILLION_KEYS},
    "delay": _around(Shape(5000, per_call=100), per_call=1),
    "replay": _around(Shape(4000), python=False),
    "unpark-relay": _around(Shape(5000), python=False),
    "unpark-subscription": _around(Shape(1000), python=False),
}
