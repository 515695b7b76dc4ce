"""These routes list, set, move and cancel reminders."""

from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import Page, Paging, PathId, RequestBody, TimeZone
from clankad.memory import reminders
from clankad.memory.reminders import Reminder, Repeat
from clankad.proactive import reminder_edits

router = APIRouter(prefix="/v1/companions/{id}/reminders", tags=["reminders"])


class _Timed(RequestBody):
    at: str = Field(
        min_length=1,
        max_length=100,
        description='ISO 8601, or a time like "5pm" or "in 20 minutes". Without an offset, it is on the user\'s clock.',
    )
    time_zone: TimeZone = None


class NewReminder(_Timed):
    text: str = Field(min_length=1, max_length=1000)
    repeat: Repeat | None = None


class NewTime(_Timed):
    repeat: Repeat | Literal["once"] | None = Field(None, description="By default, as it was.")


@router.get("", summary="List the reminders, the soonest first", **needs("read"))
async def list_reminders(companion: CompanionDep, paging: Paging) -> Page[Reminder]:
    return paging.page_of_list(await companion.vault.read(reminders.waiting))


@router.post("", summary="Set a reminder", status_code=201, **needs("write"))
async def add_reminder(companion: CompanionDep, body: NewReminder) -> Reminder:
    return await reminder_edits.add(companion, body.text, body.at, body.repeat, body.time_zone)


@router.post("/{reminder}/move", summary="Move a reminder", **needs("write"))
async def move_reminder(companion: CompanionDep, reminder: PathId, body: NewTime) -> Reminder:
    return await reminder_edits.move(companion, reminder, body.at, body.repeat, body.time_zone)


@router.post("/{reminder}/cancel", summary="Cancel a reminder", **needs("write"))
async def cancel_reminder(companion: CompanionDep, reminder: PathId) -> Reminder:
    return await reminder_edits.cancel(companion, reminder)
