"""The entry point. Each subcommand is `command` in the module of its name."""

import codecs
import io
import os
import shlex
import sys
import traceback
import unicodedata
from importlib import import_module
from typing import Any

import click

from pydta._version import __version__
from pydta.errors import PydtaError
from pydta.files import protecting_inputs
from pydta.search_progress import showing_searches

# Each one's line in the help, which would otherwise import them all.
_COMMANDS = {
    "inspect": "Say what becomes of each column and row of a file.",
    "analyze": "Pool studies that each have TP, FP, FN and TN.",
    "review": "Fit every test and group of a whole review.",
    "thresholds": "Fit one summary curve to tables at several thresholds.",
    "ipd": "Pool individual participants' results.",
    "staging": "Fit the multinomial staging model.",
    "roc": "Give a marker's ROC curve, area and cut-off.",
    "crosscheck": "Fit a model in pydta and in live R, and compare the two.",
    "validate": "Check this installation against R's recorded answers.",
    "migrate": "EXECUTE an R script, and repeat its statistical calls in pydta.",
    "simulate": "Measure bias and coverage by simulation.",
}
_STAND_INS = "pydta.stand_ins"
_SPELT_OUT = {"≥": ">=", "≤": "<=", "−": "-", "–": "-", "—": "-", "×": "x", "±": "+/-", "∞": "inf"}
_SPELT_OUT |= {"χ": "chi", "τ": "tau", "ρ": "rho", "θ": "theta", "α": "alpha", "β": "beta"}
_SPELT_OUT |= {"γ": "gamma", "σ": "sigma", "Σ": "Sigma", "Λ": "Lambda", "Θ": "Theta", "ı": "i"}


class _Refusal(click.ClickException):
    exit_code = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"pydta.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # For the audit trail of a report.
        ctx.meta["pydta.command_line"] = shlex.join(["pydta", *map(str, args)])
        return super().parse_args(ctx, args)

    def main(self, *args: Any, **options: Any) -> Any:
        # The matrices are small, and on a busy machine BLAS threads mostly wait for each other.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        # A console or a redirect that lacks a letter gets a stand-in for it.
        codecs.register_error(_STAND_INS, _stand_in)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors=_STAND_INS)
        # On Windows, click would expand the ~ of a formula to the user's folder.
        options["windows_expand_args"] = False
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> object:
        """Python and click end with status 1 on any error, which here means a failed check."""
        try:
            with protecting_inputs(), showing_searches():
                return super().invoke(ctx)
        except (click.exceptions.Exit, click.UsageError):
            raise
        except (KeyboardInterrupt, click.Abort):
            click.echo("Interrupted.", err=True)
            ctx.exit(130)
        except BrokenPipeError:
            # Python flushes the closed stream again as it ends.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except (PydtaError, OSError, MemoryError, click.ClickException) as error:
            raise _Refusal(str(error) or "There is not enough memory.") from error
        except Exception:
            click.echo(f"{traceback.format_exc()}This is a fault in pydta.", err=True)
            ctx.exit(70)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    bare = unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode()
    return _SPELT_OUT.get(letter) or bare or "?", error.start + 1


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pydta")
def main() -> None:
    """Meta-analysis of diagnostic test accuracy, cross-checked against R.

    Exit status: 0 on success, 1 for a failed check, 2 for bad input or missing R, 3 for an
    incomplete cross-check, 70 for a fault in pydta, 130 if interrupted.
    """
