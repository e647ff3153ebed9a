"""A story as a person reads it: for each life, what holds and then how it came about."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from models.decisions import KINDS
from streams.history import terminal
from streams.history.explain.target import Row
from streams.history.explain.timeline import Change, Life, Step, Story, own_columns
from streams.history.terminal import counted, shown, styled

_MARKS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
# The explanation says the first two, and faults get a line of their own.
_SAID_OTHERWISE = ("reason", "explanation", "error", "warnings_json")
_EMPTY = (None, "", "[]", "{}")
_CAUSES = {"Policy": "a change of policy", "Forget": "the cluster was forgotten"}


def print_story(story: Story) -> None:
    console = terminal.console()
    console.print(styled(story.target, "bold") + styled(f" as of {_time(story.at)}" if story.at else ""))
    for life in story.lives:
        _print_life(console, story, life)
    if not story.lives:
        console.print(f"\nNothing had been decided about it yet. Its first row is of {_time(story.next_time)}.")
    elif story.later_rows:
        console.print(f"\nLeft out: {counted(story.later_rows, 'later row')}, from {_time(story.next_time)} on.")


def _print_life(console: Console, story: Story, life: Life) -> None:
    namesakes = [
        other for other in story.lives if (other.cluster, other.object_kind) == (life.cluster, life.object_kind)
    ]
    title = f"{life.object_kind} in cluster {life.cluster}" + (f", uid {life.uid}" if life.uid else "")
    if len(namesakes) > 1:
        title += f" ({[id(other) for other in namesakes].index(id(life)) + 1} of {len(namesakes)} with this name)"
    console.print()
    console.print(styled(title, "bold underline"))
    console.print()
    if life.held:
        console.print(styled("What held then" if story.at else "What holds now", "bold"))
        rows = sorted(life.held.values(), key=lambda row: (story.target.kinds.index(row["kind"]), row["subject"]))
        _print_grid(console, [(Text(" "), styled(_label(row), "cyan"), _state(row)) for row in rows])
    else:
        console.print(styled(f"Gone since {_time(life.steps[-1].time)}", "bold"))
    console.print()
    console.print(styled("Timeline", "bold"))
    width = max(len(terminal.printable(_label(change.row))) for step in life.steps for change in step.changes)
    for step in life.steps:
        console.print(Text.assemble("  ", styled(_time(step.time), "bold"), "  ", _cause(step)), soft_wrap=True)
        _print_grid(console, [_change_line(change, width) for change in step.changes])


def _print_grid(console: Console, lines: Iterable[tuple[Text, Text, Text]]) -> None:
    grid = Table.grid(padding=(0, 1))
    for _ in range(3):
        grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(*line)
    console.print(grid)


def _time(time: str | None) -> str:
    return time.replace(".000Z", "Z") if time else "an unknown time"


def _label(row: Row) -> str:
    per = KINDS[row["kind"]].per
    return f"{row['kind']} {shown(row[per])}" if per and row.get(per) is not None else row["kind"]


def _state(row: Row) -> Text:
    skipped = (*_SAID_OTHERWISE, KINDS[row["kind"]].per)
    values = [
        f"{name}={shown(value)}"
        for name, value in own_columns(row).items()
        if name not in skipped and value not in _EMPTY
    ]
    return Text("\n").join([styled(row.get("explanation")), *_faults(row), styled("  ".join(values), "dim")])


def _faults(row: Row) -> list[Text]:
    faults = [styled(f"error: {row['error']}", "red")] if row.get("error") else []
    if row.get("warnings_json") not in _EMPTY:
        faults.append(styled(f"warnings: {row['warnings_json']}", "yellow"))
    return faults


def _change_line(change: Change, width: int) -> tuple[Text, Text, Text]:
    row = change.row
    mark, colour = _MARKS.get(row["op"], ("?", ""))
    if row["op"] == "delete":
        lines = [styled("ended", "dim")]
    elif change.before is None:
        lines = [styled(row.get("explanation")), *_faults(row)]
    else:
        columns = change.columns
        lines = [styled(row["explanation"])] if "explanation" in columns else []
        lines += [
            terminal.change(name, *pair) for name, pair in columns.items() if name not in ("explanation", "reason")
        ]
    label = styled(_label(row), "cyan")
    label.pad_right(width - len(label))
    return styled(f"    {mark}", colour), label, Text("\n").join(lines)


def _cause(step: Step) -> Text:
    row = step.changes[0].row
    if row["cause_kind"] == "Snapshot":
        text = f"a snapshot of {row['cause_name']} objects"
    else:
        text = _CAUSES.get(row["cause_kind"]) or f"{row['cause_kind']} {row['cause_name']}"
    if row["cause_kind"] == "Policy":
        text += f", to {row['policy_id']}"
    if row["cause_user"]:
        text += f", by {row['cause_user']}"
    version = row["cause_resource_version"] and f"version {row['cause_resource_version']}"
    evidence = ", ".join(filter(None, [version, row["cause_source"]]))
    return styled(text) + styled(f" ({evidence})" if evidence else "", "dim")
