"""An export as a server and its clients use it. The servers here stand in for TF Serving."""

import base64
import json
import os
import runpy
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import cv2
import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st
from scenes import save
from scipy import ndimage
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2, prediction_service_pb2_grpc
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import glomkeras
from glomkeras.annotations.shapes import rasterise
from glomkeras.serving.components import tidied

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
TIDIED = tf.function(
    partial(tidied, smallest=6), input_signature=[tf.TensorSpec([None, None])], autograph=False
)


@pytest.fixture(scope="module")
def signatures(exported):
    loaded = tf.saved_model.load(str(exported))
    yield loaded.signatures


@pytest.fixture(scope="module")
def slide(dataset):
    return glomkeras.Slide(dataset.with_name("synthetic-3.tiff"))


@pytest.fixture
def picture(slide, tmp_path):
    return save(tmp_path / "a.png", slide.read(slide.extent(4), 4)[100:300, 100:350])


def mask_of(signatures, content, mpp):
    answer = signatures["serving_bytes"](image_bytes=[content], mpp=[float(mpp)])
    return answer["mask_bytes"].numpy()[0]


def decoded(content):
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)


@given(st.integers(0, 9999), st.integers(1, 24), st.integers(1, 24), st.floats(0.3, 0.8))
def test_tidying_equals_scipy_s(seed, height, width, share):
    random = np.random.default_rng(seed)
    above = random.random((height, width)) < share
    probability = np.float32(np.where(above, 0.51, 0) + 0.49 * random.random(above.shape))
    objects, count = ndimage.label(ndimage.binary_fill_holes(above))
    expected = np.zeros_like(above)
    for own in (objects == number + 1 for number in range(count)):
        expected[own] = own.sum() >= 6 and probability[own & above].mean() >= 0.75
    assert ((TIDIED(probability).numpy() > 0.5) == expected).all()


@pytest.mark.parametrize(("name", "mpp"), [("a.png", 4), ("a.jpg", 1.7), ("a.png", 5)])
def test_the_mask_agrees_with_segment(signatures, exported, slide, tmp_path, name, mpp):
    file = save(tmp_path / name, slide.read(slide.extent(mpp), mpp)[:701, 30:733])
    mask = decoded(mask_of(signatures, file.read_bytes(), mpp))
    with glomkeras.Slide(file, mpp) as same:
        outlines = [it.outline for it in glomkeras.find_glomeruli(same, exported)]
        expected = rasterise(outlines, same.extent(mpp), 1) > 127
    assert mask.shape == expected.shape and set(mask.flat) == {0, 255}
    assert 2 * mask[expected].sum() / (mask.sum() + 255 * expected.sum()) > 0.97


def test_what_is_transparent_is_glass(signatures, picture):
    clear = np.dstack([pixels := cv2.imread(picture), np.zeros_like(pixels[..., 0])])
    assert not decoded(mask_of(signatures, cv2.imencode(".png", clear)[1].tobytes(), 4)).any()


def test_bad_requests_are_named(signatures, picture):
    good = picture.read_bytes()

    def claiming(width, height):
        return good[:16] + width.to_bytes(4) + height.to_bytes(4) + good[24:]

    for content, mpp, message in [
        (b"", 4, "no PNG or JPEG"),
        (b"GIF89a", 4, "no PNG or JPEG"),
        (good[:500], 4, "Invalid PNG"),
        (good, 0, "mpp must be"),
        (good, float("nan"), "mpp must be"),
        (claiming(2**31, 2**31), 4, "too large"),
        (claiming(3000, 3000), 4, "too large"),
        (claiming(1, 10**6), 4, "too large"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            mask_of(signatures, content, mpp)


def test_a_server_finds_metadata_warm_up_requests_and_a_config(signatures, exported):
    stored = json.loads((exported / "assets.extra/glomkeras.json").read_text())
    told = json.loads(signatures["metadata"]()["metadata"].numpy())
    assert "training" in told and told.items() <= stored.items()
    assert signatures["metadata_entry"](key="mpp")["metadata"] == "4.0"

    warmed = []
    for record in tf.data.TFRecordDataset(exported / "assets.extra/tf_serving_warmup_requests"):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(it)) for name, it in request.inputs.items()}
        warmed += signatures[request.model_spec.signature_name](**inputs)
    assert warmed == ["probability", "mask_bytes"]

    text = (exported.parent / "models.config").read_text()
    (config,) = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    assert (config.name, config.base_path) == ("model", "/models/model")


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out

    return run


def share_found(exported, picture):
    pixels = cv2.imread(picture)[None, ..., ::-1]
    share = (glomkeras.load_model(exported).predict(pixels) > 0.5).mean()
    assert share > 0.01
    return pytest.approx(share, abs=0.002)


def test_the_python_examples(example, signatures, exported, picture, tmp_path):
    printed = example("plain_tensorflow.py", exported, picture, 4, mask := tmp_path / "mask.png")
    assert json.loads(printed)["mpp"] == 4
    assert mask.read_bytes() == mask_of(signatures, picture.read_bytes(), 4)
    printed = example("keras_layer.py", exported, picture)
    assert float(printed.split()[0]) == share_found(exported, picture)


def test_the_grpc_example(example, signatures, picture, tmp_path):
    class Server(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, _):
            inputs = {name: tf.constant(tf.make_ndarray(it)) for name, it in request.inputs.items()}
            outputs = signatures[request.model_spec.signature_name](**inputs)
            tensors = {name: tf.make_tensor_proto(it.numpy()) for name, it in outputs.items()}
            return predict_pb2.PredictResponse(outputs=tensors)

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Server(), server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    example("grpc_client.py", address, "model", picture, 4, mask := tmp_path / "mask.png")
    server.stop(0)
    assert mask.read_bytes() == mask_of(signatures, picture.read_bytes(), 4)


def test_the_curl_example(signatures, picture, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert self.path == "/v1/models/model:predict"
            assert request["signature_name"] == "serving_bytes"
            (it,) = request["instances"]
            mask = mask_of(signatures, base64.b64decode(it["image_bytes"]["b64"]), it["mpp"])
            answer = {"predictions": [{"b64": base64.b64encode(mask).decode()}]}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer, indent=4).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        arguments = [f"127.0.0.1:{server.server_port}", "model", picture, "4", tmp_path / "mask"]
        subprocess.run(["sh", EXAMPLES / "rest.sh", *arguments], check=True, timeout=60)
    assert (tmp_path / "mask").read_bytes() == mask_of(signatures, picture.read_bytes(), 4)


@pytest.mark.skipif(
    "LIBTENSORFLOW" not in os.environ,
    reason="needs LIBTENSORFLOW, the folder that TensorFlow's C library is installed in",
)
def test_the_c_example(exported, picture, tmp_path):
    home, program = os.environ["LIBTENSORFLOW"], tmp_path / "segment"
    flags = [f"-I{home}/include", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-ltensorflow"]
    subprocess.run(["cc", "-Wall", EXAMPLES / "segment.c", "-o", program, *flags], check=True)
    tensors = glomkeras.load_model(exported).metadata["tensors"]["serving_default"]
    names = [tensors[it].removesuffix(":0") for it in ("image", "probability")]
    pixels = cv2.imread(picture)[..., ::-1].tobytes()
    printed = subprocess.check_output([program, exported, *names, "200", "250"], input=pixels)
    assert float(printed.split()[0]) == share_found(exported, picture)
