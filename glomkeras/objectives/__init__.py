"""What is optimised: one Keras model with its own `train_step` a file."""
