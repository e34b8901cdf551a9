"""Exported plans, read by AReaL's and verl's own schemas, which `make test` puts in .venv."""

import importlib
import sys
import types
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from clusters import cluster, example

hydra = pytest.importorskip("hydra")
omegaconf = pytest.importorskip("omegaconf")

FRAMEWORKS = Path(sys.prefix, "frameworks")
pytestmark = pytest.mark.skipif(not FRAMEWORKS.is_dir(), reason="AReaL and verl are not installed")

FLEETS = {
    "example": [],
    "pipeline": [("qwen_7b", "qwen_14b"), ('"H800"', '"L40S"'), ("gpus = 8", "gpus = 4")],
    "in turns": [("qwen_7b", "qwen_1.5b"), ("staleness = 4", "staleness = 0")],
}


def exported(tmp_path, fleet, framework):
    done = cluster("plan", example(tmp_path, *FLEETS[fleet]), "--export", framework)
    assert done.returncode == 0 and "GPUs train" in done.stderr
    return done.stdout.split(), 48 if fleet == "pipeline" else 64


@pytest.fixture(scope="module")
def areal():
    """Its schemas, without its engines and all that they would import."""
    if sys.version_info < (3, 11):
        pytest.skip("AReaL needs Python 3.11")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("areal", "areal.api", "areal.utils", "areal.engine.fsdp_utils"):
            package = types.ModuleType(name)
            package.__path__ = [str(FRAMEWORKS.joinpath(*name.split(".")))]
            patch.setitem(sys.modules, name, package)
        for name in ("uvloop", "numba", "areal.utils.logging", "areal.utils.name_resolve"):
            patch.setitem(sys.modules, name, MagicMock())
        yield [importlib.import_module(f"areal.api.{name}") for name in ("cli_args", "alloc_mode")]


def areal_config(schema, settings):
    with hydra.initialize(version_base=None):
        given = hydra.compose(overrides=settings)
    return schema.to_structured_cfg(given, schema.GRPOConfig)


@pytest.mark.parametrize("fleet", FLEETS)
def test_areal_accepts_the_settings(tmp_path, areal, fleet):
    schema, allocation = areal
    settings, gpus = exported(tmp_path, fleet, "areal")
    config = areal_config(schema, settings)
    sides = [allocation.ModelAllocation.from_str(s.backend) for s in (config.actor, config.rollout)]
    assert config.cluster.n_nodes * config.cluster.n_gpus_per_node == gpus
    assert 0.8 * gpus <= sum(side.parallel.world_size for side in sides) <= gpus
    assert config.train_dataset.batch_size * config.gconfig.n_samples == 2048
    assert config.rollout.max_head_offpolicyness == (0 if fleet == "in turns" else 4)
    with pytest.raises(omegaconf.errors.ConfigKeyError):
        areal_config(schema, [*settings, "++rollout.no_such_key=1"])


def verl_config(settings):
    with hydra.initialize_config_dir(str(FRAMEWORKS / "verl/trainer/config"), version_base=None):
        return hydra.compose("ppo_trainer", settings)


@pytest.mark.parametrize("fleet", FLEETS)
def test_verl_accepts_the_settings(tmp_path, fleet):
    settings, gpus = exported(tmp_path, fleet, "verl")
    config = verl_config(settings)
    rollout, megatron = config.actor_rollout_ref.rollout, config.actor_rollout_ref.actor.megatron
    training, generating = (
        pool.nnodes * pool.n_gpus_per_node for pool in (config.trainer, rollout)
    )
    assert 0.8 * gpus <= training + generating <= gpus
    stages = megatron.pipeline_model_parallel_size
    assert training % (megatron.tensor_model_parallel_size * stages) == 0
    assert generating % rollout.tensor_model_parallel_size == 0
    assert config.data.train_batch_size * rollout.n == 2048
    if fleet == "pipeline":
        layout = megatron.override_transformer_config.pipeline_model_parallel_layout
        assert layout.count("|") == stages - 1 > 0
    with pytest.raises(hydra.errors.ConfigCompositionException):
        verl_config([*settings, "trainer.no_such_key=1"])
