from released.checkout import release

__all__ = ["release"]
