"""The REST API. An operation finds a permitted object, calls one domain function and describes the result."""
