"""Lets time pass for a prefix, by moving all that it has on record into the past."""

import json
import os
from datetime import datetime, timedelta


def let_days_pass(prefix_path, days):
    def earlier(text):
        return (datetime.fromisoformat(text.replace("Z", "+00:00")) - timedelta(days=days)).isoformat()

    def change(path, how):
        content = json.loads(path.read_text())
        how(content)
        path.write_text(json.dumps(content))

    def in_lives(content):
        for life in content["builds"].values():
            life |= {key: earlier(value) for key, value in life.items() if isinstance(value, str)}

    change(prefix_path / "lifecycle.json", in_lives)
    for manifest in prefix_path.glob("builds/[0-9]*/manifest.json"):
        change(manifest, lambda content: content.update(created=earlier(content["created"])))
    for pattern in ("was-live/*", "usage/*,*", "logs/*", "results/logs/*"):
        for path in prefix_path.glob(pattern):
            os.utime(path, ns=(0, path.stat().st_mtime_ns - days * 86400 * 10**9))
    # A record's name has its day, so that tomorrow's use makes a new one.
    for record in prefix_path.glob("usage/*,*"):
        build, _, *rest = record.name.split(",")
        record.rename(record.with_name(",".join([build, str(record.stat().st_mtime_ns), *rest])))
