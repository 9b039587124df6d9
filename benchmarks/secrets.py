"""Times masking: `python -m benchmarks.secrets`. Four times the text should take four times as long."""

from timeit import timeit

from giteval.execution.masking import masked_fields
from giteval.runtime.masking.secrets import Masker

LOOPS = ["Refunds take five days. ", "sk-", "eyJ-", "password=", "bearer ", "://a:", "--token=", "basic ", "?a_"]
SIZES = [250_000, 1_000_000]
ATTEMPT = {
    "outcome": "answered",
    "answer": "Refunds take five days, and reach the card that paid. " * 4,
    "contexts": [{"text": "A refund is paid within five working days. " * 10, "source": "refunds.md"}] * 3,
    "latency": 0.2,
}


def seconds_for(masker, text):
    return timeit(lambda: masker.text(text), number=1)


def main():
    masker = Masker()
    for loop in LOOPS:
        times = [f"{seconds_for(masker, loop * (size // len(loop))):.3f} s for {size:,}" for size in SIZES]
        print(f"{loop!r:28}", ", ".join(times))
    print(f"One attempt: {timeit(lambda: masked_fields(masker, ATTEMPT), number=1000) * 1000:.0f} microseconds")


if __name__ == "__main__":
    main()
