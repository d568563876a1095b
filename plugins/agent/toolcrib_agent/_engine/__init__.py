"""The steps of a run: asking the model, running its calls, and checking its answer.

Start reading at `running.py`.
"""
