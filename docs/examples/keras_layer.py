"""python keras_layer.py VERSION_FOLDER PICTURE, for a picture at the model's µm/px"""

import sys

import keras
import numpy as np

folder, picture = sys.argv[1:]
layer = keras.layers.TFSMLayer(folder, call_endpoint="serving_default")
pixels = np.asarray(keras.utils.load_img(picture))
probability = layer(np.stack([pixels, pixels[::-1]]))["probability"].numpy()
print(f"{(probability[0] > 0.5).mean():.4f} of the picture is glomerulus")
