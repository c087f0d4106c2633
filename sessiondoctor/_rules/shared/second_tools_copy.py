"""What to do after dsh has crashed for having loaded its tools twice."""

import shlex

from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._store.profiles import SecondCopy, second_copies
from sessiondoctor._words import sentences


def removal_of(copy: SecondCopy) -> str:
    if copy.plugin is None:
        folder = plain(copy.folder)
        return tr(
            "The profile {profile} has a second copy of dsh-tools that no plugin needs. Delete {folder}",
            profile=copy.profile,
            folder=folder,
        )
    cause = tr(
        "The plugin {plugin} brings a second copy of dsh-tools into the profile {profile}.",
        plugin=copy.plugin,
        profile=copy.profile,
    )
    if copy.profile == "desktop":  # dsh's command refuses to change it
        return sentences(cause, tr("Remove it on the desktop app's page for plugins."))
    command = f"dsh plugin --profile {shlex.quote(copy.profile)} remove {shlex.quote(copy.plugin)}"
    return sentences(cause, tr("To remove it, run: {command}", command=command))


def advice_after_a_crash(context: LogContext) -> str:
    copies = list(second_copies(context.stored.home)) if context.stored else []
    cause = sentences(*map(removal_of, copies)) or (
        tr("dsh has loaded two copies of dsh-tools, usually through a plugin or a source build.")
    )
    return sentences(cause, tr("Until the second copy is removed, this will happen again."))
