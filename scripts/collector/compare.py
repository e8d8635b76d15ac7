#!/usr/bin/env python3
"""Compares what the Collector wrote to profiles.json with the folded stacks beside it. The argument is the number of files sent."""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any


def normal(stack: str) -> str:
    """The command drops the numbers of generated classes only where it reads several files."""
    return re.sub(r"[.+]0x[0-9a-f]+|(?<=Proxy)\d+", "", stack)


def folded(name: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in Path(name).read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        counts[normal(stack)] += int(count)
    return counts


def by_key(entries: Any, strings: list[str]) -> dict[str, Any]:
    """The Collector may move a key or a text into the table of strings. Numbers become `int`."""

    def plain(value: Any) -> Any:
        if "intValue" in value:
            return int(value["intValue"])
        return value.get("stringValue") or strings[value["stringValueStrindex"]]

    return {entry.get("key") or strings[entry["keyStrindex"]]: plain(entry["value"]) for entry in entries}


def spell(tables: Any, sample: Any) -> str:
    strings = tables["stringTable"]
    entries = (tables["attributeTable"][index] for index in sample.get("attributeIndices", []))
    attributes = by_key(entries, strings)
    frames = [attributes.get("thread.name", "(no thread)")]
    for index in reversed(tables["stackTable"][sample["stackIndex"]]["locationIndices"]):
        [line] = tables["locationTable"][index]["lines"]
        name = strings[tables["functionTable"][line["functionIndex"]]["nameStrindex"]]
        frames.append(f"{name}:{line['line']}" if "line" in line else name)
    return normal(";".join(frames + ([attributes["class"]] if "class" in attributes else [])))


def main() -> None:
    received: dict[str, Counter[str]] = {}
    ids: list[str] = []
    requests = [json.loads(line) for line in Path("profiles.json").read_text().splitlines()]
    assert len(requests) == int(sys.argv[1]) > 1, len(requests)
    for request in requests:
        tables = request["dictionary"]
        [resource] = request["resourceProfiles"]
        facts = by_key(resource["resource"]["attributes"], tables["stringTable"])
        assert facts["service.name"] == "shop" and facts["tier"] == "gold", facts
        assert isinstance(facts["process.pid"], int) and "host.name" in facts, facts
        for profile in resource["scopeProfiles"][0]["profiles"]:
            ids.append(profile["profileId"])
            start = int(profile["timeUnixNano"])
            counts = received.setdefault(tables["stringTable"][profile["sampleType"]["typeStrindex"]], Counter())
            for sample in profile["samples"]:
                counts[spell(tables, sample)] += sum(map(int, sample["values"]))
                times = map(int, sample.get("timestampsUnixNano", []))
                assert all(start <= time <= start + int(profile["durationNano"]) for time in times), sample
    assert len(set(ids)) == len(ids)
    for sample_type, name in [("samples", "cpu.folded"), ("alloc_space", "allocated.folded")]:
        ours, theirs = folded(name), received[sample_type]
        assert ours and ours == theirs, (list(ours - theirs)[:1], list(theirs - ours)[:1])
        print(f"{sample_type}: {ours.total()} in {len(ours)} stacks arrived unchanged, from {len(requests)} files")


main()
