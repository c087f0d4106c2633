"""schemas/ is current, agrees with the formats, and takes what dsh writes and what the docs show."""

import json
import re

import jsonschema
import pytest
from msgspec.structs import replace

import sessiondoctor
from sessiondoctor._formats import schemas
from sessiondoctor._formats.format import FORMATS, NEWEST, V0, V1, V2, V3, V4
from sessiondoctor._formats.seq_fields import EACH, IfLost
from tests.helpers import drift
from tests.helpers.logs import KEY, RECORDED, ROOT, Session
from tools.schemagen.__main__ import documents, documents_of

FILES = sorted(path.name for path in (ROOT / "schemas").glob("*.json"))
each_format = pytest.mark.parametrize("format", FORMATS, ids=lambda format: f"v{format.number}")


def load(name):
    return json.loads((ROOT / "schemas" / name).read_text(encoding="utf-8"))


def code_block(page, language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))[1]


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def test_the_schema_files_are_current():
    assert {name: (ROOT / "schemas" / name).read_text(encoding="utf-8") for name in FILES} == documents()


@pytest.mark.parametrize("name", FILES)
def test_each_file_is_a_described_schema_that_stands_alone(name):
    schema = load(name)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["$id"] == name
    assert [key for key, definition in schema["$defs"].items() if not definition.get("description")] == []
    pointers = {"#/$defs/" + key.replace("/", "~1") for key in schema["$defs"]}
    for node in objects_in(schema):
        if "$ref" in node:
            assert node["$ref"] in pointers
            assert node.keys() <= {"$ref", "x-seq"}, "the doctor inlines references, and would drop this constraint"


@each_format
def test_every_type_has_a_definition_in_every_tier(format):
    for tier in "session", "readable", "upgradable":
        assert {"session", "unknown", *format.row_types} <= schemas.definitions(tier, format).keys()


@pytest.mark.parametrize("format", [V0, V1, V2, V3, V4], ids=lambda format: f"v{format.number}")
def test_the_schemas_take_what_dsh_writes(format):
    validator = jsonschema.Draft202012Validator(load(f"session-v{format.number}.schema.json"))
    if format.releases:
        session = Session.read(RECORDED / f"v{format.number}/fork.jsonl")
    else:
        session = drift.in_format(format.number)
    early_rows = drift.early().of("tool/result") if format.has_early_shapes else []
    assert [row["type"] for row in [session.header, *session.events, *early_rows] if not validator.is_valid(row)] == []
    assert not any(validator.is_valid(row | {"data": {"turn": "one"}}) for row in session.of("turn/start"))


def test_the_schema_that_an_upgrade_is_held_to():
    assert [schemas.file_name("upgradable", format).removesuffix(".schema.json") for format in (V2, V3, V4)] == [
        "session-v2",
        "upgradable-v3",
        "readable-v4",
    ]


def test_a_format_equal_to_the_newest_gets_its_schemas_but_for_the_number():
    old, new = NEWEST.number, NEWEST.number + 1

    def renumbered(text):
        text = re.sub(rf'v{old}(?=\.schema| session log| reader demands of a line")', f"v{new}", text)
        return text.replace(f'"version": {{"const": {old}}}', f'"version": {{"const": {new}}}', 1)

    expected = {renumbered(name): renumbered(text) for name, text in documents_of(NEWEST).items()}
    assert documents_of(replace(NEWEST, number=new)) == expected


def places(schema, definitions, path=()):
    """Each path that a schema describes, with what it says there. Conditions (`if`, `not`) describe nothing."""
    if schema is False:  # the member must be absent
        return
    if schema is True:
        yield path, {}
        return
    yield path, schema
    same_place = [*schema.get("allOf", ()), *schema.get("anyOf", ())]
    same_place += [schema[key] for key in ("then", "else") if key in schema]
    if "$ref" in schema:
        same_place.append(definitions[schema["$ref"].removeprefix("#/$defs/")])
    for part in same_place:
        yield from places(part, definitions, path)
    for key, part in schema.get("properties", {}).items():
        yield from places(part, definitions, (*path, key))
    if "items" in schema:
        yield from places(schema["items"], definitions, (*path, EACH))


def marks(format, name):
    definitions = schemas.definitions("session", format)
    return {(path, schema["x-seq"]) for path, schema in places(definitions[name], definitions) if "x-seq" in schema}


def marked_references(format, name):
    return {(path, mark) for path, mark in marks(format, name) if mark not in ("own", "other-session", "counter")}


def declared_references(format, kind):
    fields = [field for field in format.seq_fields if field.event_type == kind]
    return {(field.path, "citations" if field.if_lost is IfLost.CITATIONS else "event") for field in fields}


@each_format
def test_the_marked_references_are_the_declared_seq_fields(format):
    kinds = {"session", *format.row_types, *(field.event_type for field in format.seq_fields)}
    marked = {kind: marked_references(format, kind) for kind in kinds}
    assert marked == {kind: declared_references(format, kind) for kind in kinds}


def test_an_early_shape_has_the_references_of_the_event_that_it_is_read_as():
    early_names = [name for name in schemas.definitions("session", V0) if name.startswith("early:")]
    assert early_names
    for name in early_names:
        kind = name.removeprefix("early:").replace("steering/message", "user/message")
        assert marked_references(V0, name) == declared_references(V0, kind)


@each_format
def test_every_member_that_is_named_like_a_seq_is_marked(format):
    definitions = schemas.definitions("session", format)
    unmarked = set()
    for name, definition in definitions.items():
        marked = {path for path, _ in marks(format, name)}
        for path, _ in places(definition, definitions):
            if path and "seq" in path[-1].lower() and not marked & {path, (*path, EACH)}:
                unmarked.add((name, path))
    assert unmarked == set()


def test_the_sample_log_is_valid_and_healthy(home):
    text = code_block("docs/format.md", "jsonl")
    lines = [json.loads(line) for line in text.splitlines()]
    assert len(lines) == 10
    validator = jsonschema.Draft202012Validator(load("session-v4.schema.json"))
    for line in lines:
        validator.validate(line)
    log = home / "sessions" / KEY / lines[0]["id"] / "session.v4.jsonl"
    log.parent.mkdir(parents=True)
    log.write_bytes(text.encode())
    (session,) = sessiondoctor.scan().sessions
    assert session.health == "healthy"


def test_the_readmes_example_passes_a_sound_log_and_fails_a_broken_one(tmp_path):
    (tmp_path / "schemas").mkdir()
    (tmp_path / "schemas/session-v4.schema.json").write_text(json.dumps(load("session-v4.schema.json")))
    example, sample = code_block("schemas/README.md", "python"), code_block("docs/format.md", "jsonl")
    (tmp_path / "session.v4.jsonl").write_text(sample)
    exec(example, {})
    (tmp_path / "session.v4.jsonl").write_text(sample.replace('"seq":3', '"seq":-3'))
    with pytest.raises(jsonschema.ValidationError):
        exec(example, {})
