"""Stands for a user's model, so that these tests' trials need no real one."""


class Variant:
    pass
