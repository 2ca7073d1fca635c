"""python plain_tensorflow.py VERSION_FOLDER PICTURE MPP MASK.png"""

import sys
from pathlib import Path

import tensorflow as tf

folder, picture, mpp, mask = sys.argv[1:]
model = tf.saved_model.load(folder)
answer = model.signatures["serving_bytes"](
    image_bytes=tf.constant([Path(picture).read_bytes()]), mpp=tf.constant([float(mpp)])
)
Path(mask).write_bytes(answer["mask_bytes"].numpy()[0])
print(model.signatures["metadata"]()["metadata"].numpy().decode())
