"""`make chaos`. Pass options as `make chaos ARGS="--seed 2"`."""

import argparse
import dataclasses
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.scenario import Plan, run_chaos


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Checks exactly once under faults.")
    for field in dataclasses.fields(Plan):
        flag = "--" + field.name.replace("_", "-")
        if field.type is bool:
            parser.add_argument(flag, action="store_true")
        else:
            parser.add_argument(flag, type=field.type, default=field.default, help="default: %(default)s")
    plan = Plan(**vars(parser.parse_args()))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory, started = Path(tempfile.mkdtemp(prefix="kubeverdict-chaos-")), time.monotonic()

    def say(text):
        print(f"{time.monotonic() - started:5.0f} s  {text}", flush=True)

    say(f"working in {directory}, which is kept if the check fails")
    result = run_chaos(plan, directory, say)
    counts = "{matched:,} matched, {findings:,} differ, {unverified:,} unverified".format_map(result.verification)
    say(f"replay --verify of {result.published:,} rows: {counts}")
    say(f"{len(result.crashes)} workers exited by themselves")
    say("PASSED" if result.passed else "FAILED")
    if not result.passed:
        sys.exit(1)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
