from resources.runtime.celery_launcher import IngestLauncher

__all__ = ["IngestLauncher"]
