"""Reports jobs to a webhook and as traces. Each is off until the settings give its address."""

from rolecall.services import Services
from rolecall_manager.service.notifications.channel import Channel


def channels_of(services: Services) -> list[Channel]:
    channels: list[Channel] = []
    if services.settings.webhook_url:
        from rolecall_manager.service.notifications.webhook import Webhook

        channels.append(Webhook(services.settings.webhook_url))
    if services.settings.traces_url:
        from rolecall_manager.service.notifications.traces import Traces

        channels.append(Traces(services.settings.traces_url, services.store))
    return channels
