"""The way of a call: find, parse, validate, middleware, structure, permission, run, render."""
