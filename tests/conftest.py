from hypothesis import settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
