from provision.agent.modules.systemd_service import SystemdService


class Systemd(SystemdService):
    """Another name for `systemd_service`.

    Example:
        - systemd: {name: backup.timer, scope: user, state: started, enabled: true}
    """
