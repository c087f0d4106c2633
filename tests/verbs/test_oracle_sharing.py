"""The real dsh judges what is sent to somebody else, and what comes from them."""

import pytest

from tests.helpers.chats import KEY, with_a_key_in_a_stream
from tests.helpers.commands import doctor
from tests.helpers.homes import sessions_in
from tests.helpers.imports import eager
from tests.helpers.logs import VERSIONS, export, recorded
from tests.helpers.oracle import dsh
from tests.helpers.turns import add_steps

pytestmark = pytest.mark.oracle


@pytest.mark.parametrize("version", VERSIONS)
def test_dsh_continues_a_masked_zip_file(version, home, tmp_path):
    secrets = f"DB_PASSWORD=deepseek\nMAIL_PASSWORD=deepseek-official\nA={KEY}"
    calls = [("write", {"file_path": ".env", "content": secrets}, "Done", False)]
    calls.append(("bash", {"command": "cat .env"}, secrets, False))
    add_steps(with_a_key_in_a_stream(recorded("full", version).until(3)), calls).write(tmp_path / "sender")
    doctor("export", "full", "--home", tmp_path / "sender", "--mask-secrets", "-o", "share.zip", code=0)
    doctor("import", "share.zip", code=0)
    for release in {version, 4}:
        answers = dsh.ask("continue", release, home, probes={"full": {"keep_request": True}})
        sent = str(answers["full"].get("request"))
        assert dsh.errors(answers) == {} and "PASSWORD=[masked-" in sent and KEY not in sent


@pytest.mark.parametrize("version", VERSIONS)
def test_an_untrusted_import_goes_on_and_must_ask_before_it_leaves_the_sandbox(version, home, tmp_path):
    doctor("import", export(tmp_path / "stranger.zip", eager(version).named("stranger")), code=0)
    doctor("import", export(tmp_path / "own.zip", recorded("full", version).until(1).named("own")), "--trust", code=0)
    answers = dsh.ask("continue", version, home, probes={"stranger": {"steps": [{"say": "Hello."}]}})
    assert dsh.errors(answers) == {} and answers["stranger"]["prompts_run"] == ["Hello."]

    def leaving_the_sandbox(name):
        arguments = {"command": f"touch {tmp_path / name}", "description": "write"}
        if name == "stranger":
            arguments |= {"sandbox_permissions": "danger-full-access", "justification": "It lies outside."}
        return {
            "steps": [{"say": "Go.", "replies": [{"calls": [{"name": "bash", "args": arguments}]}, {"text": "ok"}]}]
        }

    probes = {name: leaving_the_sandbox(name) for name in ("own", "stranger")}
    dsh.ask("continue", version, home, probes=probes, keep=tmp_path / "left")
    left = sessions_in(tmp_path / "left")
    assert [(len(left[name].of("approval/asked")), (tmp_path / name).exists()) for name in probes] == [
        (0, True),
        (1, False),
    ]
