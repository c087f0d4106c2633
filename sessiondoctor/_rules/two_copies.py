"""What to do after dsh has crashed for having loaded its tools twice."""

import shlex

from sessiondoctor._paths import plain
from sessiondoctor._rules.surroundings import Surroundings
from sessiondoctor._store.profiles import SecondCopy, second_copies


def removal_of(copy: SecondCopy) -> str:
    if copy.plugin is None:
        folder = plain(copy.folder)
        return f"The profile {copy.profile} has a second copy of dsh-tools that no plugin needs. Delete {folder}"
    cause = f"The plugin {copy.plugin} brings a second copy of dsh-tools into the profile {copy.profile}."
    if copy.profile == "desktop":  # dsh's command refuses to change it
        return f"{cause} Remove it on the desktop app's page for plugins."
    return (
        f"{cause} To remove it, run: dsh plugin --profile {shlex.quote(copy.profile)} remove {shlex.quote(copy.plugin)}"
    )


def advice_after_a_crash(around: Surroundings) -> str:
    copies = list(second_copies(around.place.home)) if around.place else []
    cause = " ".join(map(removal_of, copies)) or (
        "dsh has loaded two copies of dsh-tools, usually through a plugin or a source build."
    )
    return f"This will happen again until the installation is mended. {cause}"
