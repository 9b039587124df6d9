"""Measures the masks for people's details: `python -m benchmarks.personal_data DATA [--names]`.

DATA is the folder of public data. A span is found when masks cover every letter and digit of it. `--names` adds the
model, and needs the `names` extra.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from giteval.runtime.masking.personal.finding import find_details
from giteval.runtime.masking.personal.labels import is_label
from giteval.runtime.masking.personal.made_up import MadeUpValues
from giteval.runtime.masking.personal.masking import DetailMasker
from giteval.runtime.masking.personal.names import DEFAULT_MODEL, load_name_finder
from giteval.runtime.masking.personal.plain_text import plain
from giteval.runtime.masking.personal.replacing import FoundDetails
from giteval.runtime.masking.secret_shapes import disguise
from giteval.runtime.masking.secrets import Masker

BY_RULE = ("EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE", "US_SSN", "US_DRIVER_LICENSE")
BY_MODEL = ("PERSON", "STREET_ADDRESS")


def labelled_texts(data):
    return [json.loads(line) for line in (data / "personal-data/texts.jsonl").read_text(encoding="utf-8").splitlines()]


def measure(rows, masker):
    """By kind, the spans that were found and all spans; and the texts in which something unlabelled was masked."""
    found, total, overdone = Counter(), Counter(), []
    for row in rows:
        text, masked = row["text"], masker.text(row["text"])
        for span in row["spans"]:
            part = masked[span["start"] : span["end"]]
            total[span["kind"]] += 1
            found[span["kind"]] += part == disguise(text[span["start"] : span["end"]], keep_prefix=False)
        labelled = {at for span in row["spans"] for at in range(span["start"], span["end"])}
        if any(text[at] != masked[at] and at not in labelled for at in range(len(text))):
            overdone.append(text)
    return found, total, overdone


def replaced_by_import(rows):
    """By kind, the spans that no longer stand in the text as they were."""
    gone, values = Counter(), MadeUpValues()
    for row in rows:
        text = row["text"]
        cleaned = FoundDetails(text).made_up(text, values, row["id"])
        gone.update(span["kind"] for span in row["spans"] if text[span["start"] : span["end"]] not in cleaned)
    return gone


def values_in(value, label=""):
    """Each text and whole number, with the name of its field."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from values_in(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from values_in(item, label)
    elif type(value) in (str, int):
        yield str(value), label


def other_values(data):
    """By set, the distinct values of every other public set."""
    sets = {}
    for file in sorted(data.glob("*/*")):
        if file.parent.name in ("personal-data", "licenses") or file.suffix == ".xlsx":
            continue
        text = file.read_text(encoding="utf-8")
        if file.suffix == ".jsonl":
            value = [json.loads(line) for line in text.split("\n") if line.strip()]
        else:
            value = json.loads(text) if file.suffix == ".json" else text.split("\n")
        sets.setdefault(file.parent.name, set()).update(values_in(value))
    return sets


def masked_elsewhere(data):
    """The set, the kind and the text of all that the rules mask there, with no value spared as the project's own."""
    found = set()
    details = DetailMasker()
    for name, values in other_values(data).items():
        changed = ((text, label) for text, label in values if details.mask(text, label) != text)
        for text, label in changed:
            searched = f"{label}: " * is_label(label) + plain(text)
            found.update((name, kind, searched[start:end]) for kind, start, end in find_details(searched))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--names", action="store_true")
    options = parser.parse_args()
    details = DetailMasker(find_names=load_name_finder(DEFAULT_MODEL).find if options.names else None)
    rows = labelled_texts(options.data)
    began = time.perf_counter()
    found, total, overdone = measure(rows, Masker(details=details))
    print(f"{(time.perf_counter() - began) / len(rows) * 1000:.2f} ms a text")
    replaced = replaced_by_import(rows)
    for kind in (*BY_RULE, *BY_MODEL):
        print(f"{kind:20} {found[kind]:4} of {total[kind]}; `import` changes {replaced[kind]}")
    print(f"{'By rule, in all':20} {sum(found[kind] for kind in BY_RULE):4} of {sum(total[kind] for kind in BY_RULE)}")
    print(f"Something unlabelled was masked in {len(overdone)} of {len(rows)} texts.")
    print("Masked by rule in the other sets:")
    for name, kind, value in sorted(masked_elsewhere(options.data)):
        print(f"  {name:20} {kind:6} {value}")


if __name__ == "__main__":
    main()
