"""Chats that a real model server judges."""

import base64
import random
import uuid

from tests.helpers.oracle import dsh

RANDOM = random.Random(1)


DENSE = {
    "digits": "\n".join(",".join(str(RANDOM.randrange(10**6)) for _ in range(8)) for _ in range(40)),
    "hashes": "\n".join(RANDOM.randbytes(32).hex() for _ in range(40)),
    "ids": "\n".join(str(uuid.UUID(int=RANDOM.getrandbits(128))) for _ in range(60)),
    "base64": base64.b64encode(RANDOM.randbytes(2400)).decode(),
}


DONE = {"text": "Done."}


HELLO = {"say": "Hello", "replies": [DONE]}


def refused(release, home, probes):
    return dsh.errors(dsh.ask("continue", release, home, list(probes), probes=probes))
