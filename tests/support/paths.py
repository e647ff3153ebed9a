import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
CAPTURES = DATA / "captures"
STORY = ROOT / "examples" / "story.jsonl"
KUBEVERDICT = Path(sys.executable).with_name("kubeverdict")
