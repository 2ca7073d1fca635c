"""python grpc_client.py HOST:PORT NAME PICTURE MPP MASK.png

It needs the package tensorflow-serving-api.
"""

import sys
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

address, name, picture, mpp, mask = sys.argv[1:]
request = predict_pb2.PredictRequest(
    model_spec={"name": name, "signature_name": "serving_bytes"},
    inputs={
        "image_bytes": tf.make_tensor_proto([Path(picture).read_bytes()]),
        "mpp": tf.make_tensor_proto([float(mpp)]),
    },
)
with grpc.insecure_channel(address) as channel:
    answer = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60)
Path(mask).write_bytes(answer.outputs["mask_bytes"].string_val[0])
