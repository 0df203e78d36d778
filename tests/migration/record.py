"""Record review.R again, with live R: `python tests/migration/record.py`."""

import json
from pathlib import Path

from pydta.migration.recording import record

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    recording = record(here / "review.R", here, 120, "utf-8")
    recording["versions"] = {name: recording["versions"][name] for name in ("R", "meta", "lme4")}
    recording |= {"folder": ".", "folders": []}
    (here / "review.json").write_text(json.dumps(recording) + "\n", encoding="utf-8")
