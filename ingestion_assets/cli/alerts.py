"""`ingest alerts test`."""

from ingestion_assets.cli.console import load_config_to_fetch, stdout
from ingestion_assets.operations.alerts import Message, deliver
from resources.errors import ConfigError


def send_sample() -> bool:
    """Returns whether every URL took it."""
    config = load_config_to_fetch()
    if not (urls := config.operations.settings.alerts):
        raise ConfigError(
            f'{config.environment.config_path} has no `alerts`. Add alerts: ["${{ALERT_URL}}"], '
            "and set that variable to an Apprise URL such as tgram://BOT_TOKEN/CHAT_ID."
        )
    body = f"Alerts from supplier-ingestion reach you here. Nothing is wrong.\n{config.operations.ui_url}"
    failures = [deliver(url, Message("Test alert", body, "info")) for url in urls]
    for number, reason in enumerate(failures, 1):
        stdout.print(
            f"Alert URL {number}: {f'not sent. {reason}' if reason else 'sent.'}", style="red" if reason else ""
        )
    return not any(failures)
