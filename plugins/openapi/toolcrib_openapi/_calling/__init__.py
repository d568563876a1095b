"""Calling an operation. `tool.py` has the flow of one call, and uses these modules:

credentials.py, tokens.py   choose the operation's credentials, and fetch OAuth tokens
injections.py               represent credentials and configured headers as values to add
requests.py, styles.py      build the URL and the headers
payloads.py                 encode the body
results.py                  turn the response into a result
"""
