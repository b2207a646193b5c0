from resources.runtime.celery_worker import app

__all__ = ["app"]
