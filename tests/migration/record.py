"""Record the scripts of these tests again, with live R: `python tests/migration/record.py`."""

import json
from pathlib import Path

from pydta.migration.recording import record

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    for script in (here / "review.R", here / "update/update.R"):
        recording = record(script, script.parent, 120, "utf-8")
        kept = ("R", "meta", "lme4", "metafor")
        recording["versions"] = {k: v for k, v in recording["versions"].items() if k in kept}
        if script.parent == here:
            recording |= {"folder": ".", "folders": []}
        text = json.dumps(recording).replace(script.parent.as_posix(), "<folder>")
        (here / f"{script.stem}.json").write_text(text + "\n", encoding="utf-8")
