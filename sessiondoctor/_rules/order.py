"""The checks, in the order in which faults hide each other. An empty id is restored before its call can dangle."""

from collections.abc import Callable, Iterator

from sessiondoctor._rules import (
    bookkeeping,
    call_identity,
    header,
    images,
    invalid,
    legacy,
    notes,
    numbering,
    pairing,
    placement,
    poison,
    provenance,
    rejections,
    replacements,
    settings,
    shapes,
    strays,
    structure,
)
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import Issue

Check = Callable[[Exam], Iterator[Issue]]

# While one of these stands, nothing is written: a newer dsh could take the result and drop its tail in silence.
NUMBERING: tuple[Check, ...] = (numbering.bad_lines, numbering.seqs)

CHECKS: tuple[Check, ...] = (
    *NUMBERING,
    # Single rows.
    header.members,
    shapes.bad_citations,
    shapes.message_ids,
    shapes.string_results,
    shapes.missing_streams,
    shapes.plugin_sources,
    shapes.turn_end_reasons,
    shapes.null_usage,
    call_identity.empty_ids,
    call_identity.empty_names,
    invalid.invalid_rows,
    shapes.unknown_events,
    legacy.unconvertible_rows,
    header.seed_marker,
    # Turns, steps and calls.
    call_identity.repeated_ids,
    pairing.misplaced_results,
    structure.turn_structure,
    placement.late_events,
    placement.prompt_before_step,
    placement.system_head,
    strays.unadvertised_calls,
    strays.orphan_results,
    pairing.dangling_calls,
    pairing.inexact_repairs,
    # What refers to them.
    replacements.bad_replacements,
    replacements.parted_pairs,
    pairing.separated_results,
    bookkeeping.retry_chains,
    bookkeeping.repeated_subcalls,
    bookkeeping.title_citations,
    bookkeeping.inbox_splices,
    bookkeeping.broken_records,
    provenance.chunk_provenance,
    provenance.stream_mismatches,
    # The next request.
    settings.sandbox_mode,
    settings.tool_lists,
    call_identity.invalid_arguments,
    poison.lone_surrogates,
    poison.unsupported_content,
    images.missing_attachments,
    images.rejected_images,
    # Notes.
    rejections.failing_turns,
    notes.turns_ending_on_results,
    notes.retired_preset,
    call_identity.reused_ids,
    images.unchecked_images,
    invalid.unusual_rows,
)
