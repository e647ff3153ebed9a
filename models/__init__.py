"""The data that kubeverdict reads, stores and publishes. Internal, like every module here."""
