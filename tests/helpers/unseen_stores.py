"""The ways in which a home can have sessions that the doctor cannot see."""

import errno
import os

from tests.helpers.homes import set_root, take_over_by_sqlite
from tests.helpers.systems import symlink


def refuse_to_list(folder, patch):
    """As a folder without permission does, which root would read all the same."""
    for name in "scandir", "listdir":

        def refusing(path=".", original=getattr(os, name)):  # noqa: B008
            if str(path).endswith(str(folder)):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return original(path)

        patch.setattr(os, name, refusing)


def a_missing_disk(home, patch):
    set_root(home / "profiles/work", home.parent / "disk/sessions")


def an_empty_mount_point(home, patch):
    (home.parent / "disk").mkdir()
    set_root(home / "profiles/work", home.parent / "disk")


def a_link_to_a_missing_disk(home, patch):
    symlink(home / "data", home.parent / "disk")
    set_root(home / "profiles/work", "!!js dshHomePath('data', 'logs')")


def a_relative_root(home, patch):
    set_root(home / "profiles/work", "'./.sessions'")


def a_computed_root(home, patch):
    set_root(home, "!!js process.env.LOGS")


def a_relative_root_of_an_agent(home, patch):
    set_root(home / "agents/a1/profiles/web", "logs")


def an_agent_on_a_missing_disk(home, patch):
    (home / "agents").mkdir()
    symlink(home / "agents/a1", home.parent / "disk")


def a_patch_that_is_no_yaml(home, patch):
    set_root(home / "profiles/work", "[unclosed")


def a_profile_that_uses_sqlite(home, patch):
    (home / "profiles/work").mkdir(parents=True)
    (home / "profiles/work/cordis.patch.yml").write_text(
        "- insert:\n  - name: '@deepseek-ai/dsh-session-persistence-sqlite'\n    config: {path: all.db}\n"
    )


def a_store_in_sqlite(home, patch):
    take_over_by_sqlite(home, "another")


def a_store_without_permission(home, patch):
    (home / "logs").mkdir()
    set_root(home / "profiles/work", "!!js dshHomePath('logs')")
    refuse_to_list(home / "logs", patch)


def agents_without_permission(home, patch):
    (home / "agents").mkdir()
    refuse_to_list(home / "agents", patch)


def a_linked_workspace(home, patch):
    (home.parent / "disk").mkdir()
    symlink(home / "sessions/--linked--", home.parent / "disk")


def a_workspace_on_a_missing_disk(home, patch):
    symlink(home / "sessions/--linked--", home.parent / "disk")


def a_workspace_without_permission(home, patch):
    (home / "sessions/--private--").mkdir()
    refuse_to_list(home / "sessions/--private--", patch)


# These get a note where a command can do without them.
UNSEEN_STORES = [
    *(a_missing_disk, an_empty_mount_point, a_link_to_a_missing_disk, a_relative_root, a_computed_root),
    *(a_relative_root_of_an_agent, an_agent_on_a_missing_disk, a_profile_that_uses_sqlite, a_store_in_sqlite),
]
UNREADABLE_STORES = [a_patch_that_is_no_yaml, a_store_without_permission, agents_without_permission]
UNSEEN_PARTS = [a_linked_workspace, a_workspace_on_a_missing_disk, a_workspace_without_permission]
ALL_UNSEEN = [*UNSEEN_STORES, *UNREADABLE_STORES, *UNSEEN_PARTS]
