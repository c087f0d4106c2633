"""What a model must know to go on with work that it can no longer see. It is picked by rule, and is in English."""

from collections.abc import Container, Iterable, Iterator

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._codec.values import dig, string
from sessiondoctor._conversation.answers import ASK, PRESENT_PLAN, late_answers
from sessiondoctor._conversation.messages import Message, messages_of
from sessiondoctor._conversation.tool_calls import Status, on_one_line, output_of
from sessiondoctor._formats import builders
from sessiondoctor._formats.directories import as_seen_from
from sessiondoctor._formats.messages import with_own_kind
from sessiondoctor._formats.vocabulary import GOAL_CHANGE
from sessiondoctor._rules.shared.actions import Action, actions
from sessiondoctor._rules.shared.handover.fitting import Section
from sessiondoctor._rules.shared.hiding import answers_among
from sessiondoctor._rules.shared.progress import latest, newest_first, open_among, unfinished_goal
from sessiondoctor._rules.shared.withheld import Withheld
from sessiondoctor._rules.views.exam import Exam

_REPORT_SOURCES = ("subagent-settled", "subagent-report", "agent-message", "team-message")
_VITAL, _IMPORTANT, _USEFUL = 12, 6, 2
_LAST_RESULTS = 5
_EARLIER_FAILURES = 3
_END_OF_A_RESULT = 600  # characters
_TOLD_ELSEWHERE = (ASK, PRESENT_PLAN, "todo_write", "create_goal", "get_goal", "update_goal")


def _in_turn(turn: int | None) -> str:
    return f" (turn {turn})" if turn else ""


def _indented(text: str) -> str:
    """So that no line of it passes for one of the handover's own."""
    return well_formed(text.strip()).replace("\n", "\n    ")


def _source_kind_of(message: Message) -> str:
    return str(with_own_kind(message.source, "user").get("kind")) if isinstance(message.source, dict) else ""


def _is_delegation(action: Action) -> bool:
    return action.tool.startswith("subagent") and action.status is Status.WORKED


