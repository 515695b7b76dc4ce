"""The OpenAPI spec is whole, and true."""

import re

import pytest

from clankad.api.openapi_spec import error_codes
from tests.spec import OPERATIONS, SPEC, operation_of, validate
from tests.test_docs import page
from tests.tour import Tour, body_of


def success_of(operation):
    [(status, answer)] = [each for each in operation["responses"].items() if each[0].startswith("2")]
    return int(status), answer.get("content", {}).get("application/json")


def test_every_operation_has_a_summary_of_its_own_error_answers_and_examples_that_fit():
    assert len({each["summary"] for each in OPERATIONS.values()}) == len(OPERATIONS)
    for name, operation in OPERATIONS.items():
        assert {"403", "500"} < operation["responses"].keys()
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        required = [each for each in operation.get("parameters", []) if each["required"]]
        body = body if body and ("example" in body or operation["requestBody"].get("required")) else None
        for part in filter(None, (body, success_of(operation)[1], *required)):
            assert "example" in part, f"{name}: add it to tests/tour.py, and run `make examples`"
            validate(part["example"], part["schema"])


@pytest.mark.long
def test_every_operation_works_as_the_spec_describes_it(project):
    tried = set()
    for response in Tour(project.world, project.root).run():
        operation = operation_of(response.request)
        status, answer = success_of(operation)
        assert response.status_code == status
        if answer:
            validate(body_of(response), answer["schema"])
        tried.add(operation["operationId"])
    assert tried == OPERATIONS.keys()


def test_ids_times_and_lists_are_spelt_alike_everywhere():
    for name, schema in SPEC["components"]["schemas"].items():
        fields = schema.get("properties", {})
        # Those two are another program's ids.
        assert [each for each in fields if each.endswith("_id")] in ([], ["source_id"], ["tool_call_id"]), (
            name
        )
        for field in fields.keys() & {"at", "expires", "first", "last", "valid_from", "due_at", "retry_at"}:
            is_typed = name in ("NewReminder", "NewTime")  # Those also take "5pm".
            assert is_typed or "date-time" in str(fields[field]), name
        assert "items" not in fields or "next" in fields or name == "Checkup"


@pytest.mark.parametrize("status", [name for name in SPEC["components"]["responses"] if name.isdigit()])
def test_every_error_code_is_in_the_manual(status):
    [row] = re.findall(rf"^\| {status} \|.*", page("api.md"), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", row)) == sorted(error_codes(int(status)))
