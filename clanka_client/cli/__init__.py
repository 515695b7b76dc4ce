"""The `clanka` command. Each command imports what it needs when it runs, so that `--help` is instant."""

from typing import Any

import click

from clanka_client.cli import (
    apps,
    archive,
    backups_and_keys,
    beliefs_threads_mood,
    companions,
    daemon,
    doctor,
    embedder,
    erasure,
    hermes,
    importing,
    interview,
    jobs,
    learning,
    memory,
    model,
    notes,
    notes_backup,
    notes_setup,
    notes_skills,
    notes_sync,
    people,
    recall_tuning,
    reminders,
    roleplays,
    soul,
    web,
)
from clanka_client.cli.output import print_error
from clanka_client.errors import ClankaError
from clanka_common.version import __version__


class ErrorReportingGroup(click.Group):
    """Turns failures into a message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.MissingParameter as error:
            if error.ctx and (first := error.ctx.command.params[0]).name == "soul" and first.required:
                advice = "This command takes the companion first, even if there is only one."
                raise click.UsageError(f"{error.format_message()} {advice}", error.ctx) from None
            raise
        except BrokenPipeError:
            raise
        except UnicodeError:
            print_error(ClankaError("The input is not UTF-8 text."))
        except OSError as error:
            print_error(ClankaError(f"{error.filename}: {error.strerror}." if error.filename else str(error)))
        except ClankaError as error:
            print_error(error)
        raise click.exceptions.Exit(1)


@click.group(cls=ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def clanka() -> None:
    """Long-term memory for chat companions. Start with `clanka chat`.

    SOUL is a companion's name, its id or the path of its soul.md. With one companion, leave it out wherever
    it is shown as [SOUL].
    """


for command in (
    *companions.COMMANDS,
    web.web,
    reminders.reminders,
    soul.soul,
    *memory.COMMANDS,
    *people.COMMANDS,
    roleplays.roleplays,
    doctor.doctor,
    *erasure.COMMANDS,
    *backups_and_keys.COMMANDS,
    *beliefs_threads_mood.COMMANDS,
    jobs.jobs,
    importing.import_files,
    learning.learn,
    *archive.COMMANDS,
    *recall_tuning.COMMANDS,
    model.model,
    embedder.embedder,
    *apps.COMMANDS,
    hermes.hermes,
    *daemon.COMMANDS,
    notes.notes,
    notes_setup.hook,
):
    clanka.add_command(command)
soul.soul.add_command(interview.interview)
for command in (*notes_skills.COMMANDS, *notes_setup.COMMANDS, *notes_sync.COMMANDS, *notes_backup.COMMANDS):
    notes.notes.add_command(command)
