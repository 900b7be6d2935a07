"""Sends rows down trees, and adds up the votes."""
