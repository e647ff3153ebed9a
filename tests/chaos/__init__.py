"""Workers under kills, freezes and broker failures, checked against `kubeverdict run`."""
