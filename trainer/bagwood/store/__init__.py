"""The run store. All zarr writing happens here."""
