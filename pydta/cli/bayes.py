"""The options that make any command's model Bayesian."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import click

import pydta
from pydta.choices import Sampler
from pydta.cli.input import single_pairs
from pydta.cli.options import OptionValues, choice, flag, group, numbers_of, repeatable
from pydta.errors import InputError
from pydta.models.bayesian.priors import LEARNED

SAMPLING_NAMES = ("priors", "burn_in", "draws", "thin", "chains", "sampler")

bayes_options = group(
    click.option("--bayes", is_flag=True, help="Sample the posterior. Needs the bayes extra."),
    repeatable(
        "--prior", "NAME=VALUE", "As in lkj=1, or mean=1:2.", "priors", callback=single_pairs
    ),
    click.option("--burn-in", type=int, help="For --bayes. Default: 500."),
    click.option("--draws", type=int, help="For --bayes, in each chain. Default: 1000."),
    click.option("--thin", type=int, help="For --bayes. Default: 1."),
    click.option("--chains", type=int, help="For --bayes. Default: 4."),
    choice("--sampler", get_args(Sampler), "For --bayes. Default: auto."),
)


def fitter_of(model: str, options: OptionValues) -> Callable[..., Any]:
    """The model's function, or its posterior's. `options` are those typed, and are made its own."""
    bayes = options.pop("bayes", False)
    if not bayes and (extra := [name for name in SAMPLING_NAMES if name in options]):
        raise InputError(f"{flag(extra[0])} applies only with --bayes.")
    if "priors" in options:
        options["priors"] = {
            name: text if text == LEARNED else numbers_of(name, text)
            for name, text in options["priors"].items()
        }
    return (
        partial(pydta.bayes, of=model)
        if bayes and model != "latent_class"
        else getattr(pydta, model)
    )
