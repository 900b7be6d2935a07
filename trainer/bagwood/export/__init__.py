"""Writes a model for use elsewhere: as ONNX, or as a store that holds the model alone."""
