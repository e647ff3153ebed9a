"""`scheduler_config`: YuniKorn's two ConfigMaps, merged."""

from collections.abc import Sequence

from models.decisions.yunikorn import SCHEDULER_CONFIG, SchedulerConfig
from models.objects import YUNIKORN_CONFIG_MAPS, object_key
from streams.engine.views.base import Listeners, Rows, View
from streams.rules.wording import codes, json_text
from streams.rules.yunikorn import config


class SchedulerConfigView(View):
    kind = SCHEDULER_CONFIG

    def listeners(self) -> Listeners:
        return {self.store.config_maps: self._config_map_changed}

    def _config_map_changed(self, key: str, old: object, new: object) -> Sequence[str]:
        return (object_key(self.rules.policy.yunikorn.namespace, "yunikorn"),)

    def decide(self, key: str) -> Rows:
        namespace = self.rules.policy.yunikorn.namespace
        standing = self.store.config_maps.standing
        defaults, configs = (standing.get(object_key(namespace, name)) for name in YUNIKORN_CONFIG_MAPS)
        # Another key is the subject of an earlier policy.
        if key != object_key(namespace, "yunikorn") or not (defaults or configs):
            return ()
        try:
            settings = config.decide(defaults, configs, self.rules.dialect)
        except config.GunzipLimit:
            explanation = f"A ConfigMap's binaryData expands past the limit of {config.MAX_GUNZIPPED_BYTES} bytes."
            return self.undecided(key, "value_too_large", explanation)
        row = SchedulerConfig(
            policy_group=settings.policy_group,
            core_config=settings.core_config,
            extra_config_json=json_text(settings.extra_config),
            reason=settings.reason,
            explanation=settings.explanation,
            warnings_json=codes(settings.warnings),
        )
        return (row,)
