"""schemathesis against a real daemon. EXAMPLES=N in the environment makes the run longer."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from clanka_common.home import Home
from tests.scene import live_through
from tests.scripted import ScriptedModel
from tests.spec import SPEC
from tests.world import World

pytestmark = pytest.mark.fuzz
CHECKS = [status_code_conformance, content_type_conformance, response_schema_conformance]
CONFIG = schemathesis.Config.from_dict(
    {"seed": 1, "generation": {"max-examples": int(os.environ.get("EXAMPLES", 10)), "database": "none"}}
)
schema = schemathesis.openapi.from_dict(SPEC, config=CONFIG).exclude(operation_id="shut_down")


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    world = World(Home.at(tmp_path_factory.mktemp("fuzz") / "clanka"), ScriptedModel())
    world.project = tmp_path_factory.mktemp("shop")
    world.start()
    world.client.create("Nova")
    live_through(world)
    world.client.notebook(world.project).save("UUID keys", "decision")
    yield world
    world.stop()
    world.model.stop()


def confine(case, world):
    """Whatever names a server or a file stays among the test's own."""

    def inside(path):
        return path.replace("/", "_").replace("..", "_").lstrip("~") if isinstance(path, str) else path

    if case.path.startswith("/v1/companions/"):
        case.path_parameters["id"] = "Nova"
    if case.path.startswith("/v1/notebook"):
        case.query = {**(case.query or {}), "project": str(world.project), "folder": ".clanka"}
    if isinstance(body := case.body, dict):
        body |= {name: inside(body[name]) for name in body.keys() & {"path", "file", "transcript"}}
        if isinstance(body.get("paths"), list):
            body["paths"] = list(map(inside, body["paths"]))
        if body.get("languages") == "multilingual":
            body["languages"] = "english"
        if "server" in body:
            body["server"] = world.model.url


@schema.parametrize()
@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
def test_no_request_gets_a_500_or_an_answer_that_the_spec_lacks(case, lived):
    confine(case, lived)
    # A sleep may wait five minutes for the jobs ahead of it.
    response = case.call(
        base_url=lived.client.url, headers=lived.client.headers, timeout=330, proxies={"no_proxy": "*"}
    )
    if case.path.endswith("/freeze"):
        lived.nova.unfreeze()
    if case.path.endswith("/embedder"):
        lived.configure(embedder={"enabled": False})
    assert response.status_code != 500, case.as_curl_command()
    case.validate_response(response, checks=CHECKS)