class Sections:
    """Of the work in these rows."""

    def __init__(self, exam: Exam, rows: Container[int]) -> None:
        self._exam, self._rows = exam, rows
        self._withheld = exam.shared(Withheld)
        self._actions = [action for action in exam.shared(actions) if action.reply_row in rows]
        self._directories = list(newest_first(exam, "working-directory/change"))

    def _turn_of(self, row: int) -> int | None:
        turn = self._exam.turns.at(row)
        return turn.number if turn else None

    def _name(self, action: Action) -> str:
        return action.name_without_subject if self._withheld.words(action.reply_row) else action.name

    def _output(self, action: Action) -> str:
        if action.result_row is None or self._withheld.output(action.result_row):
            return ""
        return output_of(self._exam.current_event(action.result_row)).strip()

    def _from_others(self) -> Iterator[tuple[int, Message]]:
        """Messages in the user's role that the user did not type, also those that still wait in the queue."""
        exam = self._exam
        for row in exam.of_kind("user/message"):
            if row in self._rows and row not in exam.surface.humans:
                yield from ((row, message) for message in messages_of(exam.current_event(row)))
        for waiting in (waiting for queue in exam.inbox.queues.values() for waiting in queue):
            if waiting.row in self._rows:
                queued = messages_of(exam.log.event(waiting.row))
                yield from ((waiting.row, message) for message in queued if message.id == waiting.id)

    def may_have_run(self) -> Section:
        entries = [self._name(action) + _in_turn(action.turn) for action in self._actions if action.needs_checking]
        heading = "Calls that may have run. Check what they did before you repeat one, even if a prompt asks for it:"
        return Section("may_have_run", heading, entries, _VITAL + 1)

    def goal(self) -> Section:
        change = unfinished_goal(self._exam)
        entries = []
        if change and not self._withheld.words(change.row):
            goal = change.data["goal"]
            obstacle = dig(goal, "blockedReason", "message")
            entries.append(_indented(goal["objective"] + (f"\nIt was blocked: {obstacle}" if obstacle else "")))
        elif change is None and (last := latest(self._exam, GOAL_CHANGE)):
            is_over = last.data["operation"] in ("complete", "clear")
            entries += ["It is finished, or was cleared. Do not go on with it."] if is_over else []
        return Section("goal", "The goal:", entries, _VITAL)

    def todos(self) -> Section:
        lists = (each for each in newest_first(self._exam, "todo/write") if not self._withheld.words(each.row))
        latest = next(lists, None)
        if latest is None or not (still_open := open_among(latest)):
            return Section("todos", "", [], _VITAL)
        done = [todo for todo in latest.data["todos"] if todo not in still_open]
        entries = [f"[{todo['status']}] {_indented(todo['content'])}" for todo in [*done, *still_open]]
        return Section("todos", f"Your to-dos{_in_turn(self._turn_of(latest.row))}:", entries, _VITAL)

    def _said_in(self, action: Action) -> list[str]:
        if action.result_row is None or self._withheld.answer(action.result_row):
            return []
        return answers_among(self._exam, [action.reply_row, action.result_row])

    def plan(self) -> Section:
        presented = (action for action in reversed(self._actions) if action.tool == PRESENT_PLAN)
        plans = (plan for action in presented if action.status is Status.WORKED for plan in self._said_in(action))
        entries = [_indented(plan)] if (plan := next(plans, None)) else []
        return Section("plan", "The latest plan that the user approved:", entries, _VITAL)

    def answers(self) -> Section:
        found = [
            (action.reply_row, answer)
            for action in self._actions
            if action.tool == ASK or (action.tool == PRESENT_PLAN and action.status is not Status.WORKED)
            for answer in self._said_in(action)
        ]
        for row, message in self._from_others():
            if not self._withheld.answer(row):
                found += ((row, answer) for answer in late_answers(message))
        entries = [_indented(answer) for _, answer in sorted(found, key=lambda pair: pair[0])]
        return Section("answers", "What the user answered. It still holds:", entries, _VITAL)

    def prompts(self, rows: Iterable[int]) -> Section:
        """Of the prompts in `rows`, each text once."""
        turns: dict[str, int | None] = {}
        for row in sorted(row for row in rows if not self._withheld.words(row)):
            for text in (message.words.strip() for message in messages_of(self._exam.current_event(row))):
                turns.setdefault(text, self._turn_of(row))
        entries = [_indented(text) + _in_turn(turn) for text, turn in turns.items() if text]
        heading = "What the user wrote in turns that you no longer see in full. What it forbids is still forbidden:"
        return Section("prompts", heading, entries, _IMPORTANT)

    def _path(self, action: Action) -> str:
        if self._withheld.words(action.reply_row):
            return action.name_without_subject
        workspace = string(self._exam.log.header.get("cwd")) or "."
        directory = next((each.data["cwd"] for each in self._directories if each.row < action.reply_row), workspace)
        return on_one_line(as_seen_from(workspace, directory, action.changed_file or ""))

    def _last_change_of_each_file(self, status: Status) -> dict[str, Action]:
        changes = (action for action in self._actions if action.changed_file and action.status is status)
        last = {self._path(action): action for action in changes}
        return dict(sorted(last.items(), key=lambda pair: pair[1].reply_row))

    def changed_files(self) -> Section:
        changed = self._last_change_of_each_file(Status.WORKED)
        entries = [path + _in_turn(action.turn) for path, action in changed.items()]
        heading = "Files that you changed, by their paths from the workspace. Commands may have changed others:"
        return Section("changed_files", heading, entries, _IMPORTANT)

    def failed_changes(self) -> Section:
        changed, entries = self._last_change_of_each_file(Status.WORKED), []
        for path, action in self._last_change_of_each_file(Status.FAILED).items():
            was_retried = path in changed and changed[path].reply_row > action.reply_row
            why = "a later change to this file worked" if was_retried else on_one_line(self._output(action), 160)
            entries.append(f"{path}{_in_turn(action.turn)}: {why or 'failed'}")
        return Section("failed_changes", "Changes to files that failed:", entries, _IMPORTANT)

    def reports(self) -> Section:
        delegations = filter(_is_delegation, self._actions)
        found = [(each.reply_row, self._name(each), self._output(each)) for each in delegations]
        for row, message in self._from_others():
            if _source_kind_of(message) in _REPORT_SOURCES and not self._withheld.output(row):
                found.append((row, "A subagent", message.words))
        entries = [
            _indented(f"{who}{_in_turn(self._turn_of(row))}:\n{text}") for row, who, text in sorted(found) if text
        ]
        return Section("reports", "What subagents reported:", entries, _USEFUL + 1)

    def _worth_quoting(self) -> list[Action]:
        """The last few, and before them the last commands that failed. Of a call that was repeated, the latest."""
        ended = [
            action
            for action in self._actions
            if action.status in (Status.WORKED, Status.FAILED)
            and not (action.changed_file or action.tool in _TOLD_ELSEWHERE or _is_delegation(action))
        ]
        latest = {action.name: action for action in ended}
        distinct = [action for action in ended if latest[action.name] is action]
        failing = [each for each in distinct[:-_LAST_RESULTS] if each.status is Status.FAILED and not each.only_looks]
        return failing[-_EARLIER_FAILURES:] + distinct[-_LAST_RESULTS:]

    def results(self) -> Section:
        changes = (each.reply_row for each in self._actions if each.changed_file and each.status is Status.WORKED)
        last_change, entries = max(changes, default=0), []
        for action in self._worth_quoting():
            if output := self._output(action):
                end = output if len(output) <= _END_OF_A_RESULT else "..." + output[-_END_OF_A_RESULT:]
                when = _in_turn(action.turn) + (", before later changes to files," * (action.reply_row < last_change))
                entries.append(_indented(f"{self._name(action)}{when} {action.status.value}:\n{end}"))
        return Section("results", "How the last results ended:", entries, _USEFUL)

    def earlier_handover(self) -> Section:
        """A session that was rescued before holds its older calls only as text."""
        notes = (message for _, message in self._from_others() if message.id.startswith(builders.HANDOVER_ID))
        entries = [_indented(note.words.partition("\n")[2]) for note in notes]
        return Section(
            "earlier_handover", "From an earlier handover, as far as nothing below outdates it:", entries, _IMPORTANT
        )

    def of_the_work(self) -> list[Section]:
        """All but what the user said. The warning comes last, so that the history ends on it."""
        return [
            self.earlier_handover(),
            self.goal(),
            self.changed_files(),
            self.failed_changes(),
            self.reports(),
            self.results(),
            self.todos(),
            self.may_have_run(),
        ]
