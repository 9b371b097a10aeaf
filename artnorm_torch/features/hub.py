"""Loading the first layers of a speech model from the Hugging Face hub, or from a folder."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import torch

from artnorm_torch.errors import InputError

TRAINING_ONLY = "masked_spec_embed"  # a weight that pretraining alone uses, and that many checkpoints lack


def load_config(name: str, revision: str | None) -> tuple[Any, str | None]:
    """The configuration of the model `name`, and its commit on the hub. A folder keeps the `revision` given."""
    transformers = _transformers(name)
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    if not Path(name).is_dir():  # the hub's cache names a model's folder after its commit
        revision = Path(str(transformers.utils.cached_file(name, "config.json", revision=revision))).parent.name
    return config, revision


def load_model(name: str, revision: str | None, config: Any) -> Any:
    """The model that `config` describes, in float32, with the weights of `name`. None of them may be missing."""
    transformers = _transformers(name)
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the weights of every layer that is left out
    try:
        with _loading(name), torch.random.fork_rng(devices=[]):
            model, report = transformers.AutoModel.from_pretrained(
                name,
                config=config,
                revision=revision,
                trust_remote_code=False,
                weights_only=True,
                ignore_mismatched_sizes=True,  # they are refused below, by name
                output_loading_info=True,
            )
    finally:
        transformers.logging.set_verbosity(verbosity)
    misshapen = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    absent = sorted({*report["missing_keys"], *misshapen} - {TRAINING_ONLY})
    if absent:
        raise InputError(f"{name}: its weights do not match its config.json; {len(absent)} lack, such as {absent[0]}")
    if TRAINING_ONLY in report["missing_keys"]:
        model.get_parameter(TRAINING_ONLY).detach().zero_()  # at random, no two loads would give the same model
    return model.float().eval()


def wants_unit_variance(name: str, revision: str | None) -> bool:
    """Whether the model was trained on standardized waveforms. Most were, so one that does not say counts as such."""
    try:
        settings, _ = _transformers(name).FeatureExtractionMixin.get_feature_extractor_dict(name, revision=revision)
    except OSError:
        return True
    return settings.get("do_normalize", True)


def _transformers(name: str) -> Any:
    try:
        import transformers
    except ImportError as error:
        raise ImportError(f'features from {name!r} need an extra: pip install "artnorm-torch[ssl]"') from error
    return transformers


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Turn a failure to load the model `name` into one line."""
    try:
        yield
    except (OSError, ValueError, pickle.UnpicklingError, safetensors.SafetensorError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        if Path(name).is_dir() or not isinstance(error, OSError):
            raise InputError(f"{name!r} is neither 'mfcc' nor a speech model that can be loaded: {cause}") from error
        raise InputError(
            f"cannot fetch the speech model {name!r} ({cause}). Check its name and go online once, or run "
            f"`hf download {name} --local-dir FOLDER` elsewhere and give that folder"
        ) from error
