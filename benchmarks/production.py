"""Time and memory of `giteval import` on a large export: `python -m benchmarks.production [TRACES]`."""

import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import GITEVAL, environment, hardware


def questions(count):
    """No two are alike, which is the worst case for memory."""
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(5000)]
    return (" ".join(chance.choices(words, k=40)) for _ in range(count))


def spans(number, question):
    def span(index, operation, **values):
        values = {"gen_ai.operation.name": operation} | {key.replace("__", "."): v for key, v in values.items()}
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        start = (1_700_000_000 + number * 10 + index) * 10**9
        ids = {"traceId": f"{number:032x}", "spanId": f"{index:016x}", "parentSpanId": f"{1:016x}" * (index > 1)}
        times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 10**8)}
        return {**ids, "name": operation, **times, "attributes": attributes}

    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    call = {"gen_ai__tool__name": f"tool_{number % 7}", "gen_ai__tool__call__arguments": json.dumps({"id": number})}
    return [
        span(1, "invoke_agent", feedback="down" if number % 20 == 0 else "up"),
        span(2, "execute_tool", **call, gen_ai__tool__call__result=question * 4),
        span(
            3,
            "chat",
            gen_ai__input__messages=said("user", question),
            gen_ai__output__messages=said("assistant", question * 2),
        ),
    ]


def write_document(file, count):
    """All in one list of one document, so that no line or item bounds what is read at once."""
    file.write('{"resourceSpans": [{"scopeSpans": [{"spans": [')
    for number, question in enumerate(questions(count), 1):
        file.write("," * (number > 1) + json.dumps(spans(number, question))[1:-1])
    file.write("]}]}]}")


def write_log(file, count):
    for number, question in enumerate(questions(count)):
        messages = [{"role": "user", "content": question}, {"role": "assistant", "content": question * 2}]
        print(json.dumps({"id": f"chat-{number}", "messages": messages}), file=file)


def measured(folder, *arguments):
    began = time.perf_counter()
    process = subprocess.Popen(
        [*GITEVAL, "import", *arguments], cwd=folder, env=environment(), stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The import failed.")
    return f"{time.perf_counter() - began:.0f} | {usage.ru_maxrss / 1024:.0f}"


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    print(f"{hardware()}; {count:,} traces\n\n| Export | MB | Options | Wall s | Peak MB |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, write, option_sets in [
            ("otlp.json", write_document, [[], ["--where", "feedback=down"]]),
            ("chats.jsonl", write_log, [["--from", "production"]]),
        ]:
            with (file := Path(scratch, name)).open("w", encoding="utf-8") as opened:
                write(opened, count)
            for number, options in enumerate(option_sets):
                options = [*options, "--sample", "40"]
                figures = measured(scratch, name, *options, "--out", f"{file.stem}-{number}.yaml")
                print(f"| {name} | {file.stat().st_size / 1e6:.0f} | `{' '.join(options)}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
