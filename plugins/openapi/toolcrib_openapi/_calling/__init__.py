"""Calling an operation. `tool.py` is the flow of one call:

credentials.py, tokens.py   the operation's credentials, as the additions of additions.py
requests.py                 the URL and the headers, in the styles of styles.py
payloads.py                 the body
results.py                  the response as a result
"""
