"""One file per module, named as playbooks name it, with one Module class defined in it.

Files whose names start with an underscore hold what several modules share.
"""
