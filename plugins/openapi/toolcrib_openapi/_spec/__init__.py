"""Reading a spec. Each step uses those before it:

files.py, document.py      parse the spec, and follow its references
operations.py              list the operations, name them, and select the wanted ones
schemas.py                 read one of the spec's schemas as JSON Schema
parameters.py, bodies.py   read an operation's inputs
endpoints.py               collect all that a request needs
outline.py, descriptors.py write what the model is told, within the size limit
"""
