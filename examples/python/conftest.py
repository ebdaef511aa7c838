pytest_plugins = ["rolecall.testing"]
