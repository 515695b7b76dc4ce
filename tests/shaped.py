"""A client that holds every answer to the type that its method declares."""

from collections.abc import Iterator
from functools import cache, wraps
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from clanka_client.archive_routes import ArchiveRoutes
from clanka_client.chat_routes import ChatRoutes
from clanka_client.client import Client
from clanka_client.companion import Companion
from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.doctor_routes import DoctorRoutes
from clanka_client.line import Line
from clanka_client.notebook_routes import Notebook
from scripts.methods import public_methods

fields = cache(get_type_hints)


def misfits(value, shape, where="answer"):
    """Keys must match exactly, and nothing is coerced."""
    origin, arguments = get_origin(shape), get_args(shape)
    if origin in (Union, UnionType):
        tried = [misfits(value, each, where) for each in arguments]
        return tried[0] if all(tried) else []
    if is_typeddict(shape) and isinstance(value, dict):
        if odd := value.keys() ^ fields(shape).keys():
            return [f"{where} and {shape.__name__} differ in {sorted(odd)}"]
        parts = [(each, fields(shape)[key], f"{where}.{key}") for key, each in value.items()]
    elif origin is dict and isinstance(value, dict):
        parts = [(each, arguments[1], f"{where}.{key}") for key, each in value.items()]
    elif origin is list and isinstance(value, list):
        parts = [(each, arguments[0], f"{where}[]") for each in value]
    else:
        fits = value in arguments if origin is Literal else shape in (Any, type(value))
        return [] if fits or (shape, type(value)) == (float, int) else [f"{where} is {value!r}, not {shape}"]
    return [misfit for part in parts for misfit in misfits(*part)]


def declared(method):
    return get_type_hints(method, localns={"Line": Line}).get("return")


def item_of(shape):
    return get_args(shape)[0] if get_origin(shape) in (list, Iterator) else shape


def _checked(method):
    shape = declared(method)

    def held(value, shape):
        assert not (found := misfits(value, shape)), f"{method.__qualname__}: {found}"
        return value

    @wraps(method)
    def checked(*arguments, **options):
        answer = method(*arguments, **options)
        if get_origin(shape) is Iterator:
            return (held(each, item_of(shape)) for each in answer)
        return held(answer, shape)

    return checked


def answering(*owners):
    """The methods that give a shape, or several."""
    methods = {name: method for owner in owners for name, method in public_methods(owner).items()}
    return {name: method for name, method in methods.items() if is_typeddict(item_of(declared(method)))}


def _checking(*owners):
    methods = {name: _checked(method) for name, method in answering(*owners).items()}
    return type(f"Checked{owners[-1].__name__}", (owners[-1],), methods)


CheckedCompanion = _checking(DoctorRoutes, ArchiveRoutes, ChatRoutes, Companion)


class CheckedClient(_checking(DaemonRoutes, Client)):
    def companion(self, id_or_name):
        return CheckedCompanion(self, id_or_name)

    def notebook(self, folder="."):
        return _checking(Notebook)(self, super().notebook(folder).place)
