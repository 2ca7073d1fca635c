"""Training on two machines, which are processes on loopback, and the choice of precision."""

import json
import os
import socket
import subprocess
import time

import pytest
import tensorflow as tf
from scenes import COMMAND, table

from glomkeras.errors import RecipeError
from glomkeras.training import cluster, devices
from glomkeras.training.run import Run


def tf_config(cluster, kind, index):
    return json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})


def test_two_workers_train_one_run(dataset, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        workers = {"worker": [f"127.0.0.1:{it.getsockname()[1]}" for it in (a, b)]}
    command = [COMMAND, "train", dataset, "--out", tmp_path, "--steps=3", "--freeze-encoder"]
    processes = [
        subprocess.Popen(
            [*command, "--set=patches.batch=2", "--set=patches.size=48"],
            env=os.environ | {"TF_CONFIG": tf_config(workers, "worker", index)},
        )
        for index in range(2)
    ]
    try:
        assert [it.wait(300) for it in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert json.loads((tmp_path / "run.json").read_text())["result"]["replicas"] == 2
    assert [row["step"] for row in table(tmp_path / "history.csv")] == ["1", "2", "3"]


def test_a_follower_goes_on_from_a_copy_of_the_leader_s_run(tmp_path, monkeypatch):
    machines = {"chief": ["127.0.0.1:1"], "worker": ["127.0.0.1:2"]}
    leader, follower = (Run(tmp_path, {"config": {}}, {}, time.monotonic()) for _ in range(2))
    monkeypatch.setenv("TF_CONFIG", tf_config(machines, "chief", 0))
    with leader:
        leader.checkpoint.write_bytes(b"state")
        monkeypatch.setenv("TF_CONFIG", tf_config(machines, "worker", 0))
        with follower:
            assert follower.checksum == leader.checksum
            follower.finish({})
            assert follower.checksum != leader.checksum
    assert leader.checkpoint.exists() and not follower.folder.exists()


@pytest.mark.parametrize("text", ["{", "[]", tf_config({"worker": ["a", "b"]}, "worker", 2)])
def test_a_wrong_tf_config_is_named(monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(RecipeError, match="TF_CONFIG"):
        cluster.leads()


@pytest.mark.parametrize(
    ("gpus", "precision"), [([(8, 0), (9, 0)], "mixed_bfloat16"), ([(9, 0), (7, 5)], "float32")]
)
def test_bfloat16_needs_every_gpu_to_have_it(monkeypatch, gpus, precision):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: gpus)
    monkeypatch.setattr(
        tf.config.experimental, "get_device_details", lambda it: {"compute_capability": it}
    )
    assert devices.choose_precision() == precision
