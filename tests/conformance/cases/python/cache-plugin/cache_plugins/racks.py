from pathlib import Path

from ansible.plugins.cache import BaseCacheModule


class CacheModule(BaseCacheModule):
    _persistent = False

    def get(self, key):
        if key != "h1":
            raise KeyError(key)
        return {"rack": "r7"}

    def set(self, key, value):
        Path(__file__).parent.with_name("kept.txt").write_text(repr(value))

    def keys(self):
        return ["h1"]

    def contains(self, key):
        return key == "h1"

    def delete(self, key):
        pass

    def flush(self):
        pass
