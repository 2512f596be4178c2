class TestModule:
    def tests(self):
        return {"longer_than": lambda value, size=0: len(value) > size}
