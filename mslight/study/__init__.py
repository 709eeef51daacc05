"""The fold loop, prediction and the saved model."""
